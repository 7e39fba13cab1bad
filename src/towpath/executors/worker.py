"""The control side of one worker process."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import msgspec

from towpath.jobs import (
    STOP_SIGNAL,
    Born,
    Died,
    Event,
    Health,
    Job,
    Log,
    Outcome,
    Progress,
    Rejected,
    Started,
    Traffic,
    WantsPort,
)

_LONGEST_PRINTED_LINE = 2**20
_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Born | Died | Health | Log | Progress | Outcome | Rejected | Traffic | WantsPort)
_STARTED = Started()


class Worker(asyncio.Protocol):
    def __init__(self, output: int, on_end: "Callable[[Worker], None]") -> None:
        self._loop = asyncio.get_running_loop()
        self._output, self._on_end = output, on_end
        self._transport: asyncio.Transport | None = None
        self._received, self._printed = bytearray(), b""
        self._outcome: asyncio.Future[Outcome] | None = None
        self._on_event: Callable[[Event], None] | None = None
        self._sockets: Sequence[socket.socket] = ()
        self.job: Job | None = None
        self.is_stopping = self.is_held = False
        self.pid: int | None = None
        self.ended = asyncio.Event()
        self.idle_since = 0.0
        os.set_blocking(output, False)
        self._loop.add_reader(output, self._read_output)

    async def do(
        self, job: Job, on_event: Callable[[Event], None] | None, sockets: Sequence[socket.socket] = ()
    ) -> Outcome:
        if self.ended.is_set():
            return _death(None)
        assert self._transport
        self._outcome, self._on_event, self._sockets = self._loop.create_future(), on_event, sockets
        self.job = job
        try:
            self._transport.write(_encoder.encode(job) + b"\n")
            if self.pid:
                self._emit(_STARTED)
            return await self._outcome
        finally:
            self._outcome = self._on_event = self.job = None
            self.hold(False)

    def ask_to_stop(self) -> bool:
        if self.pid:
            self.is_stopping = True
            with suppress(ProcessLookupError):
                os.kill(self.pid, STOP_SIGNAL)
        return self.is_stopping

    def hold(self, held: bool) -> None:
        """While it is held, nothing is read from it, so a step that logs or prints soon has to wait."""
        if held == self.is_held or self.ended.is_set() or not self._transport:
            return
        self.is_held = held
        if held:
            self._transport.pause_reading()
            self._loop.remove_reader(self._output)
        else:
            self._transport.resume_reading()
            self._loop.add_reader(self._output, self._read_output)

    def kill(self) -> None:
        if self.pid and not self.ended.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        else:
            self._end(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.pid:
            self.kill()
        self._end(None)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if b"\n" not in data:
            return
        *lines, self._received = self._received.split(b"\n")
        for line in lines:
            try:
                message = _decoder.decode(line)
            except msgspec.DecodeError:
                continue  # The last words of a worker that was killed.
            if isinstance(message, Born):
                self.pid = message.pid
                self._emit(_STARTED)
            elif isinstance(message, Died):
                self._end(message.code)
            elif isinstance(message, Outcome):
                self._conclude(message)
            elif isinstance(message, WantsPort):
                self._lend_sockets()
            else:
                if not self.is_held:
                    self._read_output()
                self._emit(message)

    def _lend_sockets(self) -> None:
        """Only on request, since descriptors that arrive during an ordinary read are lost."""
        assert self._transport
        with suppress(OSError), socket.socket(fileno=os.dup(self._transport.get_extra_info("socket").fileno())) as jobs:
            socket.send_fds(jobs, [b"."], [each.fileno() for each in self._sockets])

    def _emit(self, event: Event) -> None:
        if self._on_event:
            self._on_event(event)

    def _conclude(self, outcome: Outcome) -> None:
        # A pipe holds 64 kB, so a child that keeps printing cannot keep this from ending.
        self._read_output()
        if self._printed:
            self._print(b"\n")
        if self._outcome and not self._outcome.done():
            self._outcome.set_result(outcome)

    def _read_output(self) -> None:
        try:
            chunk = os.read(self._output, 2**20)
        except BlockingIOError:
            return
        if chunk:
            self._print(chunk)
        else:
            self._loop.remove_reader(self._output)

    def _print(self, chunk: bytes) -> None:
        *lines, self._printed = (self._printed + chunk).split(b"\n")
        self._printed = self._printed[:_LONGEST_PRINTED_LINE]
        for line in lines:
            self._emit(Log(line.decode(errors="replace"), printed=True))

    def _end(self, code: int | None) -> None:
        if self.ended.is_set():
            return
        self.ended.set()
        self._conclude(_death(code))
        self._loop.remove_reader(self._output)
        os.close(self._output)
        if self._transport:
            self._transport.abort()
        self._on_end(self)


def _death(code: int | None) -> Outcome:
    if code is None or code == -signal.SIGKILL:
        return Outcome("Its process was killed, most likely for using too much memory.", retryable=True, killed=True)
    how = f"with exit status {code}" if code >= 0 else f"from signal {-code} ({signal.strsignal(-code)})"
    return Outcome(f"Its process ended {how}.", retryable=True)
