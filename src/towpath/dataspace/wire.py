"""Signed requests to partners."""

import base64
import os
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from towpath.dataspace.directory import Directory
from towpath.dataspace.messages import HEADER, PREFIX
from towpath.dataspace.statements import Envelope
from towpath.definitions.sharing import Participant
from towpath.errors import Forbidden, TowpathError, Unauthenticated, Unavailable
from towpath.outside.bodies import read_at_most
from towpath.store import StoreError

if TYPE_CHECKING:
    import httpx2

Reply = TypeVar("Reply")
Chunks = AsyncIterator[bytes]
SILENCE_SECONDS = 30
"""A connection on which nothing moves for this long is given up."""
_MAX_REPLY_BYTES = 16 * 2**20
_REFUSALS = (400, 403, 404, 409, 412, 413, 422)


class Unreachable(Unavailable):
    """The partner may or may not have acted on the request. Every request can safely be sent again."""


class Silent(Unreachable):
    """It has the request, and no answer has come in time."""


class Wire:
    def __init__(self, directory: Directory, answer: Callable[[str, str, bytes, Chunks], Awaitable[object]]) -> None:
        """`answer` is this node's own side, for when it holds two places in a chain."""
        self._directory, self._answer = directory, answer
        self._clients: dict[tuple[str, str | None], httpx2.AsyncClient] = {}

    async def ask(
        self, name: str, operation: str, message: object, reply: type[Reply], file: bytes | Chunks = b""
    ) -> Reply:
        """A refusal is raised as `Forbidden`, or as `Unauthenticated` if the partner does not know this node."""
        line = message if isinstance(message, bytes) else msgspec.json.encode(message)
        if name == self._directory.own.name:
            return await self._ask_self(operation, line, reply, file)
        status, body = await self._exchange(self._directory.get(name), operation, line, file)
        try:
            if status == 200:
                return msgspec.json.decode(body, type=reply)
            detail = str(msgspec.json.decode(body, type=dict[str, Any])["detail"])[:1000]
        except (msgspec.DecodeError, KeyError, RecursionError):
            raise Unreachable(f"{name} answered HTTP {status}, and not as a Towpath node does.") from None
        if status == 401:
            raise Unauthenticated(f"{name} refuses this node: {detail}")
        raise Forbidden(f"{name} refuses: {detail}") if status in _REFUSALS else Unreachable(f"{name}: {detail}")

    async def _ask_self(self, operation: str, line: bytes, reply: type[Reply], file: bytes | Chunks) -> Reply:
        try:
            answer = await self._answer(self._directory.own.name, operation, line, _after(b"", file))
        except StoreError:
            raise
        except TowpathError as error:
            raise (Unreachable if isinstance(error, Unavailable) else Forbidden)(str(error)) from None
        return msgspec.json.decode(msgspec.json.encode(answer), type=reply)

    async def _exchange(self, to: Participant, operation: str, line: bytes, file: bytes | Chunks) -> tuple[int, bytes]:
        import httpx2

        envelope = Envelope(to.name, operation, sha256(line).hexdigest(), time.time(), os.urandom(16).hex())
        headers = {HEADER: base64.b64encode(msgspec.json.encode(self._directory.sign(envelope))).decode()}
        content = line + b"\n" + file if isinstance(file, bytes) else _after(line + b"\n", file)
        try:
            async with self._client(to).stream(
                "POST", to.url + PREFIX + operation, headers=headers, content=content
            ) as response:
                body = await reply_of(response, to.name)
                if response.status_code != 200 and HEADER not in response.headers:
                    # A proxy's answer, or that of a server with the wrong address, may be another tomorrow.
                    raise Unreachable(
                        f"{to.url} answered HTTP {response.status_code}, and not as {to.name}'s node does."
                    )
                return response.status_code, body
        except httpx2.ReadTimeout:
            raise Silent(f"{to.name} does not answer.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise not_reached(to.name, to.url, error) from None

    def _client(self, partner: Participant) -> "httpx2.AsyncClient":
        import httpx2

        from towpath.outside.http import AsyncClient

        if (key := (partner.url, partner.certificate)) not in self._clients:
            secure, trust = partner.url.startswith("https:"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if partner.certificate:
                trust.load_verify_locations(cadata=partner.certificate)
                trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            self._clients[key] = AsyncClient(
                verify=True if secure and not partner.certificate else trust,
                trust_env=secure,  # A proxy would see what goes to this machine in the clear.
                timeout=httpx2.Timeout(SILENCE_SECONDS, connect=10, pool=None),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=8),
                headers={"Accept-Encoding": "identity"},
            )
        return self._clients[key]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()


async def reply_of(response: "httpx2.Response", sender: str) -> bytes:
    too_large = Unreachable(f"The answer of {sender} is too large.")
    return await read_at_most(_MAX_REPLY_BYTES, response.aiter_raw(), too_large)


def not_reached(name: str, url: str, error: Exception) -> Unreachable:
    cause = "its certificate is not trusted" if "CERTIFICATE" in str(error) else type(error).__name__
    return Unreachable(f"{name} cannot be reached at {url} ({cause}).")


async def _after(head: bytes, rest: bytes | Chunks) -> Chunks:
    yield head + rest if isinstance(rest, bytes) else head
    if not isinstance(rest, bytes):
        async for chunk in rest:
            yield chunk


def pause_before_try(number: int, longest: float = 5.0) -> float:
    return float(min(0.05 * 2 ** min(number, 20), longest))
