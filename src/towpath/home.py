"""The folder that holds a node's store, spool and keys."""

import fcntl
import getpass
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from towpath.errors import TowpathError

DEFAULT_PORT = 8642
SERVER = "server"
"""The owner of a server's runs, and the lock that lets only one serve a home."""


@dataclass(frozen=True)
class Home:
    path: Path
    database_url: str | None = field(default=None, repr=False)
    """Without one, the store is a SQLite file in the home."""

    @classmethod
    def find(cls) -> "Home":
        """TOWPATH_HOME, or the nearest `.towpath` here or above, or where a new one would go."""
        url = os.environ.get("TOWPATH_DATABASE_URL", "").strip() or None
        if chosen := os.environ.get("TOWPATH_HOME"):
            return cls(Path(chosen).expanduser().resolve(), url)
        here = Path.cwd()
        candidates = [folder / ".towpath" for folder in (here, *here.parents)]
        # Someone else's folder, as in /tmp, must not get this user's data.
        own = (each for each in candidates if each.is_dir() and each.stat().st_uid == os.geteuid())
        return cls(next(own, candidates[0]).resolve(), url)

    @property
    def store(self) -> Path | str:
        """A home has one store. With another, it would run triggers twice and clear away the spool's files."""
        if not self.database_url and self.database_note.exists():
            raise TowpathError(
                f"The store of {self.path} is in PostgreSQL. Set TOWPATH_DATABASE_URL, or choose another TOWPATH_HOME."
            )
        if self.database_url and self.store_file.exists() and not self.database_note.exists():
            raise TowpathError(
                f"TOWPATH_DATABASE_URL is set, but {self.path} has its store in SQLite. `towpath move-store` moves it"
                " to PostgreSQL. Or unset the variable, or choose another TOWPATH_HOME."
            )
        return self.database_url or self.store_file

    @property
    def store_file(self) -> Path:
        return self.path / "store.db"

    @property
    def database_note(self) -> Path:
        """It exists if the store is in PostgreSQL."""
        return self.path / "store-is-in-postgresql"

    @property
    def server_note(self) -> Path:
        """A running server's address, and a token for the commands of whoever can read this."""
        return self.path / "keys" / "server.json"

    @property
    def data_root_note(self) -> Path:
        return self.path / "data-root"

    @property
    def exists(self) -> bool:
        return self.store_file.exists() or self.database_note.exists()

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in ("spool", "locks", "keys"):
                (self.path / folder).mkdir(mode=0o700, exist_ok=True)
            if not (self.path / ".gitignore").exists():
                (self.path / ".gitignore").write_text("*\n")
            if not self.exists:
                (self.database_note if self.database_url else self.store_file).touch(mode=0o600)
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
