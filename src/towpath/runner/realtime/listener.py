"""`listen`: accepting connections, answering requests, and passing the connections on to the next version."""

import asyncio
import os
import resource
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from hmac import compare_digest
from ipaddress import ip_address, ip_network
from typing import Any

from towpath.data.sources import ListenSettings
from towpath.definitions.fields import seconds
from towpath.errors import StepError
from towpath.runner.realtime.connection import Connection
from towpath.runner.realtime.delivery import Delivery
from towpath.runner.realtime.http import HttpConnection
from towpath.runner.realtime.lane import MOST_THREADS, Lane
from towpath.runner.realtime.lines import LineConnection
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.request import MALFORMED, UNAVAILABLE, Request, problem
from towpath.runner.realtime.sinks import Sink
from towpath.runner.realtime.tally import Tally
from towpath.runner.realtime.trial import give_sample_if_asked
from towpath.spool import successor_key

MAX_CONNECTIONS = 10_000
_SPARE_DESCRIPTORS = 200
_TICK_SECONDS = 0.1
_ENCRYPTED_IDLE_SECONDS = 5.0
"""A connection with TLS cannot move. For this long it may bring one more request, whose answer tells it to go."""
_LONGEST_DRAIN_SECONDS = 300
_SAMPLE_SIZE = 20
_REQUESTS_A_SOURCE = 2**40 - 1


