from datetime import datetime
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.definitions import Dependant, Listed
from towpath.views.runs import Status
from towpath.views.triggers import TriggerState


class Used(Listed):
    used_by: list[Dependant] = Field(description="The definitions that refer to it.")


class Deleted(Model):
    kind: str
    name: str
    version: int = Field(description="The last before the deletion. Rolling back to it restores the definition.")
    deleted_by: str
    deleted_at: datetime


class LastRun(Model):
    id: str
    status: Status
    created_at: datetime


class WorkflowState(Used):
    paused: bool
    has_code: bool = Field(description="It names a Python file, so only admins may change it.")
    is_deployment: bool = Field(description="It is deployed and stopped, and not run.")
    triggers: list[TriggerState]
    next_at: datetime | None
    last_run: LastRun | None = Field(description="The newest that was not skipped.")


class ResourceState(Used):
    interface: str
    path: str | None
    restricted: bool = Field(description="It has an `allow` list.")


class OfferingState(Used):
    sort: Literal["snapshot", "latest", "infrastructure"] | None = Field(description="Null while it is locked.")
    resource: str | None
    workflow: str | None
    behind: bool = Field(description="A definition has changed since it was pinned.")
    problem: str | None = Field(description="Why its pin cannot be moved.")
