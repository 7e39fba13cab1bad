"""An `approve` step's wait for a decision. It holds no worker, and the question outlives a restart."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import imported_tables
from towpath.errors import StepError
from towpath.home import SERVER
from towpath.jobs import Log, Outcome, RunStage
from towpath.planning.plan import Stage
from towpath.store.approvals import ApprovalRecord, Question

_OTHER_PROCESS_SECONDS = 0.25
"""Without a server, the decision is written by another command, which cannot wake this one."""


async def await_approval(
    run: ActiveRun, stage: Stage, job: RunStage, outcome: Outcome, wait: Callable[[str], None]
) -> None:
    """The job has only taken a sample. Once they are approved, the step's rows are those that it got."""
    step, table = job.steps[0], next(iter(imported_tables(run, stage).values()), None)
    report = outcome.steps[step.id]
    if not job.dry_run:
        question = Question(step.settings.get("message", ""), step.settings.get("approvers"), report.rows_in)
        question.sample, outcome.key = outcome.key, None
        wait(reason := f"It waits for someone else to approve: towpath approve {run.record.id}")
        if run.engine.store.approvals.ask_once(run.record.id, step.id, job.lineage, question):
            run.log(Log(reason, step.id, "warning"))
            run.announce("run.approval", reason)
        decided = await _decision(run, step.id, stage.timeout)
        spool = run.engine.spool
        spool.eventually(spool.delete, *filter(None, (question.sample, decided.question.sample)))
        if decided.status == "lapsed":
            raise StepError(f"Nobody decided within its `timeout` of {stage.timeout:g} s.")
        if decided.status == "declined":
            raise StepError(f"{decided.decided_by} declined it. {decided.comment}".strip())
        at = datetime.fromtimestamp(decided.decided_at or 0, UTC).isoformat(timespec="seconds")
        report.attributes = {"approved_by": decided.decided_by, "approved_at": at, "comment": decided.comment}
        report.seconds = time.time() - decided.requested_at
    if table is not None:
        outcome.tables[step.id] = table


async def _decision(run: ActiveRun, step: str, timeout: float | None) -> ApprovalRecord:
    approvals, run_id = run.engine.store.approvals, run.record.id
    with run.engine.watching(run_id) as changed:
        while (record := approvals.get(run_id, step)) and record.status == "pending":
            left = record.requested_at + timeout - time.time() if timeout else 60
            if left <= 0:
                approvals.decide_if_pending(run_id, step, "lapsed", None)
                continue
            changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, 60 if run.engine.owner == SERVER else _OTHER_PROCESS_SECONDS)):
                    await changed.wait()
    assert record
    return record
