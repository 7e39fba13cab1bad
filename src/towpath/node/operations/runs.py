"""Starting, following and stopping runs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from towpath.engine.outputs import keep_unclaimed_outputs
from towpath.errors import Conflict, Invalid, NotFound, Unavailable, suggest
from towpath.node.drafts import plan_target
from towpath.node.idempotency import request_digest, started_before, unique_key
from towpath.node.node import Node
from towpath.node.operation import Call, operation
from towpath.node.requests import output_places, provide_variables, record_with_uploads
from towpath.node.run_view import run_view
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.store.runs import ACTIVE, RunRecord, id_at, new_run_id
from towpath.views.access import Role
from towpath.views.definitions import Interface, ParamInfo
from towpath.views.runs import DraftRunRequest, LogLine, RetryRequest, Run, RunRequest, Status, Target, Update

Line = Annotated[int, Field(ge=0, le=2**62)]

_OTHER_OWNER_SECONDS = 0.25
_UPDATE_SECONDS = 0.05
_LOG_PAGE = 5000


@operation("POST /workflows/{name}/runs", Role.OPERATOR, status=201)
async def start_run(
    call: Call, name: str, body: RunRequest | None = None, wait: bool = False, idempotency_key: str | None = None
) -> Run:
    """Run a stored workflow. The same idempotency key gives the same run again, and starts no other."""
    node, body = call.node, body or RunRequest()
    key = unique_key(call, f"request/{name}", idempotency_key)
    digest = key and request_digest(body)
    if not (record := started_before(call, key, digest)):
        refuse_deployment(node.store.runs.plan(plan_id := node.library.plan_id(name)), body)
        record = await record_with_uploads(call, plan_id, body)
        record.unique_key, record.request.digest = key, digest
        if earlier := started_before(call, key, digest):  # While the spool was asked.
            record = earlier
        else:
            start(call, record)
    return await answer(node, record, wait)


@operation("POST /runs", Role.DESIGNER, status=201)
async def run_draft(call: Call, body: DraftRunRequest, wait: bool = False) -> Run:
    """Run a workflow from definitions that are not installed."""
    plan = await plan_target(call, body)
    if plan.version:
        refuse_deployment(plan, body)
    record = await record_with_uploads(call, call.node.store.runs.add_plan(plan), body)
    record.request.files = [f"{s.base}/{s.file.rpartition('/')[2]}" if s.base else s.file for s in body.sources]
    start(call, record)
    return await answer(call.node, record, wait)


def refuse_deployment(plan: Plan, asked: RunRequest) -> None:
    if plan.is_deployment and not asked.dry_run:
        raise Conflict(f"'{plan.workflow}' keeps running, so it is deployed: towpath deploy {plan.workflow}")


def start(call: Call, record: RunRecord) -> None:
    call.node.require_open()
    call.node.engine.start(record)
    call.audit("run", f"workflow/{record.workflow}", record.id)


async def answer(node: Node, record: RunRecord, wait: bool) -> Run:
    if wait:
        if (run := node.engine.active.get(record.id)) and run.task:
            await asyncio.wait([run.task])
            if run.is_recorded:
                return run_view(node, run.record, ended=run)
        return run_view(node, await ended(node, record.id))
    # Two turns of the loop let a new run begin its first stage, which then shares the run's commit.
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    return run_view(node, _stored(node, record.id))


def _stored(node: Node, run_id: str) -> RunRecord:
    try:
        return node.store.runs.get(run_id)
    except NotFound:
        raise Unavailable("The store failed before the run was recorded. Ask again.") from None


async def ended(node: Node, run_id: str) -> RunRecord:
    while not node.closing:
        if (run := node.engine.active.get(run_id)) and run.task:
            await asyncio.wait([run.task])
        if node.broken:
            raise node.broken
        if (record := _stored(node, run_id)).status not in ACTIVE:
            return record
        if run_id not in node.engine.active:
            await asyncio.sleep(_OTHER_OWNER_SECONDS)
            await node.end_orphans()
    return node.store.runs.get(run_id)


def find_run(call: Call, run_id: str) -> RunRecord:
    if run_id != "last":
        return call.node.store.runs.get(run_id)
    if not (newest := call.node.store.runs.newest(1)):
        raise NotFound("There are no runs yet.")
    return newest[0]


@operation("POST /interfaces", Role.VIEWER)
async def describe_workflow(call: Call, body: Target) -> Interface:
    """What a workflow takes and gives."""
    plan = await plan_target(call, body)
    params = {
        name: ParamInfo(
            type=p.type,
            required=p.required,
            default=p.default,
            description=p.description,
            choices=p.schema.get("enum", []),
        )
        for name, p in plan.params.items()
    }
    return Interface(workflow=plan.workflow, params=params, inputs=plan.inputs, outputs=plan.outputs)


@operation("GET /runs", Role.VIEWER)
async def list_runs(
    call: Call,
    workflow: str | None = None,
    status: Status | None = None,
    trigger: str | None = None,
    parent: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: str | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
    steps: bool = True,
) -> list[Run]:
    """Runs, newest first. For the next page, pass the last one's id as `before`."""
    bounds = [bound for bound in (before, until and id_at(_utc(until))) if bound]
    records = call.node.store.runs.newest(
        limit,
        workflow=workflow,
        status=status,
        trigger=trigger,
        parent=parent,
        before=min(bounds, default=None),
        after=id_at(_utc(since)) if since else None,
    )
    return [run_view(call.node, record, steps=steps) for record in records]


