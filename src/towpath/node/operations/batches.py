"""The files that a workflow has collected."""

from typing import Annotated

from pydantic import Field

from towpath.node.operation import Call, moment, operation
from towpath.views.access import Role
from towpath.views.batches import Batches, CollectedFile


@operation("GET /workflows/{name}/batches", Role.VIEWER)
async def list_batches(
    call: Call, name: str, before: str | None = None, limit: Annotated[int, Field(ge=1, le=1000)] = 50
) -> Batches:
    """Whether its queue has stopped, and the files that it has moved past. `before` takes a file's run."""
    store = call.node.store.batches
    call.node.store.locks.require(call.node.store.locks.guards(f"workflow/{name}"))
    if stop := store.queue(name).stop:
        call.node.store.run_locks.require(stop.run)
    batches = store.newest(name, limit, before)
    for batch in batches:  # An encrypted resource, format or group locks the runs, and not the workflow.
        call.node.store.run_locks.require(batch.run)
    files = [
        CollectedFile(
            run=each.run,
            name=each.name,
            status="publishing" if each.unfinished or each.status == "prepared" else each.status,
            sequence=each.sequence,
            digest=each.digest,
            at=moment(each.at),
        )
        for each in batches
    ]
    return Batches(stopped=stop.reason if stop else None, stopped_by=stop.run if stop else None, files=files)
