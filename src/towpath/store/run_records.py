"""What the store holds of a run and of its stages."""

from typing import Any

from towpath.jobs import Arrival, Message, Outcome, Place
from towpath.views.runs import Status

FILE = "file"
"""The trigger of the run that a collection starts for one file."""


class Batch(Message):
    """The file of one run under `collect`."""

    file: Arrival
    sequence: int
    digits: int = 0


class Replay(Message):
    id: str
    """Of the error store's claim on what is replayed."""
    name: str
    """Under `collect`: the name of the one batch that the run takes, in place of the files that wait."""
    key: str | None = None
    """Its file in the spool. Without one, `collect` gives no rows."""
    digest: str = ""


class Request(Message):
    """All that a run was asked to do, besides its plan."""

    lineage: str
    key: str
    """What its steps' idempotency keys start with."""
    params: dict[str, Any] = {}
    inputs: dict[str, Place] = {}
    outputs: dict[str, Place] = {}
    dry_run: bool = False
    by_admin: bool = False
    priority: int = 0
    worker: str | None = None
    """Where its caller has placed it."""
    retry_of: str | None = None
    files: list[str] = []
    """The definition files of a run that installed nothing."""
    sample: int | None = None
    show: tuple[str, int] | None = None
    digest: str | None = None
    """Tells the same request from another: one with an idempotency key, or a call of a sub-workflow."""
    private: bool = False
    """Its parameters come from cells, and are not stored."""
    causes: list[str] = []
    """The workflows whose runs triggered one another to get here."""
    by_system_event: bool = False
    lane: tuple[str, int] | None = None
    """A name and a size: runs in one lane start in order, that many at a time."""
    not_before: float | None = None
    timezone: str = "UTC"
    resources: list[str] = []
    """Those whose rows may be in the run, also by way of the run that triggered it."""
    lent_secrets: list[str] = []
    """Their values came with the request, and are kept in memory only."""
    set_off_by: list[str] = []
    """Who started the runs that triggered it. They cannot approve it either."""
    audience: str = ""
    """CONSUMER/CONTRACT, if its rows are released under one."""
    linkable: bool = False
    """Its pseudonyms are the same for every audience."""
    source_run: str | None = None
    """The run whose stored result it releases."""
    refs: dict[str, str] = {}
    """The external references, as they were when it started."""
    batch: Batch | None = None
    replay: Replay | None = None
    replay_of: str | None = None
    """The run whose rejects it takes, and whose parameters."""


class RunRecord(Message):
    id: str
    workflow: str
    plan_id: str
    request: Request
    owner: str
    created_at: float
    version: int | None = None
    trigger: str = "manual"
    started_by: str = ""
    scheduled_at: float | None = None
    parent: str | None = None
    unique_key: str | None = None
    status: Status = "queued"
    epoch: int = 1
    reason: str | None = None
    error: str | None = None
    cancelled_by: str | None = None
    started_at: float | None = None
    finished_at: float | None = None


class StageRecord(Message):
    id: str
    status: Status = "queued"
    attempt: int = 0
    failures: int = 0
    reason: str | None = None
    outcome: Outcome | None = None
    started_at: float | None = None
    finished_at: float | None = None
    warning: str | None = None
    interruptions: int = 0
    """How often its owner went away while it was running."""
    workers: str = ""
    """In a deployment: those that it has started on, one on each line."""
