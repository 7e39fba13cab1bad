"""Changes to files that survive a power cut."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def sync_folder(folder: Path) -> None:
    """Make the folder's entries survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    for changed in make_folder_unsynced(folder):
        sync_folder(changed)


def make_folder_unsynced(folder: Path) -> list[Path]:
    """Return the folders that have a new entry. After a file's own sync, syncing those costs next to nothing."""
    if folder.is_dir():
        return []
    changed = make_folder_unsynced(folder.parent)
    folder.mkdir(exist_ok=True)
    return [*changed, folder.parent]


@contextmanager
def replacing(path: Path, tag: str, *, private: bool = False) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, and is open to no more readers than the one that it replaces."""
    make_folder(path.parent)
    temporary = path.with_name(f".towpath-{tag}.tmp")
    try:
        if private:
            temporary.unlink(missing_ok=True)
            temporary.touch(mode=0o600, exist_ok=False)
        with temporary.open("wb") as file:
            if path.exists() and not private:
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_privately(path: Path, content: bytes) -> None:
    with replacing(path, path.name, private=True) as file:
        file.write(content)


@contextmanager
def naming_in(folder: Path) -> Iterator[None]:
    """Workflows that share a folder take turns, so that no two find the same name free. Some network drives cannot."""
    make_folder(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
