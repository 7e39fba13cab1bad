"""What participants sign. Each statement names its type, so none can pass for another."""

from functools import lru_cache
from hashlib import sha256
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta

from towpath.errors import Forbidden
from towpath.jobs import Message
from towpath.store.sharing import Signed

TransferId = Annotated[str, Meta(pattern=r"\A[0-9a-z]{15}\Z")]
Extension = Annotated[str, Meta(pattern=r"\A[a-z]{1,10}(\.[a-z]{1,10})?\Z")]
Time = Annotated[float, Meta(ge=0, le=2**35)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
Position = Annotated[int, Meta(ge=0, le=1000)]
_KEY_PREFIX = "ed25519:"


class Statement(Message, tag=str.lower):
    pass


class Envelope(Statement):
    """Goes with every request."""

    to: str
    operation: str
    sha256: str
    """Of the message. Rows that follow it are covered by the receipt that it holds."""
    at: Time
    nonce: Annotated[str, Meta(min_length=16, max_length=64)]


class Terms(Message):
    document: dict[str, Any]
    keys: dict[str, str] = {}
    offerings: dict[str, dict[str, Any]] = {}

    @property
    def digest(self) -> str:
        return sha256(msgspec.json.encode(self, order="sorted")).hexdigest()


class Stance(Statement):
    verdict: Literal["proposed", "signed", "revoked"]
    terms: Terms
    """Unless they are signed, only the document."""
    at: Time


class Order(Statement):
    """Signed by whoever is to receive the result."""

    transfer: TransferId
    contract: str
    terms: str
    at: Time
    extension: Extension | None = None
    for_workflow: bool = False


class Receipt(Statement):
    transfer: TransferId
    position: Position
    got: str
    """A SHA-256. The provider's is that of the order: one of its source would tell something about that source."""
    sent: str
    extension: Extension
    bytes: Count
    rows: Count
    at: Time
    rejected: Count = 0
    pin: Count = 0
    approved: bool = False
    as_of: Time | None = None


Kind = TypeVar("Kind", bound=Statement)


def public_key(private: Ed25519PrivateKey) -> str:
    return _KEY_PREFIX + private.public_key().public_bytes_raw().hex()


def sign(statement: Statement, name: str, private: Ed25519PrivateKey) -> Signed:
    text = msgspec.json.encode(statement).decode()
    return Signed(name, text, private.sign(_signed_bytes(name, text)).hex())


def read(signed: Signed, kind: type[Kind]) -> Kind:
    """Without a look at the signature, as for what was checked before it was stored."""
    try:
        return msgspec.json.decode(signed.text, type=kind)
    except (msgspec.DecodeError, RecursionError):
        raise Forbidden(f"A statement by {signed.by[:200]} is no {kind.__name__.lower()}.") from None


def verified(signed: Signed, kind: type[Kind], key: str) -> Kind:
    try:
        _public(key).verify(bytes.fromhex(signed.signature), _signed_bytes(signed.by, signed.text))
    except (InvalidSignature, ValueError):
        raise Forbidden(f"The signature on {signed.by[:200]}'s {kind.__name__.lower()} does not hold.") from None
    return read(signed, kind)


def digest_of(signed: Signed) -> str:
    return sha256(signed.text.encode()).hexdigest()


def _signed_bytes(name: str, text: str) -> bytes:
    return f"towpath/1\n{name}\n{text}".encode()


@lru_cache(maxsize=1024)
def _public(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key.removeprefix(_KEY_PREFIX)))
