"""HTTP/1.1, as far as POST / needs it. A framework's per-request work would cost more than the steps do."""

import time
from http import HTTPStatus
from typing import TYPE_CHECKING

import httptools

from towpath.runner.realtime.connection import MOST_UNANSWERED, Connection
from towpath.runner.realtime.request import NO_ROWS, OK, UNAVAILABLE, Request

if TYPE_CHECKING:
    from towpath.runner.realtime.listener import Listener

MAX_HEAD_BYTES = 16 << 10
_ALSO = {401: "www-authenticate: Bearer\r\n", 405: "allow: POST\r\n", UNAVAILABLE: "retry-after: 1\r\n"}
_HEADS = {
    status.value: (
        f"HTTP/1.1 {status.value} {status.phrase}\r\n{_ALSO.get(status, '')}"
        + f"content-type: application/{'problem+' * (status != OK)}json\r\n" * (status != NO_ROWS)
    ).encode()
    for status in HTTPStatus
}
_CLOSE, _KEEP = b"connection: close\r\n", b"connection: keep-alive\r\n"


class HttpConnection(Connection):
    idle_seconds = 75.0
    """Longer than the minute after which most proxies give up a connection themselves."""

    def __init__(self, listener: "Listener", carried: bytes) -> None:
        super().__init__(listener, carried)
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._headers: dict[bytes, bytes] = {}
        self._pieces: list[bytes] = []
        self._is_in_head, self._head_bytes, self._body_bytes = True, 0, 0

    def encode(self, status: int, body: bytes, *, is_last: bool) -> bytes:
        after = _CLOSE if is_last else _KEEP
        if status == NO_ROWS:
            return b"%b%b\r\n" % (_HEADS[status], after)
        return b"%b%bcontent-length: %d\r\n\r\n%b" % (_HEADS[status], after, len(body), body)

    def carried(self) -> bytes | None:
        return b"" if self.begun is None else None

    def data_received(self, data: bytes) -> None:
        if self.is_ending:
            return
        was_in_head = self._is_in_head and self.begun
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserCallbackError:
            raise
        except httptools.HttpParserError:
            if not self.is_ending:
                self.refuse(400, "This is no valid HTTP request.")
        # The parser gathers an unfinished header by itself, without a limit.
        if was_in_head and was_in_head == self.begun and self._is_in_head:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.is_ending:
                self.refuse(431, f"A request's headers may take {MAX_HEAD_BYTES >> 10} kB.")
        if len(self.requests) >= MOST_UNANSWERED or self.listener.is_draining:
            self.regulate()

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each request. The parser stops there, so it is fed the request without."""
        lines = b"".join(b"%b: %b\r\n" % each for each in self._headers.items() if each[0] != b"upgrade")
        head = b"%b %b HTTP/1.1\r\n%b\r\n" % (self._parser.get_method(), self._url, lines)
        self._parser = httptools.HttpRequestParser(self)
        self.data_received(head + rest)

    def on_message_begin(self) -> None:
        self.begun, self._url, self._headers = time.monotonic(), b"", {}
        self._head_bytes = self._body_bytes = 0

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._is_in_head:
            self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._is_in_head, headers, listener = False, self._headers, self.listener
        method = self._parser.get_method()
        if self.is_ending or (self._parser.should_upgrade() and method != b"CONNECT"):
            return
        if self._url == b"/healthz" and method == b"GET":
            request = Request(0, b"")
            request.reply, self.is_ending = (NO_ROWS, b""), True
            self.requests.append(request)
            self.flush()
        elif not listener.admits(headers.get(b"authorization", b"")):
            self.refuse(401, "Give the token in the header `Authorization: Bearer TOKEN`.")
        elif self._url != b"/" and self._url.partition(b"?")[0] != b"/":
            self.refuse(404, "Send requests to POST /.")
        elif method != b"POST":
            self.refuse(405, "Send requests to POST /.")
        elif int(headers.get(b"content-length", 0)) > listener.max_bytes:
            self.refuse(413, listener.too_large)
        elif b"expect" in headers and not self.requests:
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, body: bytes) -> None:
        if self.is_ending:
            return
        self._pieces.append(body)
        self._body_bytes += len(body)
        if self._body_bytes > self.listener.max_bytes:
            self._pieces.clear()
            self.refuse(413, self.listener.too_large)

    def on_message_complete(self) -> None:
        self._is_in_head = True
        if self.is_ending or self._parser.should_upgrade():
            return
        body, self._pieces, self.begun = b"".join(self._pieces), [], None
        self.is_ending = not self._parser.should_keep_alive()
        self.listener.take(self, body)
