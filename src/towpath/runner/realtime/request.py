"""One request or message, from its arrival to its answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import polars as pl

if TYPE_CHECKING:
    from towpath.runner.realtime.connection import Connection
    from towpath.runner.realtime.sinks import Sink

OK, NO_ROWS, MALFORMED, UNPROCESSABLE, FAULT, UNAVAILABLE = 200, 204, 400, 422, 500, 503


@dataclass(eq=False)
class Write:
    """Rows for a sink, of one or more requests."""

    sink: "Sink"
    rows: pl.DataFrame
    requests: int


class Request:
    __slots__ = ("answer", "body", "connection", "is_rejected", "origin", "reply", "since", "status", "writes")

    def __init__(self, origin: int, body: bytes, connection: "Connection | None" = None, since: float = 0.0) -> None:
        self.origin, self.body, self.connection, self.since = origin, body, connection, since
        self.status, self.answer = NO_ROWS, ""
        """JSON on success, and otherwise a sentence that holds no cell value."""
        self.writes: tuple[Write, ...] = ()
        """Those still to be done."""
        self.is_rejected = False
        """A row of it goes to the error store."""
        self.reply: tuple[int, bytes] | None = None
        """What the caller is told. Only the event loop sets it, and it never changes."""

    @property
    def has_failed(self) -> bool:
        return self.status >= MALFORMED and not self.is_rejected

    def fail(self, status: int, reason: str) -> None:
        self.status, self.answer, self.is_rejected = status, reason, False


def problem(status: int, reason: str) -> tuple[int, bytes]:
    return status, msgspec.json.encode({"status": status, "detail": reason})
