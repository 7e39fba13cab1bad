"""This machine's copies of what is in a bucket. They hold personal data, so they are private and do not last."""

import fcntl
import os
import shutil
import threading
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_CACHE = "cache"
CACHE_BYTES = 2 << 30
_CACHE_SECONDS = 3600


class Copies:
    """Each process has a folder, and holds its lock. Files that never change are also linked into a shared cache."""

    def __init__(self, root: Path) -> None:
        self.root, self.own = root, root / os.urandom(8).hex()
        self._lock: int | None = None
        self._turn, self.swept_at = threading.Lock(), 0.0

    def place_for(self, key: str) -> Path:
        with self._turn:
            while self._lock is None:
                self._claim()
        (path := self.own / key).parent.mkdir(parents=True, exist_ok=True)
        return path

    def _claim(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.chmod(0o700)
        self.own.mkdir(mode=0o700, exist_ok=True)
        # Until it is locked, another process may take it for a dead one's.
        with suppress(FileNotFoundError):
            fcntl.flock(lock := os.open(self.own, os.O_RDONLY), fcntl.LOCK_EX)
            if self.own.is_dir():
                self._lock = lock
            else:
                os.close(lock)

    def remove(self, prefix: str) -> None:
        shutil.rmtree(self.own / prefix, ignore_errors=True)
        with suppress(OSError):  # A server would otherwise gather an empty folder for each run.
            for folder in Path(prefix).parents[:-2]:
                (self.own / folder).rmdir()

    def release(self) -> None:
        with self._turn:
            if self._lock is not None:
                shutil.rmtree(self.own, ignore_errors=True)
                os.close(self._lock)
                self._lock = None

    def cache(self, name: str, file: Path) -> None:
        """The file must be synced, or a power cut could leave other bytes under this name."""
        with suppress(OSError):
            (self.root / _CACHE).mkdir(exist_ok=True)
            os.link(file, self._cached(name))

    def take_cached(self, name: str, file: Path) -> bool:
        try:
            os.link(self._cached(name), file)
        except OSError:
            return False
        file.touch()
        return True

    def uncache(self, name: str) -> None:
        self._cached(name).unlink(missing_ok=True)

    def _cached(self, name: str) -> Path:
        return self.root / _CACHE / sha256(os.fsencode(name)).hexdigest()

    def sweep(self) -> None:
        """Remove what killed processes have left, and what the cache has too much or too long."""
        self.swept_at = time.monotonic()
        for folder in self.root.glob("*"):
            with suppress(OSError):
                self._trim(folder) if folder.name == _CACHE else _remove_unless_locked(folder)

    def _trim(self, cache: Path) -> None:
        room, oldest = CACHE_BYTES, time.time() - _CACHE_SECONDS
        for found, file in sorted(((each.stat(), each) for each in cache.iterdir()), key=lambda e: -e[0].st_mtime):
            if found.st_size > room or found.st_mtime < oldest:
                file.unlink(missing_ok=True)
            else:
                room -= found.st_size


def _remove_unless_locked(folder: Path) -> None:
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock), folder.stat()):  # Its process may have made it anew.
            shutil.rmtree(folder, ignore_errors=True)
    finally:
        os.close(lock)
