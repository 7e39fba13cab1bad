from datetime import datetime
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model


class Work(Model):
    workflow: str
    run: str
    step: str | None = Field(description="The first step of the stage. Null if the workflow is encrypted.")
    since: datetime | None


class Worker(Model):
    name: str
    state: Literal["ready", "draining", "drained", "stopping", "unavailable"]
    problem: str | None = Field(None, description="Why it is unavailable.")
    drained_by: str | None = None
    address: str | None = None
    labels: list[str] = []
    shared: list[str] = Field([], description="The server's folders that it has too.")
    cores: int | None = None
    cpu: float | None = Field(None, description="The share of its cores that is busy, from 0 to 1.")
    memory: float | None = Field(None, description="The share of its machine's memory that is in use.")
    slots: int | None = Field(None, description="How many stages it takes at once.")
    stages: int = Field(0, description="How many it has taken.")
    running: list[Work] = []


class Cluster(Model):
    scheduler: str | None = Field(description="Null if the node has no cluster.")
    problem: str | None = Field(description="Why the server is not connected to it.")
    default_worker: str = Field(description="Where a step goes if no definition says.")
    workers: list[Worker] = Field(description="The first is `local`, the node's own processes.")
