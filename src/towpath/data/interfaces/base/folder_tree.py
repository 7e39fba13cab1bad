"""A store with real folders, which must be walked and made one at a time."""

import posixpath
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.base.store import Entry, FileStore, may_hold
from towpath.errors import StepError

_DEEPEST = 32


class Refused(Exception):
    """The server has understood a request, and said no. The text is ours, since the server's might quote anything."""

    def __init__(self, why: str, *, passing: bool = False) -> None:
        super().__init__(why)
        self.passing = passing

    def at(self, address: str) -> StepError:
        return StepError(f"The server refused a request for {address}: {self}.", retryable=self.passing)


class FolderTree(FileStore):
    replaces_by_moving = False
    """Whether `move` is known to replace a file, so that a refusal has some other reason."""

    @abstractmethod
    def children(self, folder: str) -> Iterable[Entry | str]:
        """The files, and the paths of the folders. A missing folder has none."""

    @abstractmethod
    def make_folder(self, path: str) -> None: ...

    @abstractmethod
    def send(self, file: Path, path: str) -> None:
        """Into a folder that exists."""

    @abstractmethod
    def move(self, path: str, new_path: str) -> None:
        """Into a folder that exists. The server may refuse because `new_path` does."""

    def entries(self, folder: str, *, recursive: bool) -> Iterator[Entry]:
        return self.candidates(folder, ["**" if recursive else "*"])

    def candidates(self, folder: str, parts: Sequence[str], names: Sequence[str] = ()) -> Iterator[Entry]:
        """A folder in which nothing can match is not entered, so it may be closed to the user."""
        if len(names) > _DEEPEST:
            raise Refused(f"its folders nest more than {_DEEPEST} deep, as when a link leads in a circle")
        for child in self.children(folder):
            if isinstance(child, Entry):
                yield child
            elif may_hold(deeper := [*names, posixpath.basename(child)], parts):
                yield from self.candidates(child, parts, deeper)

    def upload(self, file: Path, path: str) -> None:
        self._make_folders(path)
        self.send(file, path)
        if (arrived := self.stat(path)) is None or arrived.size != file.stat().st_size:
            raise ConnectionError("The server has not got the whole file.")

    def rename(self, path: str, new_path: str) -> None:
        if posixpath.dirname(path) != posixpath.dirname(new_path):
            self._make_folders(new_path)
        if self.replaces_by_moving:
            self.move(path, new_path)
            return
        aside = _aside(new_path)
        try:
            self.move(path, new_path)
        except Refused:
            if not self.stat(new_path):
                raise
            self._swap(path, new_path, aside)
        self.delete(aside)

    def finish_rename(self, new_path: str) -> None:
        self.delete(_aside(new_path))

    def undo_rename(self, new_path: str) -> None:
        if not self.replaces_by_moving and self.stat(_aside(new_path)) and not self.stat(new_path):
            self.move(_aside(new_path), new_path)

    def _swap(self, path: str, new_path: str, aside: str) -> None:
        """The old file is kept until the new one has its name."""
        self.delete(aside)
        self.move(new_path, aside)
        try:
            self.move(path, new_path)
        except Refused:
            self.move(aside, new_path)
            raise

    def _make_folders(self, path: str) -> None:
        """Servers refuse a folder that exists as they do any other. A real obstacle shows in the next request."""
        parts = path.split("/")
        for end in range(1, len(parts)):
            if parts[end - 1] not in ("", ".", ".."):
                with suppress(Refused):
                    self.make_folder("/".join(parts[:end]))


def _aside(path: str) -> str:
    """Named after its place, so that the next write clears what a crash has left."""
    return posixpath.join(posixpath.dirname(path), f".towpath-{digest(path)}.old")


def is_child(name: str) -> bool:
    """A listing cannot lead out of its folder."""
    return name not in ("", ".", "..") and "/" not in name
