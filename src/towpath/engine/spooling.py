"""What a run does about its spool: waiting out an outage, and knowing whether it has left anything there."""

import asyncio
import time
from collections.abc import Callable

from towpath.engine.context import ActiveRun
from towpath.jobs import Log, Outcome
from towpath.planning.plan import Stage
from towpath.spool import OUTAGE, work_key
from towpath.store.runs import FILE

_LONGEST_PAUSE = 10


class Outages:
    """An outage says nothing about the stage, so it costs no retry."""

    def __init__(self, run: ActiveRun, stage: Stage, wait: Callable[[str], None]) -> None:
        self._run, self._stage, self._wait = run, stage, wait
        self._since: float | None = None
        # A person waits for a preview, and a collection finishes its files' commits itself.
        self._waits = run.record.trigger != "preview" and not (stage.publishes and run.record.trigger == FILE)

    async def waited_out(self, outcome: Outcome) -> bool:
        """Whether it has failed for an outage, and is to be tried again now."""
        if not (self._waits and OUTAGE in (outcome.error or "")) or self._run.ending:
            return False
        patience = self._run.engine.spool.patience_seconds
        if self._since is None:
            self._since = time.monotonic()
            self._run.log(Log(f"{outcome.error} It keeps trying for {patience // 60} minutes.", level="warning"))
        if (lasted := time.monotonic() - self._since) > patience:
            return False
        self._wait(f"{OUTAGE}. It waits for that.")
        await asyncio.sleep(min(1 + lasted / 4, _LONGEST_PAUSE))
        return True


async def note_expired_rejects(run: ActiveRun) -> None:
    if run.record.request.retry_of:
        reports = (each for stage in run.stages.values() if stage.outcome for each in stage.outcome.steps.values())
        run.expired_rejects = await run.engine.spool.known_missing(key for each in reports for key in each.rejects)


async def remove_work(run: ActiveRun) -> None:
    spool, work = run.engine.spool, work_key(run.record.request.lineage)
    if spool.is_being_copied:
        return
    if not spool.place.is_s3:
        if spool.holds(work):
            await asyncio.to_thread(spool.remove, work)
    elif _may_have_work(run):
        spool.eventually(spool.remove, work)


def _may_have_work(run: ActiveRun) -> bool:
    """A run without rows costs the bucket no request."""
    record, plan = run.record, run.plan
    return bool(
        record.request.inputs
        or record.request.retry_of
        or record.trigger == "webhook"
        or plan.collects
        or plan.is_deployment
        or plan.children
        or any(param.type == "file" for param in plan.params.values())
        or any(step.publishes or step.keeps_state for stage in plan.stages for step in stage.steps)
        or any(stage.attempt > 1 or (stage.outcome and stage.outcome.tables) for stage in run.stages.values())
    )
