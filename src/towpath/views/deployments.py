from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model

Health = Literal["starting", "healthy", "unhealthy", "restarting", "stopping", "down"]


class DeploymentRequest(Model):
    params: dict[str, Any] = {}


class DeployedStep(Model):
    id: str
    service: str
    health: Health
    restarts: int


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
