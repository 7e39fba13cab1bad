"""A worker's side: finding a file's keeper, or starting it."""

import fcntl
import hashlib
import os
import socket
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from towpath.errors import StepError

_LONGEST_FOLDER = 60
"""A socket's whole path may have about a hundred bytes."""


class Line:
    """One transaction. Closing it, as a worker's death does too, undoes whatever is not committed."""

    def __init__(self, address: Path) -> None:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(address))
            self._connection: Connection[Any, Any] = Connection(link.detach())
        self.started: subprocess.Popen[bytes] | None = None

    def ask(self, *request: Any) -> Any:
        try:
            self._connection.send(request)
            failure, answer = self._connection.recv()
        except (EOFError, OSError):
            if self.started and request[0] == "begin" and (status := self.started.wait()):
                raise StepError(f"DuckDB's process ended with status {status} as it started.", retryable=True) from None
            raise ConnectionError from None
        if failure:
            raise StepError(failure, retryable=answer)
        return answer

    def close(self) -> None:
        self._connection.close()


def call(file: Path, memory_mb: int, patience: float) -> Line:
    address = _address(file)
    with suppress(FileNotFoundError, ConnectionError):
        return Line(address)
    with (address.parent / "starting").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        with suppress(FileNotFoundError, ConnectionError):
            return Line(address)
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen()
            line, arguments = Line(address), (listener.fileno(), address, file, memory_mb, patience)
            # In a session of its own, since it serves other workers when this one is cancelled.
            line.started = subprocess.Popen(
                [sys.executable, "-P", "-m", "towpath.data.loads.keeper", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
    threading.Thread(target=line.started.wait, daemon=True).start()
    return line


def dismiss(file: Path) -> None:
    """Return when the file is whole and free, or at once if other loads are at work in it."""
    with suppress(FileNotFoundError, ConnectionError), closing(Line(_address(file))) as line:
        line.ask("leave")


def _address(file: Path) -> Path:
    folder = _folder()
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise StepError(f"{folder} must be a folder of this account alone. Remove it, or set TMPDIR.")
    return folder / hashlib.sha256(bytes(file)).hexdigest()[:20]


@cache
def _folder() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= _LONGEST_FOLDER else "/tmp", f"towpath-{os.geteuid()}")
