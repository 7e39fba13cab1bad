"""Whatever carries rows: uploads, previews, results and rejects. Each read is audited."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import Annotated, cast

import msgspec
from pydantic import Field

from towpath.errors import NotFound, TooLarge, TowpathError, suggest
from towpath.jobs import Place
from towpath.node.drafts import plan_target
from towpath.node.node import Node
from towpath.node.operation import Call, Download, operation
from towpath.node.operations.runs import ended, find_run
from towpath.node.requests import record_with_uploads
from towpath.planning.plan import Plan
from towpath.planning.preview import VIEWER, preview_plan
from towpath.spool import SpooledFile, live_rejects
from towpath.spool.limits import max_upload_gb
from towpath.store.runs import ACTIVE, RunRecord
from towpath.views.access import Role
from towpath.views.runs import Preview, PreviewRequest, RunRequest, Upload

FileName = Annotated[str, Field(pattern=r"^[^\x00/]{0,50}[^\x00/.][^\x00/]{0,149}$")]


@operation("POST /uploads", Role.OPERATOR, status=201)
async def upload(call: Call, name: FileName, content: AsyncIterator[bytes]) -> Upload:
    """Take a file for one run's input or parameter. The name's extension tells its format."""
    upload_id, name = os.urandom(16).hex(), name.encode(errors="replace")[-200:].decode(errors="ignore")
    await take_in(call.node, f"uploads/{upload_id}/{name}", content)
    return Upload(upload=upload_id)


async def take_in(node: Node, key: str, content: AsyncIterator[bytes], start: bytes = b"") -> None:
    size, limit = 0, max_upload_gb()
    try:
        with ExitStack() as creating:
            file, chunk = creating.enter_context(node.spool.create(key)), cast(bytes | None, start)
            while chunk is not None:
                if (size := size + len(chunk)) > limit * 2**30:
                    raise TooLarge(f"An upload may be up to {limit:g} GB. TOWPATH_MAX_UPLOAD_GB sets that.")
                file.write(chunk)
                chunk = await anext(content, None)
            await asyncio.to_thread(os.fsync, file.fileno())
            await node.spool.ask(creating.pop_all().close)
    except OSError as error:
        raise TowpathError(f"The node cannot keep the upload: {error.strerror}.") from None


async def spooled_download(node: Node, keys: list[str], name: str, if_gone: str) -> Download:
    spool = node.spool
    try:
        return Download(await spool.ask(lambda: [SpooledFile(spool, key, spool.size(key)) for key in keys]), name)
    except FileNotFoundError:
        raise NotFound(if_gone) from None


@operation("POST /previews", Role.DESIGNER)
async def preview(call: Call, body: PreviewRequest) -> Preview:
    """The rows at a step, or in a resource, from a sample. It publishes nothing and leaves no run."""
    node = call.node
    plan, port = preview_plan(await plan_target(call, body), body.step)
    inputs = {step: place for step, place in body.inputs.items() if step in plan.inputs or (not step and plan.inputs)}
    plan_id = node.store.runs.add_plan(plan, shared=False)
    try:
        record = await record_with_uploads(
            call, plan_id, RunRequest(params=body.params, inputs=inputs, dry_run=True, secrets=body.secrets)
        )
        call.require_allowed(record)
        return await _show(call, record, plan, port, body)
    finally:
        if not node.closing:
            node.store.runs.delete_plan(plan_id)


async def _show(call: Call, record: RunRecord, plan: Plan, port: str, body: PreviewRequest) -> Preview:
    node = call.node
    record.trigger, request = "preview", record.request
    request.sample, request.show = body.sample or None, (VIEWER, body.rows)
    request.outputs = {name: Place() for name in plan.outputs}
    is_resource = not (body.sources or plan.version)
    call.audit("preview", f"{'resource' if is_resource else 'workflow'}/{plan.workflow}", port)
    run = node.engine.start(record)
    try:
        if error := (await ended(node, record.id)).error:
            raise TowpathError(error)
        outcome = run.stages[VIEWER].outcome
        if not (outcome and outcome.key):
            raise TowpathError(f"There are no rows at '{port}', because a step on the way there is skipped.")
        reports = (report for stage in run.stages.values() if stage.outcome for report in stage.outcome.steps.values())
        sampled = any(report.attributes.get("sampled") for report in reports)
        shown = msgspec.json.decode(await node.spool.ask(node.spool.get, outcome.key))
        return Preview(step=port, sampled=sampled, **shown)
    finally:
        run.stop("cancelled", "Nobody waits for this preview.", at_once=True)
        if (await ended(node, record.id)).status not in ACTIVE:
            node.store.runs.delete(record.id)
            node.spool.eventually(node.spool.remove, f"runs/{request.lineage}")


@operation("GET /runs/{id}/outputs/{step}", Role.DESIGNER)
async def download_output(call: Call, id: str, step: str) -> Download:
    """A result that the node has kept."""
    return (await _kept_output(call, id, step, "download"))[1]


@operation("DELETE /runs/{id}/outputs/{step}", Role.DESIGNER, status=204)
async def delete_output(call: Call, id: str, step: str) -> None:
    """Remove a kept result before it expires."""
    key, _ = await _kept_output(call, id, step, "delete-output")
    await call.node.spool.ask(call.node.spool.delete, key)


async def _kept_output(call: Call, run_id: str, step: str, action: str) -> tuple[str, Download]:
    run = find_run(call, run_id)
    outcomes = (stage.outcome for stage in call.node.store.runs.stages(run.id).values())
    files = {name: file for each in outcomes if each and run.status == "completed" for name, file in each.files.items()}
    if run.request.dry_run:
        raise NotFound("A dry run gives no output, since it does not wait for approvals.")
    if step not in files:
        raise NotFound(f"Run {run.id} has kept no output '{step}'.{suggest(step, files, noun='outputs')}")
    gone = "This output has expired, or was removed once it was delivered. Run the workflow again."
    download = await spooled_download(call.node, [key := files[step].key or ""], files[step].name, gone)
    call.require_allowed(run)
    call.audit(action, f"workflow/{run.workflow}", f"{run.id} {step}")
    return key, download


@operation("GET /runs/{id}/rejects", Role.DESIGNER)
async def download_rejects(call: Call, id: str, step: str | None = None) -> Download:
    """The rejected rows as JSON Lines, sub-workflows' too, each with its step, source, position, column and reason."""
    run, runs = find_run(call, id), call.node.store.runs
    plan, stages = runs.plan(run.plan_id), runs.stages(run.id)
    if step is not None and step not in plan.steps:
        raise NotFound(f"The run has no step '{step}'.{suggest(step, plan.steps, noun='steps')}")
    reports = {
        name: report for stage in stages.values() if stage.outcome for name, report in stage.outcome.steps.items()
    }
    keys = [key for name in plan.steps if name in reports and step in (None, name) for key in reports[name].rejects]
    live = await call.node.spool.ask(live_rejects, call.node.spool, run.id)
    keys += [key for name, key, _ in live if step in (None, name)]
    call.require_allowed(run)
    gone = "The clean-up has removed some of these rows. `towpath errors list` has those that are open."
    download = await spooled_download(call.node, keys, f"{run.id}-rejects.jsonl", gone)
    call.audit("rejects", f"workflow/{run.workflow}", run.id)
    return download