def _utc(when: datetime) -> float:
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


@operation("GET /runs/{id}", Role.VIEWER)
async def get_run(call: Call, id: str, wait: bool = False) -> Run:
    """One run; `last` is the newest. With `wait`, the answer comes when it has ended."""
    return await answer(call.node, find_run(call, id), wait)


@operation("GET /runs/{id}/logs", Role.VIEWER)
async def read_logs(
    call: Call,
    id: str,
    step: str | None = None,
    search: str | None = None,
    after: Line = 0,
    limit: Annotated[int, Field(ge=1, le=_LOG_PAGE)] = _LOG_PAGE,
) -> list[LogLine]:
    """Log lines after line `after`. What users' code printed needs the role designer."""
    run = find_run(call, id)
    if step is not None and step not in (steps := call.node.store.runs.plan(run.plan_id).steps):
        raise NotFound(f"The run has no step '{step}'.{suggest(step, steps, noun='steps')}")
    lines = call.node.store.logs.read(
        run.id, after=after, limit=limit, printed=call.actor.has(Role.DESIGNER), step=step, search=search
    )
    return [LogLine(**line._asdict()) for line in lines]


@operation("GET /runs/{id}/events", Role.VIEWER)
async def follow_run(call: Call, id: str, step: str | None = None, after: Line = 0) -> AsyncIterator[Update]:
    """The run and its new log lines whenever something changes, until it has ended."""
    node, run_id = call.node, find_run(call, id).id
    with node.engine.watching(run_id) as changed:
        while not node.closing:
            changed.clear()
            since, record = time.perf_counter(), node.store.runs.get(run_id)
            view = run_view(node, record)
            update = Update(run=view, logs=[] if view.locked else await read_logs(call, run_id, step, after=after))
            # A large run takes a while to describe, and watching must not slow it down.
            pause = max(_UPDATE_SECONDS, 10 * (time.perf_counter() - since))
            await node.store.durable()
            yield update
            after = update.logs[-1].line if update.logs else after
            if len(update.logs) == _LOG_PAGE:
                continue
            if record.status not in ACTIVE:
                return
            if node.broken:
                raise node.broken
            if (run := node.engine.active.get(run_id)) and run.task:
                await asyncio.wait([run.task], timeout=pause)
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), 10)
            elif not changed.is_set():
                await asyncio.sleep(_OTHER_OWNER_SECONDS)
                await node.end_orphans()


