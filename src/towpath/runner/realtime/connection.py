"""What HTTP and line connections share: answers in order, back-pressure, time limits and the hand-over."""

import asyncio
import time
from collections import deque
from typing import TYPE_CHECKING, cast

from towpath.runner.realtime.request import Request, problem

if TYPE_CHECKING:
    from towpath.runner.realtime.listener import Listener

MOST_UNANSWERED = 256
"""Beyond that, a connection is not read."""
MOST_CARRIED = 1500
"""The bytes that can go to the next version with a connection."""
_LINGER_SECONDS = 2.0


class Connection(asyncio.Protocol):
    idle_seconds = float("inf")

    def __init__(self, listener: "Listener", carried: bytes) -> None:
        self.listener, self._carried = listener, carried
        self.is_due = False
        """A `flush` is on its way."""
        self.requests: deque[Request] = deque()
        self.begun: float | None = None
        """When the caller began what it has not yet finished sending."""
        self.is_ending = False
        """Nothing more is taken. It closes after the last answer."""
        self._last_answer = time.monotonic()
        self._blocked_since: float | None = None
        self._ended_at: float | None = None
        self._is_paused = self._has_hung_up = False

    def encode(self, status: int, body: bytes, *, is_last: bool) -> bytes:
        raise NotImplementedError

    def carried(self) -> bytes | None:
        """What another process must be fed to go on with this connection. None in the middle of a request."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """Take what has been read and put aside."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.listener.connections.add(self)
        if self._carried:
            self.data_received(self._carried)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_ending = self._has_hung_up = True
        if not self.requests:
            self.listener.connections.discard(self)

    def eof_received(self) -> bool:
        self.is_ending = self._has_hung_up = True
        self.flush()
        return not self.listener.is_encrypted

    def pause_writing(self) -> None:
        self._blocked_since = time.monotonic()
        self.regulate()

    def resume_writing(self) -> None:
        self._blocked_since = None
        self.flush()

    def refuse(self, status: int, reason: str) -> None:
        """Answer, and then close: what follows cannot be trusted to start a request."""
        request = Request(0, b"")
        request.reply, self.is_ending, self.begun = problem(status, reason), True, None
        self.requests.append(request)
        self.listener.count_refusal(status)
        self.flush()

    def flush(self) -> None:
        requests, parts, self.is_due = self.requests, [], False
        while requests and (reply := requests[0].reply):
            requests.popleft()
            parts.append(self.encode(reply[0], reply[1], is_last=not requests and self._closes_next()))
        if self.transport.is_closing():
            if not requests and self._has_hung_up:
                self.listener.connections.discard(self)
            return
        if parts:
            self.transport.write(b"".join(parts))
            self._last_answer = time.monotonic()
        if self._is_paused or self.is_ending or self.listener.is_draining:
            self.catch_up()
            self.regulate()

    def _closes_next(self) -> bool:
        listener = self.listener
        if listener.is_draining and not listener.hands_over and self.begun is None:
            self.is_ending = True
        return self.is_ending

    @property
    def is_full(self) -> bool:
        return len(self.requests) >= MOST_UNANSWERED or self._blocked_since is not None

    def regulate(self) -> None:
        """Read, pause, move or close, as things stand."""
        if self.transport.is_closing():
            return
        listener = self.listener
        carried = self.carried() if listener.hands_over and not self.is_ending else None
        pause = not self.is_ending and (self.is_full or carried is not None)
        if pause != self._is_paused and not self._has_hung_up:
            self._is_paused = pause
            (self.transport.pause_reading if pause else self.transport.resume_reading)()
            self.begun = self.begun and time.monotonic()
        if self.requests:
            return
        if self.is_ending:
            self._end()
        elif carried is not None and listener.hand_over(self.transport, carried):
            self.transport.abort()

    def _end(self) -> None:
        """Closing with unread input resets the connection, and the caller might lose its answer."""
        if self._has_hung_up or not self.transport.can_write_eof():
            self.transport.close()
        elif self._ended_at is None:
            self.transport.write_eof()
        self._ended_at = self._ended_at or time.monotonic()

    def check(self, now: float, idle_seconds: float) -> None:
        """Apply the time limits."""
        listener, patience = self.listener, self.listener.send_within
        for request in list(self.requests):
            if now - request.since > listener.answer_within and not request.reply:
                listener.give_up(request)
        unsent = self.transport.is_closing() or self.transport.get_write_buffer_size()
        if self._blocked_since and now - self._blocked_since > patience:
            self.transport.abort()
        elif self._ended_at:
            if now - self._ended_at > (patience if unsent else _LINGER_SECONDS):
                self.transport.abort()
        elif self.begun and now - self.begun > patience and not self._is_paused:
            self.refuse(408, f"The request did not arrive within {patience:g} s.")
        elif listener.hands_over:
            self.regulate()
        elif not (self.requests or self.begun) and now - self._last_answer > min(self.idle_seconds, idle_seconds):
            self._ended_at = now
            self.transport.close()
