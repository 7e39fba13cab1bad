"""Whatever carries rows: uploads, previews, results and rejects. Each read is audited."""

import asyncio
import os
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from pydantic import Field

from towpath.errors import NotFound, TooLarge, TowpathError, suggest
from towpath.jobs import Place
from towpath.node.drafts import plan_target
from towpath.node.node import Node
from towpath.node.operation import Call, Download, operation
from towpath.node.operations.runs import ended, find_run
from towpath.node.requests import new_record, require_use
from towpath.planning.preview import VIEWER, preview_plan
from towpath.store.runs import ACTIVE
from towpath.views.access import Role
from towpath.views.runs import Preview, PreviewRequest, RunRequest, Upload

FileName = Annotated[str, Field(pattern=r"^[^\x00/]{0,50}[^\x00/.][^\x00/]{0,149}$")]


@operation("POST /uploads", Role.OPERATOR, status=201)
async def upload(call: Call, name: FileName, content: AsyncIterator[bytes]) -> Upload:
    """Take a file for one run's input or parameter. The name's extension tells its format."""
    return await spool_upload(call.node, name, content)


async def spool_upload(node: Node, name: str, content: AsyncIterator[bytes]) -> Upload:
    upload_id, size = os.urandom(16).hex(), 0
    limit = float(os.environ.get("TOWPATH_MAX_UPLOAD_GB", 50))
    name = name.encode(errors="replace")[-200:].decode(errors="ignore")
    try:
        with node.spool.create(f"uploads/{upload_id}/{name}") as file:
            async for chunk in content:
                if (size := size + len(chunk)) > limit * 2**30:
                    raise TooLarge(f"An upload may be up to {limit:g} GB. TOWPATH_MAX_UPLOAD_GB sets that.")
                file.write(chunk)
            await asyncio.to_thread(os.fsync, file.fileno())
    except OSError as error:
        raise TowpathError(f"The node cannot keep the upload: {error.strerror}.") from None
    return Upload(upload=upload_id)


@operation("POST /previews", Role.DESIGNER)
async def preview(call: Call, body: PreviewRequest) -> Preview:
    """The rows at a step, or in a resource, from a sample. It publishes nothing and leaves no run."""
    node = call.node
    plan, port = preview_plan(await plan_target(call, body), body.step)
    inputs = {step: place for step, place in body.inputs.items() if step in plan.inputs or (not step and plan.inputs)}
    record = new_record(
        call,
        node.store.runs.add_plan(plan),
        RunRequest(params=body.params, inputs=inputs, dry_run=True, secrets=body.secrets),
    )
    record.trigger, request = "preview", record.request
    request.sample, request.show = body.sample or None, (VIEWER, body.rows)
    request.outputs = {name: Place() for name in plan.outputs}
    call.audit("preview", f"workflow/{plan.workflow}", port)
    run = node.engine.start(record)
    try:
        if error := (await ended(node, record.id)).error:
            raise TowpathError(error)
        outcome = run.stages[VIEWER].outcome
        if not (outcome and outcome.key):
            raise TowpathError(f"There are no rows at '{port}', because a step on the way there is skipped.")
        reports = (report for stage in run.stages.values() if stage.outcome for report in stage.outcome.steps.values())
        sampled = any(report.attributes.get("sampled") for report in reports)
        return Preview(step=port, sampled=sampled, **msgspec.json.decode(node.spool.get(outcome.key)))
    finally:
        run.stop("cancelled", "Nobody waits for this preview.")
        if (await ended(node, record.id)).status not in ACTIVE:
            node.store.runs.delete(record.id)
            node.spool.remove(f"runs/{request.lineage}")


@operation("GET /runs/{id}/outputs/{step}", Role.DESIGNER)
async def download_output(call: Call, id: str, step: str) -> Download:
    """A result that the node has kept."""
    run = find_run(call, id)
    outcomes = (stage.outcome for stage in call.node.store.runs.stages(run.id).values())
    files = {name: file for each in outcomes if each and run.status == "completed" for name, file in each.files.items()}
    if step not in files:
        raise NotFound(f"Run {run.id} has kept no output '{step}'.{suggest(step, files, noun='outputs')}")
    if not call.node.spool.exists(files[step].key or ""):
        raise NotFound("This output has expired. Run the workflow again.")
    require_use(call, call.node.store.runs.plan(run.plan_id))
    call.audit("download", f"workflow/{run.workflow}", f"{run.id} {step}")
    return Download([call.node.spool.path(files[step].key or "")], files[step].name)


@operation("GET /runs/{id}/rejects", Role.DESIGNER)
async def download_rejects(call: Call, id: str, step: str | None = None) -> Download:
    """The rejected rows as JSON Lines, each with its step, source, position, column and reason."""
    run, runs = find_run(call, id), call.node.store.runs
    reports = {
        name: report for s in runs.stages(run.id).values() if s.outcome for name, report in s.outcome.steps.items()
    }
    if step is not None and step not in (steps := runs.plan(run.plan_id).steps):
        raise NotFound(f"The run has no step '{step}'.{suggest(step, steps, noun='steps')}")
    keys = [reports[name].rejects for name in runs.plan(run.plan_id).steps if name in reports and step in (None, name)]
    require_use(call, runs.plan(run.plan_id))
    call.audit("rejects", f"workflow/{run.workflow}", run.id)
    return Download([call.node.spool.path(key) for key in keys if key], f"{run.id}-rejects.jsonl")
