"""`kind: entity` and `kind: schedule`, from which workflows are generated."""

from typing import Literal, Self

from pydantic import Field, model_validator

from towpath.definitions.fields import (
    Concurrency,
    Deadline,
    Definition,
    Duration,
    ExpectEvery,
    Name,
    OneOrMore,
    Priority,
    RetryDelay,
    Text,
)
from towpath.definitions.load import LoadKeys
from towpath.definitions.placement import CHOICES, WorkerChoice
from towpath.definitions.triggers import Trigger, Window
from towpath.definitions.workflow import Param


class Load(LoadKeys):
    name: Name | None = Field(None, description="Unique among all loads. Default: the entity's name.")
    description: Text = Field("", description="What it is for.")
    sources: OneOrMore[Name] | None = Field(
        None, alias="from", description="The entities that it reads. Default: those that its SQL names."
    )
    schedule: Name | None = Field(None, description="Default: it runs wherever a load that it reads from runs.")
    disabled: bool = Field(False, description="Leave it out. The loads before and after it run as they would.")


class Entity(Definition):
    """A table of a warehouse. Without loads, it is one that something else fills."""

    kind: Literal["entity"]
    database: Name = Field(description="A `duckdb` or `postgres` resource.")
    schema_name: Text | None = Field(None, alias="schema", min_length=1, description="Default: that of the database.")
    table: Text | None = Field(None, min_length=1, description="Default: the entity's name.")
    loads: list[Load] = Field([], max_length=1000, description="What fills it. They run in this order.")


class Schedule(Definition):
    """Its workflow holds the loads that select it, and the unscheduled loads downstream of those."""

    kind: Literal["schedule"]
    cron: Text | None = Field(None, description="Short for one cron trigger.")
    timezone: Text | None = Field(None, description="Of `cron`. Default: UTC.")
    triggers: list[Trigger] = Field([], max_length=99, description="What starts it, besides people and the API.")
    suspend: list[Window] = Field([], max_length=100, description="When its triggers start nothing.")
    generation: Literal["load", "entity", "sequential"] = Field(
        "load", description="A step for each load, a step for each entity, or one step that runs all loads in turn."
    )
    pool: Name | None = Field(None, description="A pool that limits how many of its steps run at once.")
    worker: WorkerChoice | None = Field(None, description=f"Where its steps run: {CHOICES}.")
    params: dict[Name, Param] = Field({}, description="Values that each run is given, for the loads' SQL.")
    retries: int = Field(0, ge=0, le=1000, description="How often each step tries again after a failure.")
    retry_delay: RetryDelay = "1s"
    deadline: Deadline = None
    expect_every: ExpectEvery = None
    timeout: Duration | None = Field(None, description="How long a run may take once it has started.")
    concurrency: Concurrency = None
    priority: Priority = 0

    @model_validator(mode="after")
    def _has_a_cron_for_its_timezone(self) -> Self:
        if self.timezone is not None and self.cron is None:
            raise ValueError("`timezone` goes with `cron`. Each of `triggers` has its own")
        return self
