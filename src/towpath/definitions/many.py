"""`kind: group` and `kind: instances`. Each stands for workflows that are generated from it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from towpath.definitions.fields import Deadline, Definition, Duration, Model, Name, OneOrMore
from towpath.definitions.placement import CHOICES, WorkerChoice
from towpath.definitions.triggers import Trigger, Window

MAX_ROWS = 2000


class Member(Model):
    name: Name = Field(description="A workflow, a group or an instance table.")
    after: OneOrMore[Name] = Field([], description="Its prerequisites: the members that must complete first.")
    params: dict[str, Any] = Field({}, description="Its parameters.")
    retries: int = Field(0, ge=0, le=1000, description="How often to run it again after a failure.")


def _by_name(value: Any) -> Any:
    return value if isinstance(value, dict) else {"name": value}


class Common(Definition):
    limit: int | None = Field(None, ge=1, le=10**6, description="How many members of one run go at once.")
    on_failure: Literal["continue", "stop", "cancel"] = Field(
        "continue",
        description="When a member fails: `continue` with those that do not need it, `stop` starting any, or also"
        " `cancel` those under way.",
    )
    suspend: list[Window] = Field([], max_length=100, description="When no trigger starts it or any of its members.")
    pool: Name | None = Field(None, description="In its runs, the pool of every step that names none.")
    worker: WorkerChoice | None = Field(None, description=f"In its runs, where members go that name none: {CHOICES}.")


class Group(Common):
    kind: Literal["group"]
    members: list[Annotated[Member, BeforeValidator(_by_name)]] = Field(min_length=1, max_length=MAX_ROWS)
    triggers: list[Trigger] = Field([], max_length=100, description="What starts it, besides people and the API.")
    priority: int = Field(0, ge=-1000, le=1000, description="Higher goes first wherever its members queue.")
    timeout: Duration | None = Field(None, description="How long a run of all members may take.")
    deadline: Deadline = None


class Row(Model):
    name: Name = Field(description="The instance is the workflow TABLE-NAME, and keeps its state under that name.")
    enabled: bool = Field(True, description="Disabled, it has no triggers, and runs of the table leave it out.")
    params: dict[str, Any] = Field({}, description="Left out: the workflow's defaults.")
    resources: dict[Name, Name] = Field({}, description="For a resource that the workflow names, one in its place.")


class Instances(Common):
    kind: Literal["instances"]
    workflow: Name = Field(description="The workflow that each row is an instance of.")
    triggers: list[dict[str, Any]] | None = Field(
        None, max_length=100, description="Of each instance. They may look up `params`. Default: the workflow's."
    )
    rows: list[Row] = Field([], max_length=MAX_ROWS)

    def instance(self, row: Row) -> str:
        return f"{self.name}-{row.name}"
