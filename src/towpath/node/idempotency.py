"""Idempotency keys. One lasts as long as the record of the run that it started."""

from hashlib import sha256

from pydantic import BaseModel

from towpath.errors import Conflict
from towpath.node.operation import Call
from towpath.store.runs import RunRecord

_SHARED = "shared:"
"""Starts a key that is the same for all callers, and so outlasts a change of token."""


def unique_key(call: Call, subject: str, idempotency_key: str | None) -> str | None:
    """Each caller has keys of their own, so that two who count from 1 do not swallow each other's runs."""
    if not idempotency_key:
        return None
    owner = "" if idempotency_key.startswith(_SHARED) else call.actor.name
    return f"{subject}/{owner}/{sha256(idempotency_key.encode()).hexdigest()}"


def started_before(call: Call, key: str | None, digest: str | None) -> RunRecord | None:
    record = call.node.store.runs.with_unique_key(key) if key else None
    if record and record.request.digest != digest:
        raise Conflict(f"This idempotency key started run {record.id}, with other parameters.")
    return record


def request_digest(asked: BaseModel) -> str:
    return sha256(asked.model_dump_json(exclude={"inputs", "secrets"}).encode()).hexdigest()[:16]
