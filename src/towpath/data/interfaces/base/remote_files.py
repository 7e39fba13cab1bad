"""Files on another system, with globs and every format. A subclass provides the `FileStore` and explains its errors."""

import posixpath
from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Annotated, BinaryIO, TypeVar

from pydantic import WithJsonSchema, field_validator

from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.formats.contract import Download
from towpath.data.interfaces.base.file_content import check_name, read_content, write_content
from towpath.data.interfaces.base.read_ahead import read_ahead
from towpath.data.interfaces.base.remote import Remote, RemoteSettings, State, digest
from towpath.data.interfaces.base.store import Entry, FileStore
from towpath.errors import existing_output
from towpath.sdk import Field, Rows, Step, StepError
from towpath.sdk.step import KEEPS_FILES, Intent

RemotePath = Annotated[str, WithJsonSchema({"type": "string", "format": "remote-path"})]
"""It may hold look-ups, which cannot lead it out of its folder."""


class RemoteFileSettings(ReadSettings, WriteSettings, RemoteSettings):
    path: Annotated[RemotePath, Field(description="A file, or for reading a glob such as `in/*.csv`.")]

    @field_validator("path")
    @classmethod
    def _climbs_by_no_backslash(cls, path: str) -> str:
        """A server on Windows would follow it, and a look-up is only kept from climbing by slashes."""
        if any(part != ".." and ".." in part.split("\\") for part in path.split("/")):
            raise ValueError("`..` beside a backslash could lead out of the folder")
        return path


S = TypeVar("S", bound=RemoteFileSettings)


class RemoteFiles(Remote[S]):
    """A write is uploaded under a hidden name beside its place, and published by a rename."""

    step_settings = ("types", *ReadSettings.model_fields)
    replaces = True

    @property
    @abstractmethod
    def server(self) -> str:
        """Such as `sftp://host:22`."""

    @abstractmethod
    def connect(self) -> FileStore: ...

    @contextmanager
    def store(self) -> Iterator[FileStore]:
        with self.explaining(), closing(self.connect()) as store:
            yield store

    @property
    def address(self) -> str:
        return self._address_of(self.settings.path)

    def _address_of(self, path: str) -> str:
        return f"{self.server}/{path}"

    def ping(self) -> str:
        with self.store() as store:
            return f"Files at {self.address}: {len(store.find(self.settings.path)):,}."

    def look(self) -> State:
        with self.store() as store:
            found = store.find(self.settings.path)
        return State(_surface(found), {self._address_of(each.path): each.modified for each in found}, settles=True)

    def read(self, step: Step) -> Rows:
        with self.store() as store:
            if not (found := store.find(self.settings.path)):
                raise StepError(f"No file matches {self.address}.", retryable=True)
            step.saw(self.address, _surface(found))
            start = len(posixpath.commonprefix([each.path for each in found]).rpartition("/")[0])
            files = [
                (each.path[start:].lstrip("/"), Download(each.size, partial(self._download, store, each)))
                for each in found
            ]
            yield from read_content(files, self.settings, step, as_bytes=self.as_bytes)

    def _download(self, store: FileStore, entry: Entry) -> AbstractContextManager[BinaryIO]:
        return read_ahead(self._content(store, entry))

    def _content(self, store: FileStore, entry: Entry) -> Generator[bytes]:
        size = 0
        # Explained here, or a format might take the client's error for a damaged file.
        with self.explaining():
            with closing(store.open(entry)) as pieces:
                for piece in filter(None, pieces):
                    size += len(piece)
                    yield piece
            if size != entry.size or not self.is_unchanged(store, entry):
                raise self.changed(entry.path)

    def is_unchanged(self, store: FileStore, entry: Entry) -> bool:
        return store.stat(entry.path) in (entry, None)

    def changed(self, path: str) -> StepError:
        what = f"{self._address_of(path)} changed while it was read, or the connection was cut."
        return StepError(f"{what} Run it again when the file is complete.", retryable=True)

    def check_writable(self) -> None:
        if {"*", "?"} & set(self.settings.path):
            raise StepError(f"{self.address} is a glob, which can only be read. Write to a resource that is one file.")
        check_name(posixpath.basename(self.settings.path), self.settings, as_bytes=self.as_bytes)

    def encode(self, rows: Rows, intent: Intent, step: Step) -> None:
        name = posixpath.basename(self.settings.path)
        with intent.file.open("wb") as file:
            write_content(rows, file, name, self.settings, step, as_bytes=self.as_bytes)

    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        self.encode(rows, intent, step)
        with self.store() as store:
            self._spare_existing(store, intent)
            store.reserve(self._hidden(intent), self.settings.path)
            store.upload(intent.file, self._hidden(intent))
            intent.facts["size"] = intent.file.stat().st_size
            if (old := store.stat(self.settings.path)) and old.size == intent.facts["size"]:
                # Only its time tells the old file from the new.
                new = store.stat(self._hidden(intent))
                intent.facts["old_time"] = old.modified if new and new.modified != old.modified else None
        intent.file.write_bytes(b"")

    def publish(self, intent: Intent) -> None:
        with self.store() as store:
            if store.stat(self._hidden(intent)):
                self._spare_existing(store, intent)
                store.rename(self._hidden(intent), self.settings.path)
            elif not intent.repeat:
                raise StepError(f"Something outside Towpath removed what was staged for {self.address}. Retry the run.")
            elif intent.facts.get(KEEPS_FILES) or self._has_arrived(store.stat(self.settings.path), intent):
                store.finish_rename(self.settings.path)
            else:
                what = f"What was staged for {self.address} is gone, and is not the file that is there."
                raise StepError(f"{what} Unless another program has collected it, retry the run.")

    def _spare_existing(self, store: FileStore, intent: Intent) -> None:
        if intent.facts.get(KEEPS_FILES) and store.stat(self.settings.path):
            raise existing_output(self.address)

    def _has_arrived(self, found: Entry | None, intent: Intent) -> bool:
        return bool(found and found.size == intent.facts["size"] and found.modified != intent.facts.get("old_time"))

    def discard(self, intent: Intent) -> None:
        with self.store() as store:
            if store.stat(self._hidden(intent)):
                store.undo_rename(self.settings.path)
                store.delete(self._hidden(intent))

    def _hidden(self, intent: Intent) -> str:
        return posixpath.join(posixpath.dirname(self.settings.path), f".towpath-{intent.id}.tmp")


def _surface(found: list[Entry]) -> str:
    return digest([(each.path, each.size, each.version or each.modified) for each in found]) if found else ""
