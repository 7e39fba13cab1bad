"""A login that is under way. The browser keeps it, sealed, so it costs no memory and any server can finish it."""

import secrets
import time
from base64 import urlsafe_b64encode
from hashlib import sha256

import msgspec

from towpath.errors import Unauthenticated
from towpath.store import ciphers

ATTEMPT_SECONDS = 600


def _random() -> str:
    return secrets.token_urlsafe(32)


class Attempt(msgspec.Struct, array_like=True):
    provider: str
    version: int
    page: str
    """Where to go afterwards."""
    state: str = msgspec.field(default_factory=_random)
    nonce: str = msgspec.field(default_factory=_random)
    verifier: str = msgspec.field(default_factory=_random)
    begun_at: float = msgspec.field(default_factory=time.time)

    @property
    def challenge(self) -> str:
        return urlsafe_b64encode(sha256(self.verifier.encode()).digest()).decode().rstrip("=")

    def sealed(self, key: bytes) -> str:
        return ciphers.encrypt(key, msgspec.json.encode(self), self.state)


def opened(sealed: str, key: bytes, state: str) -> Attempt:
    """Only the state that it was begun with opens it."""
    plain = ciphers.decrypt(key, sealed, state) if sealed.isascii() and state.isascii() else None
    attempt = msgspec.json.decode(plain, type=Attempt) if plain else None
    if not attempt or time.time() > attempt.begun_at + ATTEMPT_SECONDS:
        raise Unauthenticated("This login was not begun in this browser, or took over ten minutes. Try again.")
    return attempt
