"""Running a stage, and describing the code of its steps."""

import signal
from typing import Any, Literal

from towpath.jobs.message import Confined, Message

STOP_SIGNAL = signal.SIGUSR2
"""Asks the step that keeps running in a worker process to end."""
Location = list[str | int]
Tagged = tuple[Literal["plain", "number", "date"], Any]
"""A value for SQL. JSON has no exact numbers and no dates, so those travel as text with a tag."""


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


class StepJob(Confined):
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
    has_subscribed: bool = False
    """The workflow has taken this topic's messages before, whether or not the brokers remember that."""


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


class Describe(Message, tag=True):
    code: Code
    function: str
