"""Files on the worker's own disk. The runner stages and publishes them, since users' own services write them too."""

import errno
import glob
import os
import shutil
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.interfaces.base.contract import Interface, ResourceSettings
from towpath.data.interfaces.base.file_content import check_name, read_content, write_content
from towpath.data.interfaces.base.store import Entry, FileStore
from towpath.durable import make_folder, replacing
from towpath.sdk import Field, FilePath, Rows, Step


class FileSettings(ResourceSettings, ReadSettings, WriteSettings):
    path: Annotated[FilePath, Field(description="A file, or for reading a glob such as `in/*.csv`.")]


class LocalFiles(Interface[FileSettings]):
    """Files on the worker's own disk, or on a drive that it has mounted."""

    model = FileSettings
    example = {"path": "in/*.csv"}
    guarantee = "Exactly once. A file is written under a hidden name beside its place, and appears whole by a rename."
    limitations = ["A write replaces the file whole.", "A file that changes while it is read fails the step."]
    step_settings = ("types", *ReadSettings.model_fields)
    name: str | None = None
    """What a run's caller calls the file, if not by its path."""

    @property
    def address(self) -> str:
        return self.settings.path

    def store(self) -> AbstractContextManager[FileStore]:
        return nullcontext(LocalStore())

    def ping(self) -> str:
        return f"Files at {self.address}: {len(LocalStore().find(self.address)):,}."

    def read(self, step: Step) -> Rows:
        paths = step.files(self.settings.path)
        folder = os.path.commonpath([path.parent for path in paths])
        files = [(self.name or os.path.relpath(path, folder), path) for path in paths]
        yield from read_content(files, self.settings, step, as_bytes=self.as_bytes)

    def write(self, rows: Rows, step: Step) -> None:
        name = self.name or os.path.basename(self.settings.path)
        check_name(name, self.settings, as_bytes=self.as_bytes)
        with step.stage(self.settings.path) as file:
            write_content(rows, file, name, self.settings, step, as_bytes=self.as_bytes)


class LocalStore(FileStore):
    """It guards nothing. A path that a designer chose goes through `Step.files` first."""

    def stat(self, path: str) -> Entry | None:
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(path, found.st_size, found.st_mtime) if os.path.isfile(path) else None

    def entries(self, folder: str, *, recursive: bool) -> Iterable[Entry]:
        names = glob.iglob("**" if recursive else "*", root_dir=folder or None, recursive=True, include_hidden=True)
        return filter(None, (self.stat(os.path.join(folder, name)) for name in names))

    def open(self, entry: Entry) -> Generator[bytes]:
        with open(entry.path, "rb") as file:
            yield from iter(lambda: file.read(4 << 20), b"")

    def upload(self, file: Path, path: str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, path)

    def rename(self, path: str, new_path: str) -> None:
        make_folder(Path(new_path).parent)
        try:
            os.replace(path, new_path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with open(path, "rb") as source, replacing(Path(new_path), "moving") as copy:
                shutil.copyfileobj(source, copy)
            os.unlink(path)

    def delete(self, path: str) -> None:
        Path(path).unlink(missing_ok=True)


INTERFACE = LocalFiles
