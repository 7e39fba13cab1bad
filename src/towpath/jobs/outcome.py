"""How a job has ended."""

from typing import Any, Literal

from towpath.jobs.message import Message
from towpath.jobs.places import Staged
from towpath.jobs.stages import Part, Place, State


class StepReport(Message):
    status: Literal["completed", "failed", "skipped", "cancelled"]
    rows_in: int | None = None
    rows_out: int | None = None
    rejected: int = 0
    filtered: int = 0
    ports: dict[str, int] = {}
    seconds: float = 0.0
    attributes: dict[str, Any] = {}
    rejects: list[str] = []
    """The spool keys of the rejected rows."""
    reason: str | None = None
    kept: dict[str, str] = {}
    """By name, the spool keys of results that hold cell values, such as a chart."""


class Call(Message):
    """One run of a sub-workflow."""

    item: Any = None
    file: str | None = None
    row: int | None = None


class Outcome(Message, tag=True):
    error: str | None = None
    retryable: bool = False
    killed: bool = False
    """The worker was ended from outside, so the job itself may be sound."""
    lost: bool = False
    """Its machine has left the cluster."""
    worker: str = ""
    """Of a stage that ran on a cluster."""
    steps: dict[str, StepReport] = {}
    tables: dict[str, list[Part]] = {}
    staged: list[Staged] = []
    files: dict[str, Place] = {}
    """By `output` step, what it left in the spool."""
    sources: dict[str, str] = {}
    """The surface of each path or glob that it read."""
    remote_sources: dict[str, tuple[str, str]] = {}
    """By step and address, the address and the surface of what it read on another system."""
    secrets: str = ""
    """A keyed digest of the secrets that it used."""
    states: dict[str, State] = {}
    """By step, the state that it has saved."""
    published: list[str] = []
    reused: bool = False
    """It was taken over from the run that this one retries."""
    key: str | None = None
    """Where the calls of a `workflow` step or the rows of a preview are. Both may hold cell values."""
    value: Any = None
