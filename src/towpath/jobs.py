"""The messages between control and the workers. They name rows by spool key and never hold any."""

import signal
from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

STOP_SIGNAL = signal.SIGUSR2
"""Asks the step that keeps running in a worker process to end."""
Location = list[str | int]
Tagged = tuple[Literal["plain", "number", "date"], Any]
"""A value for SQL. JSON has no exact numbers and no dates, so those travel as text with a tag."""


class Message(Struct, omit_defaults=True):
    pass


class Code(Message):
    """A user's Python file, as it was when its definition was read."""

    path: str
    text: str
    digest: str
    modules: dict[str, str] = {}
    """By path, the text of the files that it may import."""
    requirements: list[str] = []
    package: str = ""
    """`NAME==VERSION`, for a service of an installed package. It has no text, and `path` is its entry point's name."""


class Sql(Message):
    location: Location
    format: str
    text: str
    tree: Any
    lookups: list[str] = []
    values: dict[str, Tagged] = {}


class Part(Message):
    """Rows in the spool. `sources` holds the name and unit of each source that their origins count in."""

    key: str
    rows: int
    sources: list[tuple[str, str]] = []
    only_row: int | None = None


class Place(Message):
    """Where a run's caller gives or takes the data of an `input` or `output` step."""

    name: str = ""
    path: str | None = None
    key: str | None = None
    table: list[Part] | None = None
    also_own_place: bool = False
    """Of an output: the step writes to its own `path` or `resource` as if nothing were given."""
    keep_table_in: str | None = None
    """Of an output whose rows another workflow takes: the folder of the spool where they go as they are."""


class State(Message):
    """What a step hands from one batch to the next."""

    value: Any = None
    files: list[str] = []
    """The names of its immutable files, in the step's folder of the spool."""


class StepJob(Message):
    id: str
    function: str
    """`MODULE:NAME` for a built-in, or a name in `code`."""
    base: str
    code: Code | None = None
    settings: dict[str, Any] = {}
    sql: list[Sql] = []
    when: Sql | None = None
    inputs: list[str] = []
    outputs: list[str] = []
    unconnected: list[str] = []
    """Ports where no row may arrive."""
    discarded: list[str] = []
    reject: bool = False
    calls: bool = False
    """It lists the runs of a sub-workflow, whose outputs then become its own."""
    paths: dict[str, str | None] = {}
    """Each path in its settings, and the folder that the path may not leave."""
    given: Place | None = None
    real_runs_only: bool = False
    skipped_because: str | None = None
    state: State | None = None
    """Of a step that keeps state: what the batch before this one left."""


class Live(Message):
    """Of a real-time stage, which takes requests or messages until it is stopped."""

    workflow: str
    address: tuple[str, int] | None = None
    """The host and port to listen on. The executor keeps that socket for the run, and lends it to the worker."""
    predecessor: str | None = None
    """The lineage of the deployment whose requests it is about to take over."""


class Placement(Message):
    """Which of a cluster's workers a stage asks for, and what it needs there."""

    worker: str
    is_default: bool = False
    """No definition has chosen, so the server may take what no worker can."""
    previous: str = ""
    """The worker that it stays on if it can."""
    is_endless: bool = False
    undoes: bool = False
    """A teardown can go nowhere else, so a drained worker takes it too."""
    waits: bool = True
    """For a worker that is absent."""
    files: dict[str, str] = {}
    """The paths that it needs on the server's machine, and a step for each."""
    embedded: dict[str, str] = {}
    """Those that are databases, whose locks hold on one machine only."""


class RunStage(Message, tag=True):
    run: str
    lineage: str
    """Shared by a run, its retries and their sub-workflows. It names their folder in the spool."""
    stage: str
    attempt: int
    steps: list[StepJob]
    key: str
    """With a step's id, its idempotency key."""
    tables: dict[str, list[Part]] = {}
    """The rows of each port in an earlier stage. One that is missing was skipped."""
    exports: list[str] = []
    dry_run: bool = False
    audience: str = ""
    pinned: bool = False
    """Its rows are released under a contract, so all that it runs must be as the offering has pinned it."""
    under_test: bool = False
    """A dry run whose rejected rows are looked at."""
    rehearse: bool = False
    """In a dry run: a later step may read what this writes, so it goes to the spool."""
    sample: int | None = None
    show: tuple[str, int] | None = None
    """For a preview or an approval: a port, and how many of its rows to put in the spool as text."""
    queue: str = ""
    """Under `collect`: the workflow's name. Its state is kept by that name, and it replaces no file."""
    live: Live | None = None
    placement: Placement | None = None
    """Without one, it runs in the node's own processes."""
    shared: list[str] = []
    """On a cluster: the folders that its worker shares with the server."""


class Staged(Message):
    step: str
    temporary: str
    """A file's hidden path, or the id of an intent for another system."""
    path: str
    remote: bool = False
    adds: bool = False
    """It leaves what is there, so several steps may write the same place."""


