"""The folder that holds a node's store, spool and keys."""

import fcntl
import getpass
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from towpath.errors import TowpathError

DEFAULT_PORT = 8642
SERVER = "server"
"""The owner of a server's runs, and the lock that lets only one serve a home."""


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls) -> "Home":
        """TOWPATH_HOME, or the nearest `.towpath` here or above, or where a new one would go."""
        if chosen := os.environ.get("TOWPATH_HOME"):
            return cls(Path(chosen).expanduser().resolve())
        here = Path.cwd()
        candidates = [folder / ".towpath" for folder in (here, *here.parents)]
        # Someone else's folder, as in /tmp, must not get this user's data.
        own = (each for each in candidates if each.is_dir() and each.stat().st_uid == os.geteuid())
        return cls(next(own, candidates[0]).resolve())

    @property
    def store(self) -> Path:
        return self.path / "store.db"

    @property
    def server_note(self) -> Path:
        """A running server's address, and a token for the commands of whoever can read this."""
        return self.path / "keys" / "server.json"

    @property
    def data_root_note(self) -> Path:
        return self.path / "data-root"

    @property
    def exists(self) -> bool:
        return self.store.exists()

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("spool", "locks", "keys"):
                (self.path / folder).mkdir(mode=0o700, exist_ok=True)
            if not (self.path / ".gitignore").exists():
                (self.path / ".gitignore").write_text("*\n")
            self.store.touch(mode=0o600)
        except OSError as error:
            raise TowpathError(f"{self.path} cannot be made: {error.strerror}. Set TOWPATH_HOME.") from None

    def lock(self, name: str) -> IO[bytes] | None:
        """The lock lasts until the file is closed or the process ends. None if another process holds it."""
        file = (self.path / "locks" / name).open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file

    def is_locked(self, name: str) -> bool:
        try:
            with (self.path / "locks" / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def last_data_root(self) -> Path | None:
        """The server's, so that its definitions mean the same files while it is down."""
        return Path(self.data_root_note.read_text()) if self.data_root_note.exists() else None


def local_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "local"
