"""What a server and a Dask worker tell each other. Dask carries it, as JSON that it cannot show in a log."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from towpath.jobs import Event, Message, Outcome, RunStage
from towpath.spool import SpoolPlace

Content = TypeVar("Content")
News = list[tuple[int, Event | Outcome]]
"""Of jobs, by their numbers."""
UNHEARD_BYTES = 1 << 19
"""With more news than this on its way, a worker's steps wait before they log more."""
Jobs = list[tuple[int, int, RunStage]]
"""Each with its number and its priority."""


@dataclass(frozen=True)
class Packed(Generic[Content]):
    data: bytes = field(repr=False)

    @classmethod
    def of(cls, content: Content) -> "Packed[Content]":
        return cls(msgspec.json.encode(content))


class Invitation(Message):
    session: str
    """Names all that follows between the two."""
    topic: str
    """For the worker's news. All of a server's sessions share it, since Dask never forgets a topic."""
    version: str
    home: str
    """The server's. No step may read it, should the worker see it in a shared folder."""
    spool: SpoolPlace
    seconds: float
    """The first lease."""


class Renewal(Message):
    session: str
    until: float
    """By the worker's own clock, so that a renewal that was held up on its way is worth nothing."""
    cancelled: list[int] = []
    stopped: list[int] = []
    released: list[str] = []
    """The runs whose ports it may close."""
    heard: int = 0
    """How many more bytes of its news the server has dealt with."""


class Pulse(Message):
    """A worker's answer to either."""

    clock: float
    cores: int
    cpu: float
    memory: float
    """Both are shares of the machine's, from 0 to 1."""
    shared: list[str] = []
    is_leaving: bool = False
