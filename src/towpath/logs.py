"""What a server, a scheduler or a worker says about itself on standard error: as text, or as one JSON object a line."""

import io
import json
import logging
import os
import sys
import threading
import traceback
from datetime import UTC, datetime
from types import TracebackType
from typing import Any, TextIO

from towpath.errors import Invalid, TowpathError

VARIABLE = "TOWPATH_LOG_FORMAT"
_log = logging.getLogger("towpath.events")
_log.addHandler(logging.NullHandler())  # A plain command has no log.
_is_json = False


def configure(format: str | None = None) -> None:
    """Call it once, before anything is printed. The default is TOWPATH_LOG_FORMAT, or else text."""
    global _is_json
    if (format := (format or os.environ.get(VARIABLE) or "text").strip().lower()) not in ("text", "json"):
        raise Invalid(f"The log's format (--log-format or {VARIABLE}) is text or json, not '{format}'.")
    _is_json = format == "json"
    handler = logging.StreamHandler(_capture_output() if _is_json else sys.stderr)
    handler.setFormatter(_Json() if _is_json else _Text())
    logging.basicConfig(handlers=[handler], force=True)
    _log.setLevel(logging.INFO)
    if _is_json:
        logging.captureWarnings(True)
        sys.excepthook = _uncaught
        threading.excepthook = lambda thread: _uncaught(thread.exc_type, thread.exc_value, thread.exc_traceback)


def is_json() -> bool:
    return _is_json


def event(name: str, message: str, level: int = logging.INFO, **fields: Any) -> None:
    """`name` and the fields are listed in docs/operations.md. None of them may hold a secret or a cell's value."""
    _log.log(level, message, extra={"event": name, "fields": fields})


def login_link(link: str) -> None:
    """A log in JSON is on its way to a collector, whose readers must not become admins."""
    if _is_json:
        event("login.needed", "No admin has a password. `towpath user link admin` prints a link.", logging.WARNING)
    else:
        event("login.needed", f"Log in as admin with this one-time link:\n{link}")


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        is_plain = hasattr(record, "event") and record.levelno == logging.INFO
        return record.getMessage() if is_plain else super().format(record)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().strip()
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": getattr(record, "event", "error" if record.levelno >= logging.ERROR else "message"),
            # asyncio goes on to quote the failed task and its arguments.
            "message": message.partition("\n")[0] if record.name == "asyncio" else message,
        }
        entry |= getattr(record, "fields", {"logger": record.name})
        if record.exc_info and (error := record.exc_info[1]):
            entry["exception"] = type(error).__name__
            entry["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(record.exc_info[2])]
            if isinstance(error, TowpathError):  # Any other's text may quote a value.
                entry["error"] = str(error)
        return json.dumps(entry, default=str)


def _uncaught(kind: type[BaseException], error: BaseException | None, trace: TracebackType | None) -> None:
    if error:
        logging.getLogger("towpath").error("Towpath met an unexpected fault.", exc_info=(kind, error, trace))


class _Printed(io.TextIOBase):
    """Stands in for standard output and error."""

    def __init__(self) -> None:
        self._unfinished = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in filter(str.strip, lines):
            event("output", line, logging.WARNING)
        return len(text)

    def fileno(self) -> int:
        return 2


def _capture_output() -> TextIO:
    """Return the real standard error. Libraries in C and child processes write to a pipe from here on."""
    real = os.fdopen(os.dup(2), "w")
    reading, writing = os.pipe()
    for descriptor in (1, 2):
        os.dup2(writing, descriptor)
    os.close(writing)
    logging.raiseExceptions = False  # Its complaint about a closed log would be logged, without end.
    sys.stdout, sys.stderr = _Printed(), _Printed()

    def relay() -> None:
        with open(reading, errors="replace") as lines:
            _Printed().writelines(lines)

    threading.Thread(target=relay, name="towpath-output", daemon=True).start()
    return real
