from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Model, Name


class TransferRequest(Model):
    format: str | None = Field(
        None, pattern=r"^[a-z]+(\.[a-z]+)?$", description="Such as `csv` or `jsonl.gz`. Default: the provider's."
    )
    workflow: Name | None = Field(None, description="A stored workflow that takes the result as its input.")
    params: dict[str, Any] = Field({}, description="For that workflow.")
    save_to: str | None = Field(
        None, pattern=r"^/[^\x00]+$", description="Admins only: a path on the node's machine for the result."
    )


class HopView(Model):
    name: str = Field(description="PARTICIPANT/OFFERING, or the participant that receives the result.")
    status: Literal["pending", "running", "waiting", "sending", "completed", "failed", "unknown"]
    late: bool = False
    since: datetime | None = None
    rows: int | None = None
    rejected: int = 0
    bytes: int | None = None
    run: str | None = Field(None, description="If it ran on this node.")


class Note(Model):
    at: datetime
    level: str
    text: str


class Transfer(Model):
    id: str
    contract: str
    roles: list[Literal["provider", "hop", "consumer"]] = Field(description="This node's.")
    status: Literal["running", "completed", "failed"]
    reason: str | None = Field(description="What it waits for.")
    error: str | None
    acknowledged: bool = Field(description="The provider has taken its snapshot.")
    as_of: datetime | None = Field(description="How fresh the rows are.")
    hops: list[HopView]
    notes: list[Note]
    file: str | None = Field(description="The name of a result that can be downloaded here.")
    saved_to: str | None
    run: str | None = Field(description="The consumer's own run that took the result.")
    started_by: str
    created_at: datetime
    finished_at: datetime | None
    revision: int = Field(description="Grows with each change.")


class Release(Model):
    """One time that rows have left the provider."""

    transfer: str
    contract: str
    purpose: str
    consumer: str
    via: list[str]
    pulled_by: str | None = Field(description="The token, if it went to a pull address of this node.")
    offering: str
    pin: int
    versions: dict[str, int]
    run: str | None
    approvals: list[str] = Field(description="Each as WHO at WHEN.")
    columns: list[str] | None
    rows: int
    sha256: str
    released_at: datetime
    delivered_at: datetime | None
    status: Literal["running", "completed", "failed"]
