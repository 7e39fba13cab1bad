"""TCP with a line for each request and each answer. The first line is `Bearer TOKEN`."""

import time
from typing import TYPE_CHECKING

from towpath.runner.realtime.connection import MOST_CARRIED, Connection
from towpath.runner.realtime.request import NO_ROWS, OK

if TYPE_CHECKING:
    from towpath.runner.realtime.listener import Listener

_LONGEST_GREETING = 16 << 10


class LineConnection(Connection):
    def __init__(self, listener: "Listener", carried: bytes) -> None:
        super().__init__(listener, carried)
        self._unread, self._greeting = bytearray(), b""
        self._is_taking = False
        self.begun = time.monotonic()

    def encode(self, status: int, body: bytes, *, is_last: bool) -> bytes:
        if status == OK:
            return body + b"\n"
        return b"null\n" if status == NO_ROWS else b'{"error":%b}\n' % body

    def carried(self) -> bytes | None:
        # The next version checks the token anew, since it may have another.
        return (
            self._greeting + self._unread if len(self._unread) <= MOST_CARRIED and b"\n" not in self._unread else None
        )

    @property
    def is_full(self) -> bool:
        return super().is_full or b"\n" in self._unread

    def data_received(self, data: bytes) -> None:
        if not self.is_ending:
            self._unread += data
            self.catch_up()
            self.regulate()

    def eof_received(self) -> bool:
        if self._unread and not self.is_ending:
            self._unread += b"\n"
            self.catch_up(however_full=True)
        return super().eof_received()

    def catch_up(self, *, however_full: bool = False) -> None:
        if self._is_taking:
            return
        self._is_taking, unread, listener = True, self._unread, self.listener
        while not self.is_ending and (however_full or not super().is_full):
            limit, end = listener.max_bytes if self._greeting else _LONGEST_GREETING, unread.find(b"\n")
            if (len(unread) if end < 0 else end) > limit:
                self.refuse(413, listener.too_large)
            if end < 0 or self.is_ending:
                break
            line, self.begun = bytes(unread[: end + 1]), None
            del unread[: end + 1]
            if not self._greeting:
                self._greet(line)
            elif not line.isspace():
                listener.take(self, line)
        if unread and not self.is_ending:
            self.begun = self.begun or time.monotonic()
        self._is_taking = False

    def _greet(self, line: bytes) -> None:
        if self.listener.admits(line.strip()):
            self._greeting = line.strip() + b"\n"
        else:
            self.refuse(401, "The first line must be `Bearer TOKEN`.")
