"""External references: the values of `${refs.NAME}`, from `.properties` files and the environment."""

import os
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from towpath.errors import Conflict, Invalid, suggest

PREFIX, FILES = "TOWPATH_REF_", "TOWPATH_REFS"
MAX_FILE_BYTES = 2**20


class Reference(NamedTuple):
    value: str
    source: str
    """A variable, or a file's name."""


def variable(name: str) -> str:
    return PREFIX + re.sub(r"\W", "_", name).upper()


class References:
    def __init__(self, home: Path, environment: Mapping[str, str] = os.environ) -> None:
        self._home, self._environment = home, environment

    def overridden_by(self, variables: Mapping[str, str]) -> "References":
        return References(self._home, {**self._environment, **variables}) if variables else self

    def find(self, names: Collection[str]) -> dict[str, Reference]:
        """Those that have a value just now."""
        found = {name: Reference(self._environment.get(variable(name), ""), variable(name)) for name in names}
        found = {name: each for name, each in found.items() if each.value}
        if len(found) < len(names):
            found = self._from_files() | found
        return {name: found[name] for name in names if name in found}

    def values(self, names: Collection[str]) -> dict[str, str]:
        found = self.find(names)
        if missing := [self.describe_missing(name) for name in names if name not in found]:
            raise Conflict("\n".join(missing))
        return {name: each.value for name, each in found.items()}

    def describe_missing(self, name: str) -> str:
        hint = suggest(name, self._from_files())
        file = self._files()[-1]
        place = file.name if self._environment.get(FILES) else f"{file.parent.name}/{file.name}"
        advice = f"Add it to {place}, or set {variable(name)}."
        return f"There is no reference '{name}'.{hint if 'Did you mean' in hint else ''} {advice}"

    def _files(self) -> list[Path]:
        named = [Path(each).expanduser() for each in self._environment.get(FILES, "").split(os.pathsep) if each]
        return named or [self._home / "refs.properties"]

    def _from_files(self) -> dict[str, Reference]:
        found: dict[str, Reference] = {}
        for path in self._files():
            # Designers' workflows are kept from files with this ending, and could rewrite any other.
            if not os.path.realpath(path).lower().endswith(".properties"):
                raise Conflict(f"{FILES} names {path}. The name of a file of references must end in .properties.")
            try:
                with path.open("rb") as file:
                    found |= _parsed(file.read(MAX_FILE_BYTES + 1), path.name)
            except OSError as error:
                if self._environment.get(FILES) or not isinstance(error, FileNotFoundError):
                    raise Conflict(f"The references in {path} cannot be read: {error.strerror}.") from None
        return found


@lru_cache(8)
def _parsed(content: bytes, file: str) -> dict[str, Reference]:
    from towpath.definitions import properties

    if len(content) > MAX_FILE_BYTES:
        raise Conflict(f"{file} is larger than 1 MB, which is the most for a file of references.")
    try:
        return {name: Reference(value, file) for name, value in properties.parse(content, file).items()}
    except Invalid as error:  # The fault is the node's, and not in what was asked of it.
        raise Conflict(str(error)) from None
