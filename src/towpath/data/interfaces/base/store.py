"""A place that holds files, and finding files there."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path


@dataclass(frozen=True, order=True)
class Entry:
    path: str
    size: int
    modified: float
    version: str = ""
    """A tag of the content, if the store has one."""


class FileStore(ABC):
    """One connection, used by one thread at a time. Paths have `/` between their parts."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """None if there is no such file."""

    @abstractmethod
    def entries(self, folder: str, *, recursive: bool) -> Iterable[Entry]:
        """The files, each with `folder` in front of its name. None are in a missing folder; "" is the current one."""

    @abstractmethod
    def open(self, entry: Entry) -> Generator[bytes]:
        """The content, in pieces of about a megabyte or more."""

    @abstractmethod
    def upload(self, file: Path, path: str) -> None:
        """The folder is made if it is missing."""

    def reserve(self, path: str, place: str) -> None:  # noqa: B027
        """Before an upload to `path`: let nobody read it who may not read the file at `place`."""

    @abstractmethod
    def rename(self, path: str, new_path: str) -> None:
        """It replaces a file at `new_path`. The folder is made if it is missing."""

    def finish_rename(self, new_path: str) -> None:  # noqa: B027
        """Clear up after a rename that was cut once the file had its new name."""

    def undo_rename(self, new_path: str) -> None:  # noqa: B027
        """Bring back what had made way for a rename that was cut before that."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """A missing file is no error."""

    def close(self) -> None:  # noqa: B027
        pass

    def find(self, pattern: str) -> list[Entry]:
        """The file at a path, or those that a glob matches, by name."""
        if not glob.has_magic(pattern):
            return list(filter(None, [self.stat(pattern)]))
        parts = pattern.split("/")
        fixed = list(takewhile(lambda part: not glob.has_magic(part), parts))
        folder = "/" if fixed == [""] else "/".join(fixed)
        found = sorted(self.candidates(folder, parts[len(fixed) :]))
        literal = [entry for entry in found if entry.path == pattern]
        return literal or [entry for entry in found if _fits(entry.path.split("/"), parts)]

    def candidates(self, folder: str, parts: Sequence[str]) -> Iterable[Entry]:
        """At least the files that the rest of a glob matches in a folder."""
        return self.entries(folder, recursive=len(parts) > 1 or "**" in parts)


def may_hold(names: Sequence[str], parts: Sequence[str]) -> bool:
    """Whether a glob can match anything beneath a folder."""
    folders = len(parts) - (parts[-1] != "**")
    return list(names) == list(parts[: min(len(names), folders)]) or any(
        _fits(names, parts[:end]) for end in range(1, folders + 1)
    )


def _fits(names: Sequence[str], parts: Sequence[str]) -> bool:
    """As in a shell, no wildcard stands for a hidden name. So what is only staged is never read."""
    if not names or not parts:
        return not names and not parts
    hidden = names[0].startswith(".") and not parts[0].startswith(".")
    if parts[0] == "**":
        return _fits(names, parts[1:] or ["*"]) or (not hidden and _fits(names[1:], parts))
    return not hidden and fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])