class Publish(Message, tag=True):
    files: list[Staged]
    repeat: bool = False
    """An earlier attempt may have got part of the way."""


class Deliver(Message, tag=True):
    """Publish one intent to another system."""

    lineage: str
    run: str
    staged: Staged
    settings: dict[str, Any]
    """The step's, resolved anew. They hold secrets, so no job is ever stored."""
    repeat: bool = False


class Discard(Message, tag=True):
    """Remove whatever a run has staged and not published, also for attempts that were killed."""

    lineage: str
    run: str
    settings: dict[str, dict[str, Any]] = {}
    """Of each step that writes to another system."""


class Ping(Message, tag=True):
    """Test the connection to the `resource` in these settings. The answer's value says what is there."""

    settings: dict[str, Any]


class Poll(Message, tag=True):
    """Look at the `resource` in these settings, which is on another system. The answer's value is a `Sight`."""

    settings: dict[str, Any]
    since: float = 0.0


class Describe(Message, tag=True):
    code: Code
    function: str


class Look(Message, tag=True):
    """At some resources' paths. The answer's value has a `Sight` for each."""

    paths: list[str]
    read: bool = False
    since: float = 0.0


class Sight(Message):
    surface: str
    """Changes whenever a file is touched. It is cheap to get."""
    found: bool = False
    content: str = ""
    """With `read`: changes only when the paths or the bytes do. Empty if there is no file."""
    touched: dict[str, float] = {}
    """With `read`: the files that changed after `since`, and when. A table's time is unknown, and so 0."""
    settles: bool = True
    """A writer may be half-way."""
    address: str = ""
    """Of a resource on another system. It may be a glob."""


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


class InboxJob(Message):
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


class Settle(InboxJob, tag=True):
    """Publish the batches' local files, in order, and then archive their sources. The value lists those now gone."""

    batches: list[Remainder]
    repeat: bool = False


class RejectChoice(Message):
    """Some of the rows in a file of rejects."""

    key: str
    members: bytes
    """Packed, as `bitsets` does."""
    corrections: list[tuple[bytes, str]] = []
    """Oldest first: which rows, and where the spool has their new cells."""


class ErrorStoreJob(Message):
    choices: list[RejectChoice]


class SiftRejects(ErrorStoreJob, tag=True):
    """The value has the members of each choice that match, and the commonest steps, columns and reasons."""

    source: str = ""
    column: str = ""
    reason: str = ""
    text: str = ""


class ShowRejects(ErrorStoreJob, tag=True):
    """Put the rows in the spool as JSON."""

    key: str


class GatherRejects(ErrorStoreJob, tag=True):
    """Make tables of each choice, in a folder for each. Without folders, try the corrections and tell their forms."""

    folders: list[str] = []


_OnErrorStore = SiftRejects | ShowRejects | GatherRejects
Job = RunStage | Publish | Deliver | Discard | Describe | Look | Ping | Poll | Survey | Take | Settle | _OnErrorStore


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


class Started(Message, tag=True):
    """A worker has taken the job."""

    worker: str = ""
    """Its name, if it is one of a cluster."""


class Waiting(Message, tag=True):
    """No worker can take the job for now. Without a reason, it waits for a free one again."""

    reason: str


class Evicted(Message, tag=True):
    """A stage that keeps running has been asked to end, since its worker is being drained."""


class Log(Message, tag=True):
    text: str
    step: str | None = None
    level: str = "info"
    printed: bool = False
    """It comes from a user's code, so it may hold cell values."""


class Progress(Message, tag=True):
    step: str
    fraction: float | None
    rows: int


class Health(Message, tag=True):
    """Of a step that keeps running."""

    healthy: bool


class StepTraffic(Message):
    rows_in: int = 0
    rows_out: int = 0
    rejected: int = 0
    errors: int = 0
    calls: int = 0
    seconds: float = 0.0


class Traffic(Message, tag=True):
    """What a real-time stage has done since it last told."""

    at: float
    seconds: float
    statuses: dict[int, int]
    """How many requests got each HTTP status."""
    median: float | None
    p99: float | None
    pending: int
    steps: dict[str, StepTraffic]


class Rejected(Message, tag=True):
    """A real-time stage has put rejected rows in the spool."""

    step: str
    key: str
    rows: int


class WantsPort(Message, tag=True):
    """The worker is ready for the descriptors of its job's `address`."""


class Born(Message, tag=True):
    pid: int


class Died(Message, tag=True):
    code: int
    """The exit status, or minus the signal's number."""


Event = Started | Waiting | Evicted | Log | Progress | Health | Traffic | Rejected


class Executor(Protocol):
    async def run(self, job: Job, on_event: Callable[[Event], None] | None = None, *, priority: int = 0) -> Outcome:
        """Do the job in a worker. Cancelling the call ends the worker and every process that it started."""

    def ask_to_stop(self, job: RunStage) -> bool:
        """Make its steps' `stopping` true. False if no worker has it."""

    def release_port(self, run: str) -> None:
        """Close the run's listening socket, unless another run of its workflow shares it."""
