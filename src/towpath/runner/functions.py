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


def builtin_references() -> Iterator[str]:
    for found in pkgutil.iter_modules(services.__path__, f"{services.__name__}."):
        for name, member in vars(import_module(found.name)).items():
            if inspect.isfunction(member) and member.__module__ == found.name and declaration_of(member):
                yield f"{found.name}:{name}"


@cache
def builtin(reference: str) -> Signature:
    module, _, name = reference.partition(":")
    return Signature(getattr(import_module(module), name))


def own(code: Code, name: str) -> Signature:
    loaded = own_code.load(code)
    if name not in loaded.signatures:
        if not callable(function := getattr(loaded.module, name, None)):
            defined = [key for key, value in vars(loaded.module).items() if inspect.isfunction(value)]
            hint = suggest(name, defined, noun="functions")
            raise StepError(f"There is no function '{name}' in {os.path.basename(code.path)}.{hint}")
        own_code.show_source(code)
        loaded.signatures[name] = Signature(function)
    return loaded.signatures[name]


def describe(code: Code, name: str) -> dict[str, Any]:
    return own(code, name).spec() | {"name": name, "fingerprint": own_code.fingerprint(own_code.load(code), name)}
