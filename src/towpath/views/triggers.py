from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model
from towpath.views.runs import Status


class TriggerState(Model):
    workflow: str
    source: str = Field(description="The trigger's key, such as cron or change.")
    subject: str
    next_at: datetime | None
    paused: bool
    note: str | None = Field(description="Why it does not fire now.")


class BackfillRequest(Model):
    start: str = Field(description="An ISO time, included. Without an offset, it is in the schedule's time zone.")
    until: str = Field(description="Not included.")
    parallel: int = Field(1, ge=1, le=1000)
    again: bool = Field(False, description="Also run the ticks that have a completed run.")
    params: dict[str, Any] = {}
    preview: bool = Field(False, description="Only say what would run.")


class Tick(Model):
    at: str = Field(description="An ISO time in the schedule's time zone.")
    chosen: bool
    run: str | None = Field(description="The run that was started, or else the newest that it had.")
    status: Status | None


class PoolUse(Model):
    name: str
    slots: int
    taken: int
    waiting: int


class AlertDelivery(Model):
    alert: str
    channel: str
    text: str
    created_at: datetime
    attempts: int
    due_at: datetime | None
    state: Literal["pending", "sent", "given up"]
    error: str | None
