"""What starts a workflow, and when nothing should."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from towpath.definitions.fields import Duration, Model, Name, OneOrMore, Text
from towpath.sensors import sensors

SOURCES = ("cron", "at", "change", "after", "webhook", "event", *sensors())
SYSTEM_EVENTS = (
    "run.completed",
    "run.failed",
    "run.cancelled",
    "run.late",
    "run.unhealthy",
    "run.approval",
    "workflow.silent",
    "batch.duplicate",
    "batch.gap",
    "batch.set_aside",
)
EVENT_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}$"

Overlap = Literal["allow", "queue", "skip", "replace"]
_ONLY_FOR = {
    "timezone": ("cron", "at"),
    "missed": ("cron", "at"),
    "settle": ("change",),
    "of": ("event",),
    "loop": ("change", "after", "event"),
}

if TYPE_CHECKING:

    class _Sensed(Model): ...
else:
    _KEYS = {
        name: (
            Annotated[Text, Field(pattern=sensor.pattern)] | None,
            Field(None, description=sensor.description, json_schema_extra={"x-sensor": True}),
        )
        for name, sensor in sensors().items()
    }
    _Sensed = create_model("Sensed", __base__=Model, **_KEYS)


class Trigger(_Sensed):
    cron: Text | None = Field(None, description="Minute, hour, day, month and weekday. A sixth field first is seconds.")
    at: Text | None = Field(None, description="Once, at an ISO time.")
    change: Name | None = Field(None, description="When this resource's content has changed.")
    after: Name | None = Field(None, description="When this workflow has completed. Its output is this one's input.")
    webhook: Name | None = Field(None, description="On POST /api/v1/hooks/NAME. The body is the input.")
    event: Annotated[Text, Field(pattern=EVENT_NAME)] | None = Field(None, description="On a named event.")
    timezone: Text = Field("UTC", description="Of `cron` and `at`.")
    missed: Literal["latest", "none", "all"] = Field("latest", description="Which ticks run after downtime.")
    settle: Duration = Field("2s", description="How long a changed resource must stay as it is.")
    of: OneOrMore[Name] = Field([], description="For an event of the system: only about these workflows.")
    overlap: Overlap | None = Field(
        None, description="While an earlier run is active. Default: `allow` for webhooks and events, else `queue`."
    )
    loop: Duration | None = Field(None, description="Lets the workflow's own runs fire this, at most this often.")
    params: dict[str, Any] = Field({}, description="Parameters for its runs.")

    @property
    def source(self) -> str:
        return next(name for name in SOURCES if getattr(self, name) is not None)

    @property
    def subject(self) -> str:
        return str(getattr(self, self.source))

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(getattr(self, name) is not None for name in SOURCES) != 1:
            raise ValueError(f"A trigger has exactly one of {', '.join(SOURCES)}")
        for key in self.model_fields_set & _ONLY_FOR.keys():
            if self.source not in _ONLY_FOR[key]:
                raise ValueError(f"`{key}` goes with {' or '.join(_ONLY_FOR[key])}, not with {self.source}")
        return self


class Window(Model):
    start: Text | None = Field(None, alias="from", description="An ISO time.")
    until: Text | None = Field(None, description="An ISO time.")
    cron: Text | None = Field(None, description="When a recurring window opens.")
    length: Duration | None = Field(None, alias="for", description="How long it stays open.")
    timezone: Text = "UTC"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        once, recurring = self.until and not (self.cron or self.length), self.cron and self.length
        if not (once or (recurring and not (self.start or self.until))):
            raise ValueError("A window has `until` and perhaps `from`, or else `cron` and `for`")
        return self
