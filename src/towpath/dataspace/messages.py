"""What nodes send each other. A request's body is one of these as a line of JSON, and for a hand-over then the file."""

from typing import Annotated

from msgspec import Meta

from towpath.dataspace.statements import Count, Extension, Position, TransferId
from towpath.jobs import Message
from towpath.store.legs import State
from towpath.store.sharing import Signed

PREFIX = "/peer/v1/"
HEADER = "towpath-signature"
MAX_MESSAGE_BYTES = 2**20
Words = Annotated[str, Meta(max_length=2000)]


class Nothing(Message):
    pass


class Stances(Message):
    contract: str
    stances: list[Signed] = []


class Whereabouts(Message):
    transfer: TransferId
    position: Position


class Progress(Whereabouts):
    state: State | None = None
    """None if the hop has not got the rows."""
    error: Words | None = None
    culprit: Position | None = None
    received: Count = 0
    """How many bytes of an interrupted hand-over it has."""


class Handover(Message):
    order: Signed
    receipts: Annotated[list[Signed], Meta(min_length=1, max_length=1000)]
    natural: Extension
    offset: Count = 0


class Ending(Message):
    """The receiver's last word, to every hop."""

    order: Signed
    receipts: list[Signed] = []
    error: Words | None = None
    culprit: Position | None = None
