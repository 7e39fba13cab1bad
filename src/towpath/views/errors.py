from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.definitions import Source
from towpath.views.runs import Upload

State = Literal["open", "replaying", "replayed", "discarded"]
RejectId = Annotated[str, Field(pattern=r"^[0-9]{1,15}-[0-9]{1,12}$")]
_Text = Annotated[str, Field(max_length=1000)]


class RejectFilter(Model):
    """All that is given must hold. Text matches whatever its case."""

    ids: list[RejectId] | None = Field(None, min_length=1, max_length=10_000)
    workflow: str | None = None
    run: str | None = Field(None, description="Its own, and those of the files that it collected.")
    step: str | None = None
    kind: Literal["record", "file"] | None = None
    source: _Text = Field("", description="Part of the name of the file that it came from.")
    column: _Text = ""
    reason: _Text = Field("", description="Part of the reason.")
    text: _Text = Field("", description="Part of any cell. It searches only rows that the caller may see.")


class RejectSearch(RejectFilter):
    state: State | Literal["all"] = "open"
    offset: int = Field(0, ge=0, le=10**12)
    limit: int = Field(50, ge=0, le=1000)
    values: bool = Field(False, description="Give the cells too, where the caller may see them. This is audited.")
    reasons: bool = Field(False, description="Count the commonest reasons too, which reads every match.")


class RejectEvent(Model):
    action: Literal["correct", "replay", "discard"]
    by: str
    at: datetime
    run: str | None


class Reject(Model):
    id: str
    kind: Literal["record", "file"]
    state: State
    workflow: str
    step: str
    run: str
    rejected_at: datetime
    source: str | None
    position: int | None
    column: str | None
    reason: str
    row: dict[str, str | None] | None = Field(description="With its corrections. Null unless asked for and allowed.")
    original: dict[str, str | None] | None = Field(description="As it was rejected, if it has been corrected.")
    history: list[RejectEvent]


class ReasonCount(Model):
    step: str
    column: str | None
    reason: str
    count: int


class RejectPage(Model):
    total: int
    rejects: list[Reject] = Field(description="The latest run's first, and within a run in the order of rejection.")
    reasons: list[ReasonCount]


class OpenRejects(Model):
    workflow: str
    step: str
    kind: Literal["record", "file"]
    count: int
    oldest: datetime
    newest: datetime


class RejectAction(Model):
    which: RejectFilter = Field(description="It must name `ids`, a `workflow` or a `run`. Only open rejects match.")
    expect: int | None = Field(None, description="Refuse unless exactly this many match.")


class Correction(RejectAction):
    values: dict[str, str | None] = Field({}, description="New cells. A record that could not be read has only `text`.")
    file: Upload | None = Field(None, description="For a file that was set aside: what to replay in its place.")


class Discarding(RejectAction):
    comment: str = Field("", max_length=2000, description="For the audit trail, so keep personal data out.")


class ReplayRequest(RejectAction):
    anyway: bool = Field(False, description="Also if the steps before theirs have changed. They do not pass those.")
    sources: list[Source] = Field([], description="For a workflow that is not installed: its files as they are now.")
    secrets: dict[str, str] = {}


class Affected(Model):
    count: int


class Task(Model):
    name: str
    description: str
    shipped: bool = Field(description="It came with Towpath.")
    schedule: list[str] = Field(description="Its cron expressions.")
    paused: bool
    last_run: str | None
    last_status: str | None
    last_at: datetime | None
