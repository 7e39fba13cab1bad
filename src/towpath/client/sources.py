"""Reading definition files, with the Python files that they name and the modules that those import."""

from collections.abc import Iterable
from contextlib import suppress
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
    files: dict[Path, Path] = {}
    for path in map(Path, paths):
        below = (each for each in sorted(path.rglob("*")) if each.suffix.lower() in ENDINGS[:2] and each.is_file())
        found = [each for each in below if "/." not in f"/{each.relative_to(path)}"] if path.is_dir() else [path]
        if not found:
            raise Invalid(Problem("This folder holds no .yaml file.", file=str(path)))
        files |= {each.resolve(): each for each in found}
    return [_read(path) for path in files.values()]


def _read(path: Path) -> Source:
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
    folder = path.absolute().parent.resolve()
    return Source(text=text, file=str(path), base=str(folder), code=_code(text, folder) if ".py:" in text else {})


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
