"""What a partner's request passes before anything acts on it: its signature, its freshness, and its message's hash."""

import asyncio
import base64
import time
from hashlib import sha256

import msgspec

from towpath.dataspace.directory import Directory
from towpath.dataspace.messages import MAX_MESSAGE_BYTES
from towpath.dataspace.statements import Envelope, verified
from towpath.dataspace.wire import SILENCE_SECONDS, Chunks
from towpath.errors import Forbidden, TooLarge, Unauthenticated, Unavailable
from towpath.store import Store
from towpath.store.sharing import Signed

CLOCK_SKEW_SECONDS = 300
_AUDITED_A_MINUTE = 60


class Gate:
    def __init__(self, store: Store, directory: Directory) -> None:
        self._store, self._directory = store, directory
        self._refusals: dict[str, tuple[int, int]] = {}

    def identify(self, header: str) -> tuple[str, Envelope]:
        """A stranger's body is never read."""
        try:
            signed = msgspec.json.decode(base64.b64decode(header, validate=True), type=Signed)
            if self._directory.identity and (sender := self._directory.find(signed.by)):
                return sender.name, verified(signed, Envelope, sender.key)
        except (ValueError, msgspec.DecodeError, RecursionError, Forbidden):
            pass
        raise Unauthenticated(
            "The request is not signed by a partner. Its admin has to apply your participant document."
        )

    async def message(self, sender: str, envelope: Envelope, operation: str, body: Chunks) -> tuple[bytes, Chunks]:
        """The body's first line, and what follows it."""
        if (envelope.to, envelope.operation) != (self._directory.own.name, operation):
            raise Unauthenticated("The request was signed for another node or operation.")
        if abs(time.time() - envelope.at) > CLOCK_SKEW_SECONDS:
            raise Unauthenticated(f"The request is old, or the clocks differ by more than {CLOCK_SKEW_SECONDS} s.")
        head, body = bytearray(), _while_moving(body)
        async for chunk in body:
            head += chunk
            if b"\n" in chunk or len(head) > MAX_MESSAGE_BYTES:
                break
        line, _, rest = bytes(head).partition(b"\n")
        if len(line) > MAX_MESSAGE_BYTES:
            raise TooLarge(f"A message may have {MAX_MESSAGE_BYTES:,} bytes.")
        if sha256(line).hexdigest() != envelope.sha256:
            raise Forbidden("The body is not the one that was signed.")
        if not self._store.sharing.use_nonce(f"{sender}/{envelope.nonce}", envelope.at + 2 * CLOCK_SKEW_SECONDS):
            raise Forbidden("This request is a replay.")
        return line, _joined(rest, body)

    def audit_refusal(self, sender: str | None, address: str, operation: str, why: str) -> None:
        """Anyone can knock, so only so many of a minute's refusals are written."""
        actor, minute = f"participant/{sender}" if sender else "stranger", int(time.time() // 60)
        last_minute, count = self._refusals.get(actor, (minute, 0))
        self._refusals[actor] = minute, (count := count + 1 if last_minute == minute else 1)
        if count <= _AUDITED_A_MINUTE:
            rest = " Further refusals in this minute are not listed." * (count == _AUDITED_A_MINUTE)
            self._store.access.audit(actor, "refuse", f"peer/{operation}", f"From {address}: {why[:500]}{rest}")


async def _while_moving(chunks: Chunks) -> Chunks:
    while True:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Unavailable("The body has stopped coming.") from None
        if chunk is None:
            return
        yield chunk


async def _joined(first: bytes, rest: Chunks) -> Chunks:
    yield first
    async for chunk in rest:
        yield chunk
