"""A spool in a folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from towpath.durable import make_folder, make_folder_unsynced, sync_folder
from towpath.spool.place import SpoolPlace


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.place = SpoolPlace(str(folder))

    def path(self, key: str) -> Path:
        return self.folder / key

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        """The bytes are on disk when the block ends, and gone if it fails."""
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

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def exists(self, key: str) -> bool:
        return self.path(key).exists()

    def names(self, prefix: str) -> list[str]:
        return sorted(os.listdir(self.path(prefix))) if self.exists(prefix) else []

    def move(self, key: str, new_key: str) -> None:
        make_folder(self.path(new_key).parent)
        self.path(key).rename(self.path(new_key))
        sync_folder(self.path(new_key).parent)

    def remove(self, prefix: str) -> None:
        shutil.rmtree(self.path(prefix), ignore_errors=True)

    def last_change(self, prefix: str) -> float:
        return max((os.stat(folder).st_mtime for folder, _, _ in os.walk(self.path(prefix))), default=0.0)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, int]]:
        for folder, _, names in os.walk(self.path(prefix)):
            for path in (Path(folder, name) for name in names):
                yield str(path.relative_to(self.folder)), path.stat().st_size

    def open(self, key: str) -> BinaryIO:
        return self.path(key).open("rb")
