from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from towpath.definitions.fields import Model
from towpath.views.definitions import Source

Status = Literal["queued", "running", "waiting", "completed", "failed", "cancelled", "skipped"]
ACTIVE = ("queued", "running", "waiting")
Secrets = Annotated[
    dict[str, str],
    Field(description="Admins only: TOWPATH_SECRET_… and TOWPATH_REF… variables for this run. No secret is stored."),
]
ScheduledAt = Annotated[
    AwareDatetime,
    Field(ge=datetime(1971, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC), description="With an offset."),
]
Zone = Annotated[str, Field(description="Of `${run.scheduled_at}` and `${run.date}`.")]


class Upload(Model):
    upload: str = Field(pattern=r"^[0-9a-f]{32}$")


class FilePlace(Model):
    path: str = Field(min_length=1, pattern=r"^[^\x00]*$", description="Admins only: a path on the node's machine.")
    name: str | None = Field(None, description="A name whose extension tells the format, if the path's does not.")


class Kept(Model):
    name: str = Field(pattern=r"^[^\x00/]{1,200}$", description="The node keeps it for download under this name.")


class RunRequest(Model):
    params: dict[str, Any] = Field({}, description='A `file` parameter takes `{"upload": ID}`.')
    inputs: dict[str, Upload | FilePlace] = Field({}, description="By step id. '' stands for the only `input`.")
    outputs: dict[str, Kept | FilePlace] = Field({}, description="By step id. '' stands for the only `output`.")
    dry_run: bool = False
    priority: int | None = Field(None, ge=-1000, le=1000)
    secrets: Secrets = {}
    scheduled_at: ScheduledAt | None = None
    timezone: Zone = "UTC"


class TickRequest(Model):
    scheduled_at: ScheduledAt
    timezone: Zone = "UTC"
    params: dict[str, Any] = {}


class Target(Model):
    """A workflow among definitions that are not installed, or else a stored one."""

    sources: list[Source] = []
    workflow: str | None = None


class DraftRunRequest(RunRequest, Target):
    pass


class RetryRequest(Model):
    sources: list[Source] = Field([], description="For a run that installed nothing: its definitions as they are now.")
    outputs: dict[str, Kept | FilePlace] = Field({}, description="In place of those that the run had.")
    secrets: Secrets = {}


class PreviewRequest(Target):
    step: str | None = Field(None, description="`ID` or `ID.port`. Default: the last step with rows.")
    params: dict[str, Any] = {}
    inputs: dict[str, Upload | FilePlace] = {}
    secrets: Secrets = {}
    rows: int = Field(20, ge=0, le=10_000)
    sample: int = Field(10_000, ge=0, le=2**31, description="How many rows to read from each source; 0 for all.")


class PreviewColumn(Model):
    name: str
    type: str


class Preview(Model):
    step: str
    columns: list[PreviewColumn]
    rows: list[list[str | None]]
    total: int
    sampled: bool = Field(description="A source has more rows than were read.")


class StepRun(Model):
    id: str
    service: str
    status: Status
    reason: str | None = Field(None, description="Why it waits, or was skipped.")
    error: str | None = None
    warning: str | None = None
    rows_in: int | None = None
    rows_out: int | None = None
    rejected: int = 0
    filtered: int = 0
    ports: dict[str, int] = {}
    seconds: float | None = Field(None, description="Its own working time. Fused steps overlap.")
    attempts: int = 0
    worker: str = Field("local", description="Where its last attempt ran.")
    started_at: datetime | None = None
    finished_at: datetime | None = None
    progress: float | None = None
    reused: bool = Field(False, description="It completed in the run that this one retries.")
    attributes: dict[str, Any] = {}


class RunBatch(Model):
    name: str
    size: int
    digest: str
    sequence: int | None = Field(description="Null until it has committed.")


class Run(Model):
    id: str
    workflow: str
    version: int | None = Field(description="Null if the workflow was not installed.")
    status: Status
    reason: str | None = Field(description="Why it waits, or was skipped.")
    error: str | None
    trigger: str
    started_by: str
    params: dict[str, Any]
    refs: dict[str, str] = Field({}, description="The external references, as they were when it started.")
    dry_run: bool
    priority: int
    created_at: datetime
    scheduled_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float | None
    parent: str | None
    retry_of: str | None
    batch: RunBatch | None = Field(None, description="Under `collect`: the file of this run.")
    files: list[str] = Field(description="The definition files of a run that installed nothing.")
    uses: dict[str, int | None] = Field({}, description="The version of each `kind/name` that it pinned.")
    steps: list[StepRun] = []
    outputs: dict[str, str] = Field({}, description="By step id, the name of each result that can be downloaded.")
    published: list[str] = Field([], description="The files that it has replaced.")
    late: bool = Field(False, description="It has missed its workflow's `deadline`.")
    slowest_path: list[str] = Field([], description="The steps that decided how long it took.")
    locked: list[str] = Field([], description="Each `kind/name` whose password it takes to see its details.")


class LogLine(Model):
    line: int
    at: datetime
    step: str | None
    level: str
    text: str
    printed: bool = Field(description="It comes from a user's code.")


class Update(Model):
    run: Run
    logs: list[LogLine]