class Listener:
    def __init__(self, settings: ListenSettings, pipeline: Pipeline, tally: Tally) -> None:
        if not settings.token.strip():
            raise StepError("Its `token` is empty, which would let anyone in. Set the secret.")
        self.max_bytes, self._max_pending = settings.max_bytes, settings.max_pending
        self.answer_within, self.send_within = seconds(settings.answer_within), seconds(settings.send_within)
        self.too_large = f"A request may take {settings.max_bytes:,} bytes."
        self.connections: set[Connection] = set()
        self.is_draining = self.hands_over = False
        self._token, self._tls = settings.token.strip().encode(), _tls(settings)
        self.is_encrypted = bool(self._tls)
        self._proxies = [ip_network(each.strip()) for each in settings.proxy.split(",")] if settings.proxy else []
        self._kind = HttpConnection if settings.protocol == "http" else LineConnection
        self._tag = settings.protocol[0].encode()
        self._pipeline, self._tally, self._step = pipeline, tally, pipeline.source
        self._delivery = Delivery(pipeline, tally, in_order=False)
        self._first_origin = self._step.origin(f"port {settings.port}", "request") + 1
        self._taken = self._pending = 0
        self._is_healthy, self._is_ailing = True, False
        self._writers: dict[tuple[Sink, ...], Lane] = {}
        self._served: deque[bytes] = deque(maxlen=_SAMPLE_SIZE)
        """One request of each of the latest micro-batches, for the next version to try."""
        self._connecting: set[asyncio.Task[None]] = set()
        self._most_connections = min(MAX_CONNECTIONS, _raise_descriptor_limit() - _SPARE_DESCRIPTORS)

    async def serve(self, sockets: Sequence[socket.socket]) -> None:
        """Until the step is stopped and all is answered."""
        self._loop = loop = asyncio.get_running_loop()
        self._fault: asyncio.Future[None] = loop.create_future()
        loop.set_exception_handler(self._note_fault)
        self._lane = Lane(self._pipeline.take, self._transformed, self._pipeline.threads)
        self._port, self._outgoing, self._incoming = sockets
        loop.add_reader(self._port, self._accept)
        loop.add_reader(self._incoming, self._inherit)
        self._step.health(True)
        job, spool = self._step.context.job, self._step.context.workplace.spool
        while not self._step.stopping:
            await self._tick(_TICK_SECONDS, float("inf"))
            give_sample_if_asked(spool, job.lineage, self._served)
        loop.remove_reader(self._port)
        loop.remove_reader(self._incoming)
        has_successor = not await spool.known_missing([successor_key(job.lineage)])
        self.is_draining, self.hands_over = True, has_successor and not self._tls
        since, limit = time.monotonic(), min(self.send_within + self.answer_within + 1, _LONGEST_DRAIN_SECONDS)
        while (self.connections or self._connecting) and (taken := time.monotonic() - since) < limit:
            is_patient = has_successor and taken < _ENCRYPTED_IDLE_SECONDS
            await self._tick(_TICK_SECONDS / 10, float("inf") if is_patient else 0)
        self._tally.report(self._pending)

    async def _tick(self, pause: float, idle_seconds: float) -> None:
        await asyncio.wait([self._fault], timeout=pause)
        if self._fault.done():
            self._fault.result()
        now = time.monotonic()
        if self.is_draining or self._tally.is_due or min(self.answer_within, self.send_within) < 5:
            for connection in list(self.connections):
                connection.check(now, idle_seconds)
        if self._tally.is_due:
            for lane in (self._lane, *self._writers.values()):
                lane.forget_answered()
            self._judge_health(self._tally.report(self._pending).statuses)

    def _judge_health(self, statuses: dict[int, int]) -> None:
        """It is unhealthy while a sink is down or requests run out of time. Overload alone is not that."""
        is_healthy = not self._is_ailing and (self._is_healthy or any(status < MALFORMED for status in statuses))
        if is_healthy != self._is_healthy:
            self._step.health(is_healthy)
        self._is_healthy, self._is_ailing = is_healthy, False

    def _note_fault(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """A broken connection is the caller's affair. After anything else, nobody knows what is left unanswered."""
        error = context.get("exception")
        if error and not isinstance(error, OSError) and not self._fault.done():
            self._fault.set_exception(error)

    def admits(self, credentials: bytes) -> bool:
        return compare_digest(credentials[7:].strip(), self._token) and credentials[:7].lower() == b"bearer "

    def take(self, connection: Connection, body: bytes) -> None:
        request = Request(self._first_origin + self._taken % _REQUESTS_A_SOURCE, body, connection, time.monotonic())
        connection.requests.append(request)
        if self._pending >= self._max_pending:
            request.reply = problem(UNAVAILABLE, "There are too many requests. This one was not taken: try again.")
            self.count_refusal(UNAVAILABLE)
            connection.flush()
        else:
            self._taken += 1
            self._pending += 1
            self._lane.add(request)

    def count_refusal(self, status: int) -> None:
        self._tally.statuses.append(status)
        self._tally.erred(self._step.id)

    def give_up(self, request: Request) -> None:
        why = f"There was no answer within {self.answer_within:g} s. It may still be written."
        self._is_ailing = True
        self._tally.erred(self._step.id)
        self._reply(request, problem(UNAVAILABLE, why), time.monotonic())

    def _transformed(self, requests: list[Request]) -> None:
        """Requests for other sinks, or for none, do not wait for each other."""
        self._answer([request for request in requests if not request.writes])
        for request in (request for request in requests if request.writes):
            sinks = tuple(dict.fromkeys(write.sink for write in request.writes))
            if sinks not in self._writers:
                threads = MOST_THREADS if any(sink.overlaps for sink in sinks) else 1
                self._writers[sinks] = Lane(self._delivery.deliver, self._answer, threads)
            self._writers[sinks].add(request)

    def _answer(self, requests: list[Request]) -> None:
        now = time.monotonic()
        if requests and requests[0].status < MALFORMED:
            self._served.append(requests[0].body)
        for request in requests:
            if (status := request.status) < MALFORMED:
                self._reply(request, (status, request.answer.encode()), now)
            else:
                self._is_ailing |= status == UNAVAILABLE
                self._reply(request, problem(status, request.answer), now)

    def _reply(self, request: Request, reply: tuple[int, bytes], now: float) -> None:
        if request.reply or not (connection := request.connection):
            return
        request.reply = reply
        self._pending -= 1
        self._tally.statuses.append(reply[0])
        self._tally.latencies.append(now - request.since)
        if len(connection.requests) == 1:
            connection.flush()
        elif not connection.is_due:  # Answers to a stream of requests leave together.
            connection.is_due = True
            self._loop.call_soon(connection.flush)

    def _accept(self) -> None:
        for _ in range(100):
            try:
                client, _ = self._port.accept()
            except OSError:  # Mostly, nobody is left, or the other version was quicker.
                return
            self._connect(client, b"")

    def _inherit(self) -> None:
        with suppress(BlockingIOError):
            message, (descriptor,), _, _ = socket.recv_fds(self._incoming, 1 << 16, 1)
            client = socket.socket(fileno=descriptor)
            client.set_inheritable(False)
            if message[:1] == self._tag and not self._tls:
                self._connect(client, message[1:])
            else:
                client.close()

    def hand_over(self, transport: asyncio.Transport, carried: bytes) -> bool:
        if transport.get_write_buffer_size():
            return False
        try:
            socket.send_fds(self._outgoing, [self._tag + carried], [transport.get_extra_info("socket").fileno()])
        except OSError:  # The next version has yet to take those before.
            return False
        return True

    def _connect(self, client: socket.socket, carried: bytes) -> None:
        if len(self.connections) + len(self._connecting) >= self._most_connections or not self._may_connect(client):
            self.count_refusal(UNAVAILABLE)
            client.close()
            return
        self._connecting.add(task := self._loop.create_task(self._open(client, partial(self._kind, self, carried))))
        task.add_done_callback(self._connecting.discard)

    def _may_connect(self, client: socket.socket) -> bool:
        with suppress(OSError):
            return not self._proxies or any(ip_address(client.getpeername()[0]) in each for each in self._proxies)
        return False

    async def _open(self, client: socket.socket, connection: Callable[[], Connection]) -> None:
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            patience = self.send_within if self._tls else None
            await self._loop.connect_accepted_socket(connection, client, ssl=self._tls, ssl_handshake_timeout=patience)
        except OSError:
            client.close()


def _tls(settings: ListenSettings) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        missing = [path for path in (settings.tls_cert, settings.tls_key) if path and not os.path.isfile(path)]
        why = f"There is no file {missing[0]}" if missing else "They must be PEM, belong together and have no password"
        raise StepError(f"`tls_cert` and `tls_key` cannot be used. {why}.") from error
    return context


def _raise_descriptor_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = MAX_CONNECTIONS + _SPARE_DESCRIPTORS
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted if hard < 0 else min(wanted, hard)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
