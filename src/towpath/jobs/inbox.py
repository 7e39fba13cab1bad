"""Collecting files."""

from typing import Any

from towpath.jobs.message import Confined, Message
from towpath.jobs.places import Staged
from towpath.jobs.stages import State


class Arrival(Message):
    """A file in the place that `collect` takes from."""

    name: str
    path: str
    size: int
    modified: float
    surface: str
    quiet: float = 0.0
    """For how many seconds nobody has written to it, as far as one look can tell. Below 0, a writer has it open."""
    number: tuple[str, str] | None = None
    """With `numbered`: its series and its digits."""
    digest: str = ""
    key: str | None = None
    """Where the spool has a copy."""
    before: tuple[int, str] | None = None
    """The size and digest that it had when it was last collected."""
    has_grown: bool = False


class Rules(Message):
    """The settings of `collect` that the engine acts on."""

    address: str
    settle: float
    parallel: int
    sets_aside: bool
    duplicates_within: float
    stops_at_gap: bool
    first_sequence: int
    digits: int


class Listing(Message):
    rules: Rules
    files: list[Arrival]


class InboxJob(Confined):
    settings: dict[str, Any]
    """Of the `collect` step."""
    paths: dict[str, str | None]
    lineage: str


class Survey(InboxJob, tag=True):
    """List the files, the first to go first. The answer's value is a `Listing`."""


class Take(InboxJob, tag=True):
    """Hash these files, and copy remote ones to the spool. The value has them, up to the first that has changed."""

    files: list[Arrival]
    keep_in: str | None = None
    """A folder of the spool for a lasting copy."""


class Remainder(Message):
    """What is left to do for a batch that has committed."""

    run: str
    lineage: str
    address: str
    staged: list[Staged] = []
    source: Arrival | None = None
    is_bad: bool = False
    awaits: Staged | None = None
    """The batch has not committed yet: it does if this write to a table goes through."""
    delivered: list[Staged] = []
    tried: list[str] = []
    """The `temporary` of each output that may have been published. Any other that is missing is lost."""
    states: dict[str, State] = {}
    """What the batch started from, so that a lost output can be made again."""


class Settle(InboxJob, tag=True):
    """Publish the batches' local files, in order, and then archive their sources. The value lists those now gone."""

    batches: list[Remainder]
    repeat: bool = False
