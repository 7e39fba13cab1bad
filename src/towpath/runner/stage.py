"""Running a stage: which of its steps take part, and what comes of them."""

import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import polars as pl

from towpath.data.columns import all_as_text
from towpath.data.evaluation import holds
from towpath.data.values import JSON, NUMBER
from towpath.errors import StepError
from towpath.jobs import Outcome, RunStage, StepReport
from towpath.runner.column_needs import ColumnNeeds
from towpath.runner.context import RunningStep, StageContext, Workplace
from towpath.runner.failures import explain
from towpath.runner.flow import Flow, StepFailed, blaming
from towpath.runner.invocation import Invocation, expression
from towpath.runner.spooled_paths import fetch_named_files, for_any_machine
from towpath.runner.tables import read_table, write_table
from towpath.sdk import Condition, Rows
from towpath.spool import result_key, work_key


def run_stage(job: RunStage, workplace: Workplace, sockets: Sequence[socket.socket] = ()) -> Outcome:
    """`sockets` are those of a real-time stage's port."""
    fetch_named_files(job, workplace.spool)
    context, kind = StageContext(job, workplace), RunningStep
    if job.live:
        from towpath.runner.realtime.step import LiveStep

        kind = LiveStep
    steps = {step.id: kind(step, context) for step in job.steps}
    with suppress(OSError):  # Only users' code cares, and it will say so if the folder is gone.
        os.chdir(job.steps[0].base)
    try:
        with context.cleanup:
            _serve(job, steps, sockets) if job.live else _run(context, steps)
    except StepFailed as failed:
        _fail(context, steps, failed)
    context.outcome.steps = {name: step.result for name, step in steps.items()}
    return context.outcome


def _run(context: StageContext, steps: dict[str, RunningStep]) -> None:
    job, flow = context.job, Flow(context)
    imported: dict[str, RunningStep] = {}
    context.column_needs = needs = ColumnNeeds([*job.exports, *(job.show[:1] if job.show else ())])
    for step in steps.values():
        with blaming(step):
            reason = _reason_to_skip(step, steps, job)
            call = None if reason else Invocation(step)
            muted = bool(call and job.dry_run and step.job.code and call.signature.only_has_effects)
            if call is None or (muted and not call.declared.passes_rows):
                step.result = StepReport("skipped", reason=reason or "A dry run leaves out what only has effects.")
                continue
            flow.add_step(call, muted=muted)
            needs.add(step.job, call.declared)
            imported |= {port: step for port in step.inputs if port in job.tables}
    for port, taker in imported.items():
        flow.add_source(port, read_table(job.tables[port], context.workplace.spool, context.origins), taker)
    sinks = [(port, partial(_export, context, port)) for port in job.exports]
    for port, consume in [*sinks, *([(job.show[0], partial(_show, context, job.show[1]))] if job.show else [])]:
        if (giver := steps[port.partition(".")[0]]).result.status != "skipped":
            flow.add_sink(port, consume, giver)
    flow.run()
    if flow.failure:
        raise flow.failure
    for step in steps.values():
        if step.job.calls and step.result.status == "completed":
            with blaming(step):
                _leave(context, step.calls)


def _serve(job: RunStage, steps: dict[str, RunningStep], sockets: Sequence[socket.socket]) -> None:
    from towpath.runner.realtime.serving import serve

    calls = []
    for step in steps.values():
        with blaming(step):
            if reason := _reason_to_skip(step, steps, job):
                step.result = StepReport("skipped", reason=reason)
                step.log(f"Skipped. {reason}", level="warning")
            else:
                calls.append(Invocation(step))
    if calls:
        serve(calls, sockets)
    for call in calls:
        call.step.result.status = "completed"


def _reason_to_skip(step: RunningStep, steps: dict[str, RunningStep], job: RunStage) -> str | None:
    if step.job.skipped_because:
        return step.job.skipped_because
    for port in step.inputs:
        giver = port.partition(".")[0]
        if steps[giver].result.status == "skipped" if giver in steps else port not in job.tables:
            return f"It needs the rows of '{giver}'."
    if job.dry_run and step.job.real_runs_only:
        return "It acts on another system, which previews, dry runs and tests leave alone."
    if step.job.when:
        condition = expression(step.job.when)
        assert isinstance(condition, Condition)
        if not holds(condition):
            return f"Its condition does not hold: {condition.sql}"
    return None


def _export(context: StageContext, port: str, batches: Rows) -> None:
    kept = (step.given.keep_table_in for step in context.job.steps if step.id == port and step.given)
    key = f"{next(kept, None) or work_key(context.job.lineage)}/{context.name(port)}.rows"
    context.outcome.tables[port] = [write_table(batches, context.workplace.spool, key, context.origins)]


def _show(context: StageContext, limit: int, batches: Rows) -> None:
    first = next(batches)
    head, total = first.head(limit), first.height
    for batch in batches:
        head, total = pl.concat([head, batch.head(limit - head.height)]), total + batch.height
    cells = all_as_text(head)
    columns = [{"name": name, "type": _type_name(head.schema[name])} for name in cells.columns]
    _leave(context, {"columns": columns, "rows": cells.rows(), "total": total})


def _type_name(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "integer"
    names = {pl.String(): "text", JSON: "json", NUMBER: "number"}
    return next((name for known, name in names.items() if dtype == known), dtype.base_type().__name__.lower())


def _leave(context: StageContext, value: object) -> None:
    context.outcome.key = (result_key if context.job.show else work_key)(context.job.lineage, context.name() + ".json")
    spool = context.workplace.spool
    spool.put(context.outcome.key, for_any_machine(msgspec.json.encode(value), spool))


def _fail(context: StageContext, steps: dict[str, RunningStep], failed: StepFailed) -> None:
    step, outcome = failed.step, context.outcome
    failure = explain(failed.__cause__ or StepError("It failed."), step.job.code)
    if failure.log:
        failure.log.step = step.id
        context.workplace.send(failure.log)
    for staged in outcome.staged:
        if not staged.remote:
            Path(staged.temporary).unlink(missing_ok=True)
        steps[staged.step].result.status = "cancelled"
    context.outcome = Outcome(f"Step '{step.id}' failed. {failure.message}", failure.retryable)
    step.result.status, blocked = "failed", {step.id}
    for other in steps.values():
        other.result.rejects, other.result.rejected = [], 0
        if any(port.partition(".")[0] in blocked for port in other.inputs):
            blocked.add(other.id)
            other.result = StepReport("skipped", reason=f"It needs the rows of '{step.id}'.")
