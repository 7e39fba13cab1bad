"""The error store: searching, correcting, replaying and discarding what steps have rejected."""

import os

import msgspec
from msgspec.structs import replace

from towpath.errors import Conflict, Invalid, NotFound
from towpath.jobs import GatherRejects
from towpath.node.error_search import (
    Found,
    Search,
    ask_worker,
    count_of,
    file_name,
    find_open,
    require_rows,
    require_unchanged,
)
from towpath.node.operation import Call, Download, moment, operation
from towpath.node.operations.rows import spooled_download
from towpath.node.operations.runs import ended
from towpath.node.replays import start_replays
from towpath.node.requests import NO_UPLOAD, claim_upload
from towpath.node.run_view import run_view
from towpath.store.rejects import Verb
from towpath.views.access import Role
from towpath.views.errors import (
    Affected,
    Correction,
    Discarding,
    OpenRejects,
    RejectFilter,
    RejectId,
    RejectPage,
    RejectSearch,
    ReplayRequest,
)
from towpath.views.runs import Run, Upload


@operation("GET /errors", Role.VIEWER)
async def list_open_errors(call: Call) -> list[OpenRejects]:
    """How many rejects wait, by workflow and step."""
    return [
        OpenRejects(workflow=workflow, step=step, kind=kind, count=count, oldest=moment(oldest), newest=moment(newest))
        for workflow, step, kind, count, oldest, newest in call.node.store.rejects.open_counts()
    ]


@operation("POST /errors/search", Role.VIEWER)
async def search_errors(call: Call, body: RejectSearch) -> RejectPage:
    """A page of rejects. Their cells need the role designer, and every resource of their run must allow the caller."""
    search = Search(call, body)
    found = await search.find(body.state, count_reasons=body.reasons)
    rejects = await search.page(found, body.offset, body.limit, values=body.values)
    seen = {each.workflow for each in rejects if each.row is not None}
    for workflow in sorted(seen | {each.set.workflow for each in found if body.text}):
        call.audit("rejects", f"workflow/{workflow}", "in the error store")
    return RejectPage(total=count_of(found), rejects=rejects, reasons=search.reasons if body.reasons else [])


@operation("GET /errors/{id}/file", Role.DESIGNER)
async def download_rejected_file(call: Call, id: RejectId) -> Download:
    """A file that was set aside, or the one that has been put in its place."""
    (found,) = await Search(call, RejectFilter(ids=[id])).find("all")
    if found.set.kind != "file":
        raise NotFound(f"{id} is a record, not a file.")
    require_rows(call, [found])
    call.audit("download", f"workflow/{found.set.workflow}", f"reject {id}")
    gone = f"The spool lacks {found.file_key}. Restore it from a backup, or discard it."
    return await spooled_download(call.node, [found.file_key], file_name(found.set), gone)


@operation("POST /errors/correct", Role.DESIGNER)
async def correct_errors(call: Call, body: Correction) -> Affected:
    """Give records new cells, or a file new content. What was rejected is kept too."""
    if bool(body.values) == bool(body.file):
        raise Invalid("Give new `values` for records, or a `file` for a file.")
    found, spool = await find_open(call, body), call.node.spool
    require_rows(call, found)
    if body.file and [each.set.kind for each in found] != ["file"]:
        raise Conflict("A file takes the place of one file that was set aside. Name that by its id.")
    if body.values and any(each.set.kind == "file" for each in found):
        raise Conflict("A file that was set aside has no cells. Put another in its place, or choose only records.")
    key = f"rejects/corrections/{os.urandom(16).hex()}"
    try:
        await (_keep_file(call, body.file, key) if body.file else _keep_values(call, found, body.values, key))
        return _act(call, found, "correct", "", key)
    except BaseException:
        spool.eventually(spool.delete, key)
        raise


async def _keep_file(call: Call, file: Upload, key: str) -> None:
    spool = call.node.spool
    if not (names := await spool.ask(spool.names, f"uploads/{file.upload}")):
        raise NotFound(NO_UPLOAD)
    await spool.ask(claim_upload, spool, file.upload, names[0], key)


async def _keep_values(call: Call, found: list[Found], values: dict[str, str | None], key: str) -> None:
    await call.node.spool.ask(call.node.spool.put, key, msgspec.json.encode(values))
    choices = (each.choice for each in found)
    await ask_worker(call.node, GatherRejects([replace(each, corrections=[(each.members, key)]) for each in choices]))


@operation("POST /errors/discard", Role.DESIGNER)
async def discard_errors(call: Call, body: Discarding) -> Affected:
    """Give rejects up for good. They can be looked at until the clean-up removes them."""
    require_rows(call, found := await find_open(call, body))
    return _act(call, found, "discard", body.comment)


def _act(call: Call, found: list[Found], action: Verb, comment: str, key: str | None = None) -> Affected:
    with call.node.store.atomic():
        require_unchanged(call.node, found)
        for each in found:
            call.node.store.rejects.record(each.set.id, action, each.members, call.actor.name, key=key)
            detail = f"{each.members.bit_count()} of set {each.set.id} from run {each.set.run_id}. {comment}"
            call.audit(action, f"workflow/{each.set.workflow}", detail.strip())
    return Affected(count=count_of(found))


@operation("POST /errors/replay", Role.OPERATOR, status=201)
async def replay_errors(call: Call, body: ReplayRequest, wait: bool = False) -> list[Run]:
    """Run rejects through the workflow as it is now. They count as replayed once their rows have committed."""
    if body.anyway:
        call.actor.require(Role.DESIGNER, "Letting records pass by a changed step")
    records = await start_replays(call, await find_open(call, body), body)
    return [run_view(call.node, await ended(call.node, each.id) if wait else each, steps=wait) for each in records]
