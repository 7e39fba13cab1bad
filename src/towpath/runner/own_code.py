"""Loading a user's Python file, with the modules beside it, apart from every other user's."""

import ast
import linecache
import os
import sys
from contextlib import suppress
from hashlib import sha256
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from towpath.jobs import Code
from towpath.sdk.signature import Signature

_KEPT = 256


class Loaded:
    def __init__(self, code: Code) -> None:
        self.code, self.folder = code, os.path.dirname(code.path)
        self.module = ModuleType(f"towpath_own_{code.digest}")
        self.module.__file__ = code.path
        self.signatures: dict[str, Signature] = {}
        self.helpers: dict[str, tuple[ModuleType, tuple[int, int] | None]] = {}
        self._modules_seen = 0

    def enter(self) -> None:
        sys.path.append(self.folder)
        sys.modules.update({name: module for name, (module, _) in self.helpers.items()})
        sys.modules[self.module.__name__] = self.module

    def leave(self) -> None:
        self.note_helpers()
        with suppress(ValueError):
            sys.path.remove(self.folder)
        for name in (*self.helpers, self.module.__name__):
            sys.modules.pop(name, None)

    def note_helpers(self) -> None:
        if len(sys.modules) == self._modules_seen:
            return
        for name, module in list(sys.modules.items()):
            # By its name too, since installed packages may lie somewhere below the folder.
            own_place = os.path.join(self.folder, name.partition(".")[0])
            if name not in self.helpers and _file_of(module).startswith((own_place + ".py", own_place + os.sep)):
                self.helpers[name] = module, _stamp(module)
        self._modules_seen = len(sys.modules)

    def is_current(self) -> bool:
        return all(_stamp(module) == stamp for module, stamp in self.helpers.values())


_loaded: dict[str, Loaded] = {}
_active: list[Loaded] = []


def load(code: Code) -> Loaded:
    known = _loaded.get(code.digest)
    if known and _active == [known] and known.is_current():
        return known
    while _active:
        _active.pop().leave()
    fresh = not (known and known.is_current())
    loaded = known if known and not fresh else Loaded(code)
    _active.append(loaded)
    loaded.enter()
    if fresh:
        invalidate_caches()
        with suppress(OSError):
            os.chdir(loaded.folder)
        exec(compile(code.text, code.path, "exec", dont_inherit=True), vars(loaded.module))
        loaded.note_helpers()
        _loaded[code.digest] = loaded
        if len(_loaded) > _KEPT:
            del _loaded[next(iter(_loaded))]
    return loaded


def _file_of(module: ModuleType) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def _stamp(module: ModuleType) -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.stat(_file_of(module))
        return found.st_size, found.st_ctime_ns
    return None


def show_source(code: Code) -> None:
    """Make tracebacks quote the text that ran, whatever the file holds by now."""
    linecache.cache[code.path] = (len(code.text), None, code.text.splitlines(keepends=True), code.path)


def fingerprint(loaded: Loaded, function: str) -> str:
    """Changes with all of the file and its helpers, except the functions and classes that `function` cannot reach."""
    body = ast.parse(loaded.code.text).body
    named = {
        each.name: each for each in body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    }
    reached = [each for each in body if each not in named.values() or getattr(each, "name", "") == function]
    for statement in reached:
        names = (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
        reached += {named[name] for name in names if name in named}.difference(reached)
    digest = sha256("".join(ast.dump(each) for each in body if each in reached).encode())
    for name in sorted(loaded.helpers):
        digest.update(Path(_file_of(loaded.helpers[name][0])).read_bytes())
    return digest.hexdigest()[:16]
