from datetime import datetime

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.runs import Run


class Silence(Model):
    workflow: str
    expect_every: str
    since: datetime


class Totals(Model):
    """`completed` and `failed` count the runs created in the last day, sub-workflows' too, up to `limit`."""

    active: int
    failing: int
    late: int
    completed: int
    failed: int
    limit: int


class Overview(Model):
    """Each list holds the first 20, without steps."""

    totals: Totals
    active: list[Run] = Field(description="Those that run come before those that wait.")
    failing: list[Run] = Field(description="The latest failure of each workflow that has not completed since.")
    late: list[Run] = Field(description="Runs that are past their deadline and have not ended.")
    silent: list[Silence] = Field(description="Workflows that nothing has started for their `expect_every`.")


class GraphStep(Model):
    id: str
    stage: str = Field(description="Fused steps have the same.")
    calls: str | None = Field(description="The sub-workflow that it runs.")


class GraphEdge(Model):
    source: str
    target: str
    port: str | None = Field(description="The source's port, '' for its only one. Null if the target only waits.")


class RunGraph(Model):
    steps: list[GraphStep]
    edges: list[GraphEdge]


class RejectedRow(Model):
    step: str
    source: str | None
    position: int | None
    column: str | None
    reason: str
    row: dict[str, str | None]
