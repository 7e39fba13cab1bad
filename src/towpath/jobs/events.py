"""What a worker tells while it has a job."""

from towpath.jobs.message import Message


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
