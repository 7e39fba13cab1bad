"""Loading a user's Python file and the modules stored with it, apart from every other file's and version's."""

import ast
import builtins
import linecache
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, cast

from towpath.definitions.modules import files_of, with_imports
from towpath.jobs import Code
from towpath.sdk.signature import Signature

_KEPT = 256


class Loaded:
    """The file becomes a package with a name of its own, and the modules beside it become that package's."""

    def __init__(self, code: Code) -> None:
        self.code, self.folder, self.texts = code, os.path.dirname(code.path), texts_of(code)
        self.name = f"towpath_own_{code.digest}"
        self.module = ModuleType(self.name)
        vars(self.module).update(__file__=code.path, __package__=self.name, __path__=[])
        self.signatures: dict[str, Signature] = {}

    def load(self) -> None:
        sys.meta_path.append(self)
        sys.modules[self.name] = self.module
        try:
            self.exec_module(self.module)
        except BaseException:
            self.unload()
            raise

    def unload(self) -> None:
        sys.meta_path.remove(self)
        for name in [name for name in sys.modules if name.partition(".")[0] == self.name]:
            del sys.modules[name]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, *parts = name.split(".")
        if root != self.name:
            return None
        package, module = files_of(self.folder, tuple(parts))
        file = next((each for each in (package, module) if each in self.texts), None)
        if not (file or any(each.startswith(os.path.dirname(package) + os.sep) for each in self.texts)):
            return None
        spec = ModuleSpec(name, cast(Any, self), origin=file, is_package=file != module)
        spec.has_location = file is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """The default will do. Inheriting it from `importlib.abc` would cost each worker's start an import."""

    def exec_module(self, module: ModuleType) -> None:
        if file := vars(module).get("__file__"):
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(self.texts[file], file, "exec", dont_inherit=True), vars(module))

    @cached_property
    def _beside(self) -> set[str]:
        """What is installed comes first, so that a stray csv.py hides nothing."""
        tops = {os.path.relpath(path, self.folder).split(os.sep)[0].removesuffix(".py") for path in self.texts}
        return {name for name in tops if name.isidentifier() and name not in sys.modules and not find_spec(name)}

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top = name.partition(".")[0]
        if level or top not in self._beside:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.name}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]


_loaded: dict[str, Loaded] = {}


def load(code: Code) -> Loaded:
    if code.digest not in _loaded:
        loaded = Loaded(code)
        with suppress(OSError):
            os.chdir(loaded.folder)
        loaded.load()
        _loaded[code.digest] = loaded
        if len(_loaded) > _KEPT:
            _loaded.pop(next(iter(_loaded))).unload()
    return _loaded[code.digest]


def texts_of(code: Code) -> dict[str, str]:
    return {} if code.package else code.modules | {code.path: code.text}


def show_source(code: Code) -> None:
    """Make tracebacks quote the text that ran, whatever the files hold by now."""
    for path, text in texts_of(code).items():
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)


def fingerprint(code: Code, function: str) -> str:
    """Changes with all of the file and its modules, except the functions and classes that `function` cannot reach."""
    body = ast.parse(code.text).body
    named = {
        each.name: each for each in body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    }
    reached = [each for each in body if each not in named.values() or getattr(each, "name", "") == function]
    for statement in reached:
        names = (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
        reached += {named[name] for name in names if name in named}.difference(reached)
    digest = sha256("".join(ast.dump(each) for each in body if each in reached).encode())
    for path, text in sorted(with_imports(code.path, texts_of(code).get).items()):
        digest.update(text.encode() if path != code.path else b"")
    return digest.hexdigest()[:16]
