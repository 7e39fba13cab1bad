"""Finding the function behind a step."""

import inspect
import linecache
import os
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib import import_module
from types import ModuleType
from typing import Any

from towpath import services
from towpath.errors import StepError, suggest
from towpath.jobs import Code
from towpath.sdk.declaration import declaration_of
from towpath.sdk.signature import Signature

_KEPT_MODULES = 256
_loaded: dict[str, tuple[ModuleType, dict[str, Signature]]] = {}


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
    if code.digest not in _loaded:
        if len(_loaded) >= _KEPT_MODULES:
            del sys.modules[_loaded.pop(next(iter(_loaded)))[0].__name__]
        _loaded[code.digest] = _execute(code), {}
    module, signatures = _loaded[code.digest]
    if name not in signatures:
        if not callable(function := getattr(module, name, None)):
            defined = [key for key, value in vars(module).items() if inspect.isfunction(value)]
            hint = suggest(name, defined, noun="functions")
            raise StepError(f"There is no function '{name}' in {os.path.basename(code.path)}.{hint}")
        signatures[name] = Signature(function)
    return signatures[name]


def show_source(code: Code) -> None:
    """Make tracebacks quote the text that ran, whatever the file holds by now."""
    linecache.cache[code.path] = (len(code.text), None, code.text.splitlines(keepends=True), code.path)


def describe(code: Code, name: str) -> dict[str, Any]:
    signature = own(code, name)
    show_source(code)
    try:
        text = inspect.getsource(signature.function)
    except (OSError, TypeError):
        text = code.text
    return signature.spec() | {"name": name, "fingerprint": sha256(text.encode()).hexdigest()[:16]}


def _execute(code: Code) -> ModuleType:
    module = ModuleType(f"towpath_own_{code.digest}")
    module.__file__ = code.path
    sys.modules[module.__name__] = module
    if (folder := os.path.dirname(code.path)) not in sys.path:
        sys.path.append(folder)
    if os.path.isdir(folder):
        os.chdir(folder)
    exec(compile(code.text, code.path, "exec", dont_inherit=True), vars(module))
    return module
