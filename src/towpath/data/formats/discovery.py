"""Finding the formats. Their modules are read and not imported, since some bring slow libraries with them."""

import os
import re
from pathlib import Path

_DECLARATION = re.compile(rb"^EXTENSIONS = \(([^)]*)\)", re.MULTILINE)


def declared_extensions() -> dict[str, tuple[str, ...]]:
    """By the name of each module or package here that has a line such as `EXTENSIONS = (".csv", ".txt")`."""
    found = {}
    for entry in sorted(os.scandir(Path(__file__).parent), key=lambda entry: entry.name):
        source = Path(entry, "__init__.py") if entry.is_dir() else Path(entry)
        if source.suffix == ".py" and source.is_file() and (line := _DECLARATION.search(source.read_bytes())):
            found[entry.name.removesuffix(".py")] = tuple(re.findall(r"\.\w+", line[1].decode()))
    return found