@operation("POST /runs/{id}/cancel", Role.OPERATOR)
async def cancel_run(call: Call, id: str, backfill: bool = False) -> Run:
    """End the run, or its whole backfill. The answer comes when all processes and sub-workflows are gone."""
    node, record = call.node, find_run(call, id)
    if backfill and record.trigger != "backfill":
        raise Conflict(f"Run {record.id} is no part of a backfill.")
    doomed = (
        [each for each in node.store.runs.active() if each.request.lane == record.request.lane]
        if backfill
        else [record]
    )
    for run in doomed:
        # Asking twice ends handlers and teardown too, which only whoever asked first can mean.
        if not stop_run(call, run, f"Cancelled by {call.actor.name}.", insist=run.cancelled_by == call.actor.name):
            raise Conflict(f"Run {run.id} has ended already: it is {run.status}.")
        call.audit("cancel", f"workflow/{run.workflow}", run.id)
    for run in doomed:
        await ended(node, run.id)
    return await answer(node, record, wait=True)


def stop_run(call: Call, record: RunRecord, why: str, *, insist: bool = False) -> bool:
    """False if it has ended. A live command's run notices by itself."""
    node = call.node
    if not node.store.runs.ask_to_cancel(record.id, call.actor.name):
        return False
    if (own := record.id in node.engine.active) or not node.owners.is_alive(record.owner):
        run = node.engine.resume(record)
        if not (own or run.plan.is_deployment):
            run.stop("cancelled", why, at_once=True)
        elif not run.ending or (insist and own):
            run.stop("cancelled", why)
    return True


@operation("POST /runs/{id}/retry", Role.OPERATOR, status=201)
async def retry_run(call: Call, id: str, body: RetryRequest | None = None, wait: bool = False) -> Run:
    """A new run of the workflow as it is now, which takes over the steps that completed and have not changed."""
    node, old = call.node, find_run(call, id)
    node.store.run_locks.require(old.id)
    if old.request.audience:
        raise Conflict(f"Run {old.id} was part of a transfer, which has ended. The consumer can order another.")
    if old.request.replay:
        raise Conflict(f"Run {old.id} was a replay. What it did not commit is still open: towpath errors replay")
    if body and body.sources:
        plan_id = node.store.runs.add_plan(await plan_target(call, Target(sources=body.sources, workflow=old.workflow)))
    else:
        plan_id = old.plan_id if old.version is None else node.library.plan_id(old.workflow)
    if old.status not in ("failed", "cancelled"):
        raise Conflict(f"Run {old.id} is {old.status}. Only a failed or cancelled run can be retried.")
    if not node.store.runs.plan(old.plan_id).steps:
        raise Conflict(f"Run {old.id} never started, so it kept nothing to go on from. Trigger it again.")
    if node.store.runs.plan(plan_id).is_deployment:
        raise Conflict(f"'{old.workflow}' keeps running, and starts afresh each time. Deploy it again.")
    if old.parent:
        raise Conflict(f"Run {old.id} was called by run {old.parent}. Retry that one.")
    if later := node.store.runs.with_unique_key(f"retry/{old.id}"):
        raise Conflict(f"Run {old.id} has been retried already, as {later.id}, which is {later.status}.")
    plan, request = node.store.runs.plan(plan_id), replace(old.request, retry_of=old.id, not_before=None)
    request.params = bind_params(plan.params, {k: v for k, v in request.params.items() if k in plan.params})
    request.outputs = request.outputs | output_places(call, plan, body.outputs if body else {})
    needed = {name for name, has_place in plan.inputs.items() if not has_place}
    if not needed <= request.inputs.keys() <= plan.inputs.keys() or request.outputs.keys() - plan.outputs.keys():
        raise Invalid("The workflow's inputs or outputs have changed since that run. Start a new one.")
    keep_unclaimed_outputs(plan, request)
    if request.by_admin and plan_id != old.plan_id and any(each.designer for each in plan.family()):
        call.actor.require(Role.ADMIN, "Handing an admin's files to a designer's changed workflow")
    request.resources = node.library.permitted_resources(plan, call.actor.unless_admin, request.resources)
    provide_variables(call, plan, request, body.secrets if body else {})
    record = RunRecord(new_run_id(), old.workflow, plan_id, request, node.owner, time.time(), plan.version, "retry")
    record.started_by, record.scheduled_at = call.actor.name, old.scheduled_at or old.created_at
    record.unique_key = f"retry/{old.id}"
    start(call, record)
    return await answer(node, record, wait)
