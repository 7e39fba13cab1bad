"""Reading definition files, with the Python files that they name and the modules that those import."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import decode_source
from os import PathLike
from pathlib import Path

from towpath.definitions import yaml_text
from towpath.definitions.document import Document
from towpath.definitions.modules import with_imports
from towpath.errors import Invalid, Problem, suggest
from towpath.views.definitions import Source

ENDINGS = (".yaml", ".yml", ".json")


def read_sources(paths: Iterable[str | PathLike[str]]) -> list[Source]:
    """A folder stands for every YAML file below it, hidden ones aside."""
    files: dict[str, tuple[Path, str]] = {}
    real: Callable[[str | Path], str] = cache(os.path.realpath)
    for path in map(Path, paths):
        found = sorted(_below(path), key=lambda each: each.parts) if path.is_dir() else [path]
        if not found:
            raise Invalid(Problem("This folder holds no .yaml file.", file=str(path)))
        for each in found:
            folder = real(os.path.dirname(each))
            files[real(each) if each.is_symlink() else os.path.join(folder, each.name)] = each, folder
    return [_read(*each) for each in files.values()]


def _below(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        here = Path(place)
        wanted = (here / name for name in names if name.lower().endswith(ENDINGS[:2]) and not name.startswith("."))
        yield from filter(Path.is_file, wanted)


def _read(path: Path, folder: str) -> Source:
    try:
        with path.open("rb") as file:
            content = file.read(yaml_text.MAX_BYTES + 1)
        text = content.decode("utf-8-sig")
    except FileNotFoundError:
        hint = suggest(path.name, (each.name for each in path.parent.glob("*")))
        raise Invalid(f"There is no file {path}.{hint if 'Did you mean' in hint else ''}") from None
    except OSError as error:
        raise Invalid(Problem(f"{error.strerror}.", file=str(path))) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Invalid(Problem("This is not UTF-8 text. Save it as UTF-8.", file=str(path), line=line)) from None
    return Source(text=text, file=str(path), base=folder, code=_code(text, Path(folder)) if ".py:" in text else {})


def _code(text: str, folder: Path) -> dict[str, str]:
    """The node reports whatever is missing or wrong here, with its line."""

    def read(name: str) -> str | None:
        with suppress(OSError, ValueError, SyntaxError):
            return decode_source((folder / name).read_bytes())
        return None

    code: dict[str, str] = {}
    with suppress(Invalid):
        documents = (Document(data, "") for data, _ in yaml_text.load(text, ""))
        for file in {reference.rpartition(":")[0] for each in documents for _, reference in each.python_references()}:
            code |= with_imports(file, read)
    return code
