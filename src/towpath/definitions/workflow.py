"""`kind: workflow`."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from towpath.definitions.fields import (
    Concurrency,
    Deadline,
    Definition,
    Duration,
    ExpectEvery,
    Model,
    Name,
    OneOrMore,
    Priority,
    RetryDelay,
    Text,
)
from towpath.definitions.placement import CHOICES, WorkerChoice
from towpath.definitions.triggers import Trigger, Window

MAX_STEPS = 20_000


class Param(Model):
    type: Literal["string", "number", "integer", "boolean", "date", "choice", "file", "list", "object"] = "string"
    description: Text = Field("", description="Shown when the value is asked for.")
    default: Any = Field(None, description="Left out: every run must give a value. `null` makes it optional.")
    choices: list[Text] = Field([], description="The values that a `choice` may have.")
    json_schema: dict[str, Any] | None = Field(
        None, alias="schema", description="A JSON Schema for a `list` or an `object`."
    )

    @property
    def required(self) -> bool:
        return "default" not in self.model_fields_set

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type == "choice") != bool(self.choices):
            raise ValueError("`type: choice` and `choices` go together")
        if self.json_schema is not None and self.type not in ("list", "object"):
            raise ValueError("`schema` needs `type: object` or `type: list`")
        return self


class Step(Model):
    uses: Text = Field(description="A service's name, or `FILE.py:FUNCTION`.")
    id: Name | None = Field(None, description="Default: the service's name, numbered when repeated.")
    description: Text = Field("", description="What it is for.")
    settings: dict[str, Any] = Field({}, alias="with", description="The service's settings.")
    sources: OneOrMore[Text] | None = Field(
        None, alias="from", description="Whose rows it takes, as `ID` or `ID.port`. Default: the step above."
    )
    after: OneOrMore[Text] | None = Field(None, description="Steps to wait for. `[]` starts it at once.")
    inputs: OneOrMore[Text | dict[str, Text]] | None = Field(None, description="The resources that a command reads.")
    outputs: OneOrMore[Text | dict[str, Text]] | None = Field(None, description="The resources that a command writes.")
    when: Text | None = Field(None, description="A SQL condition, or `failure`, or `always`.")
    retries: int = Field(0, ge=0, le=1000, description="How often to try again after a failure.")
    retry_delay: RetryDelay = "1s"
    timeout: Duration | None = Field(None, description="How long each attempt may take.")
    warn_after: Duration | None = Field(None, description="When it counts as slow. Default: thrice its usual time.")
    on_error: Literal["fail", "reject"] = Field("fail", description="What a row that it cannot handle does.")
    pool: Name | None = Field(None, description="A pool that it takes a slot of while it runs.")
    worker: WorkerChoice | None = Field(None, description=f"Where it runs: {CHOICES}.")

    @field_validator("settings", mode="before")
    @classmethod
    def _empty_with(cls, value: Any) -> Any:
        return {} if value is None else value


class Workflow(Definition):
    kind: Literal["workflow"]
    generated_from: Text | None = Field(None, description="Set by Towpath: `KIND/NAME` of what to edit instead.")
    mode: Literal["batch", "realtime", "task"] = Field(
        "batch", description="`realtime` is deployed, and handles requests or messages. A `task` has no data flow."
    )
    params: dict[Name, Param] = Field({}, description="Values that each run is given.")
    steps: list[Step] = Field(min_length=1, max_length=MAX_STEPS)
    triggers: list[Trigger] = Field([], max_length=100, description="What starts it, besides people and the API.")
    suspend: list[Window] = Field([], max_length=100, description="When its triggers start nothing.")
    deadline: Deadline = None
    expect_every: ExpectEvery = None
    timeout: Duration | None = Field(None, description="How long a run may take once it has started.")
    concurrency: Concurrency = None
    priority: Priority = 0
    pool: Name | None = Field(None, description="The pool of every step that names none.")
    worker: WorkerChoice | None = Field(None, description=f"Where every step runs that names no worker: {CHOICES}.")
