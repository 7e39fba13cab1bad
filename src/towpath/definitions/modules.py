"""Which modules a Python file imports from its own folder. It is read for that, never run."""

import ast
import os
from collections.abc import Callable, Iterator


def with_imports(file: str, read: Callable[[str], str | None]) -> dict[str, str]:
    """The text of the file and of each such module, however indirect. `read` gives None where there is no file."""
    folder = os.path.dirname(file)
    texts: dict[str, str] = {}
    pending: list[tuple[str, tuple[str, ...]]] = [(file, ())]
    seen = {file}
    while pending:
        path, package = pending.pop()
        if (text := read(path)) is None:
            continue
        texts[path] = text
        for name in _imported(text, package):
            for candidate, inside in zip(files_of(folder, name), (name, name[:-1]), strict=True):
                if candidate not in seen:
                    seen.add(candidate)
                    pending.append((candidate, inside))
    return texts


def files_of(folder: str, name: tuple[str, ...]) -> tuple[str, str]:
    """Where a module of this dotted name may be: as a package, or else as one file."""
    stem = os.path.normpath(os.path.join(folder, *name))
    return os.path.join(stem, "__init__.py"), stem + ".py"


def _imported(text: str, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    try:
        nodes = ast.walk(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return  # The worker that loads it says what is wrong, and where.
    for node in nodes:
        names: list[tuple[str, ...]] = []
        if isinstance(node, ast.Import):
            names = [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package) + 1:
            start = package[: len(package) + 1 - node.level] if node.level else ()
            names = [(*start, *(node.module.split(".") if node.module else ()), alias.name) for alias in node.names]
        yield from (name[:length] for name in names for length in range(1, len(name) + 1))
