"""A spool in a folder. On a cluster, every machine has it at the same path."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from towpath.durable import make_folder, make_folder_unsynced, sync_folder
from towpath.errors import TowpathError
from towpath.spool.base import Arguments, Entry, Result, Spool
from towpath.spool.place import SpoolPlace


class FolderSpool(Spool):
    def __init__(self, folder: Path) -> None:
        self.folder = self.private = Path(os.path.realpath(folder))
        self.place = SpoolPlace(str(self.folder))

    def check(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.folder.stat().st_mode & 0o077:
                self.folder.chmod(0o700)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise TowpathError(
                f"The spool {self.folder} cannot be used: {error.strerror}."
                " TOWPATH_SPOOL must name a folder that this account owns."
            ) from None

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        path = self.path(key)
        changed = make_folder_unsynced(path.parent)
        try:
            with path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        except BaseException as error:
            if isinstance(error, OSError) and error.errno and not error.filename:
                error.filename = str(self.folder)
            path.unlink(missing_ok=True)
            raise
        for folder in (*changed, path.parent):
            sync_folder(folder)

    def put(self, key: str, content: bytes) -> None:
        with self.create(key) as file:
            file.write(content)

    def open(self, key: str) -> BufferedReader:
        return self.path(key).open("rb")

    def size(self, key: str) -> int:
        return self.path(key).stat().st_size

    def exists(self, key: str) -> bool:
        try:
            return bool(os.stat(f"{self.folder}/{key}"))  # Each run asks, and a Path takes longer to make.
        except (FileNotFoundError, NotADirectoryError):
            return False

    def holds(self, prefix: str) -> bool:
        return self.exists(prefix)

    def names(self, prefix: str) -> list[str]:
        try:
            return sorted(os.listdir(self.path(prefix)))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        for folder, _, names in os.walk(self.path(prefix)):
            for path in (Path(folder, name) for name in names):
                try:
                    found = path.lstat()
                except FileNotFoundError:
                    continue
                yield Entry(str(path.relative_to(self.folder)), found.st_size, found.st_ctime)

    def last_change(self, prefix: str) -> float:
        return max((os.stat(folder).st_mtime for folder, _, _ in os.walk(self.path(prefix))), default=0.0)

    def move(self, key: str, new_key: str) -> None:
        make_folder(self.path(new_key).parent)
        self.path(key).rename(self.path(new_key))
        sync_folder(self.path(new_key).parent)

    def delete(self, *keys: str, durably: bool = False) -> None:
        for path in map(self.path, keys):
            path.unlink(missing_ok=True)
            if durably:
                sync_folder(path.parent)

    def remove(self, prefix: str) -> None:
        shutil.rmtree(self.path(prefix), ignore_errors=True)

    def prune(self, prefix: str) -> None:
        for folder, _, names in os.walk(self.path(prefix), topdown=False):
            if not names:
                with suppress(OSError):
                    os.rmdir(folder)

    def path(self, key: str) -> Path:
        return self.folder / key

    def fetch(self, key: str) -> Path:
        return self.path(key)

    def scratch(self, prefix: str) -> Path:
        (folder := self.path(prefix)).mkdir(parents=True, exist_ok=True)
        return folder

    def store(self, key: str) -> None:
        """It is in its place already."""

    def release(self) -> None:
        """There are no copies."""

    def sweep(self) -> None:
        """There are no copies."""

    def has_appeared(self, key: str) -> bool:
        return self.exists(key)

    async def ask(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return work(*arguments)

    def eventually(self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        work(*arguments)

    def with_names(self, prefix: str, use: Callable[[list[str]], None]) -> None:
        use(self.names(prefix))

    def close(self) -> None:
        """Nothing is ever left for later."""
