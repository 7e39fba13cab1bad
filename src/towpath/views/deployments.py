from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model

Health = Literal["starting", "healthy", "unhealthy", "restarting", "stopping", "down"]


class DeploymentRequest(Model):
    params: dict[str, Any] = {}
    restart: bool = Field(False, description="Even if it is up to date, as after a change to a table or a certificate.")


class DeployedStep(Model):
    id: str
    service: str
    health: Health
    restarts: int


class StepTraffic(Model):
    id: str
    service: str
    rows_in: int
    rows_out: int
    rejected: int
    errors: int = Field(description="Requests that failed here.")
    per_second: float = Field(description="Rows in, over the last five seconds.")
    latency: float | None = Field(description="Seconds for a micro-batch, on average over the last five seconds.")


class Moment(Model):
    at: datetime
    per_second: float
    errors_per_second: float
    median: float | None = Field(description="Seconds from a request's arrival to its answer.")
    p99: float | None


class Traffic(Model):
    """Totals count from the deployment's start, or else the server's."""

    address: str = Field(description="Where it listens, or the topic that it takes.")
    requests: int
    errors: int
    statuses: dict[int, int] = Field(description="How many requests got each HTTP status.")
    pending: int
    steps: list[StepTraffic]
    history: list[Moment] = Field(description="About one a second for two minutes, the latest last.")


class Deployment(Model):
    workflow: str
    run: str = Field(description="The run that lasts as long as it does, and has its logs.")
    version: int | None
    outdated: bool = Field(description="The workflow, or something that it uses, has changed since.")
    health: Health = Field(description="The worst of its steps'. `down` if it has ended, or no server runs it.")
    error: str | None
    warning: str | None = None
    steps: list[DeployedStep] = Field(description="Those that keep running.")
    params: dict[str, Any]
    deployed_by: str
    since: datetime
    traffic: Traffic | None = Field(None, description="Of a real-time workflow.")
