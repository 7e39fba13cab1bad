"""Finding the function behind a step."""

import inspect
import os
import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from towpath import services
from towpath.errors import StepError, suggest
from towpath.jobs import Code
from towpath.runner import own_code
from towpath.sdk.declaration import declaration_of
from towpath.sdk.signature import Signature


def builtin_families() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(services.__path__, f"{services.__name__}.")]


def builtin_references() -> Iterator[str]:
    for family in builtin_families():
        for name, member in vars(import_module(family)).items():
            if inspect.isfunction(member) and member.__module__ == family and declaration_of(member):
                yield f"{family}:{name}"


@cache
def builtin(reference: str) -> Signature:
    module, _, name = reference.partition(":")
    return Signature(getattr(import_module(module), name))


def own(code: Code, name: str) -> Signature:
    if code.package:
        return _packaged(code)[0]
    loaded = own_code.load(code)
    if name not in loaded.signatures:
        if not callable(function := getattr(loaded.module, name, None)):
            defined = [key for key, value in vars(loaded.module).items() if inspect.isfunction(value)]
            hint = suggest(name, defined, noun="functions")
            raise StepError(f"There is no function '{name}' in {os.path.basename(code.path)}.{hint}")
        own_code.show_source(code)
        loaded.signatures[name] = Signature(function)
    return loaded.signatures[name]


def release_of(code: Code) -> str:
    """The `NAME==VERSION` that this worker runs for a package's service."""
    return _packaged(code)[1]


def _packaged(code: Code) -> tuple[Signature, str]:
    from towpath.runner.installed import packaged  # Importing what reads metadata would slow every plain run.

    return packaged(code.path, code.package)


def describe(code: Code, name: str) -> dict[str, Any]:
    if code.requirements:
        from towpath.runner.installed import check_requirements

        check_requirements(code.requirements)
    if code.package and release_of(code) != code.package:
        raise StepError(f"{code.package} is installed, but {release_of(code)} is still loaded. Restart the server.")
    spec = own(code, name).spec() | {"name": name, "package": code.package}
    return spec | {"fingerprint": code.package or own_code.fingerprint(code, name)}
