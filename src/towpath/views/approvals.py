from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model


class Decision(Model):
    step: str | None = Field(None, description="Needed only if several of the run's steps await a decision.")
    comment: str = Field("", max_length=2000, description="Every role can read it, so keep personal data out.")


class StepFindings(Model):
    step: str
    service: str
    attributes: dict[str, Any]


class Approval(Model):
    run: str
    step: str
    workflow: str
    version: int | None
    started_by: str
    audience: str | None = Field(description="The consumer and contract that the rows are for, as CONSUMER/CONTRACT.")
    message: str
    approvers: list[str] | None = Field(description="Null: any designer or admin.")
    rows: int | None = Field(description="How many rows wait. Null if the step takes none.")
    reports: list[StepFindings] = Field(description="What the steps that have completed reported, such as k.")
    requested_at: datetime
    status: Literal["pending", "approved", "declined", "lapsed"]
    decided_by: str | None
    decided_at: datetime | None
    comment: str
    refusal: str | None = Field(description="Why the caller cannot decide it.")
