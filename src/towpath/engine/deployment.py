"""What a run does that lasts until it is stopped."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from towpath.engine.context import ActiveRun
from towpath.engine.realtime import has_successor, retire_predecessors
from towpath.jobs import Event, Log, Outcome, RunStage
from towpath.planning.plan import DEPLOYED
from towpath.spool import SpoolError, stop_key, successor_key

STOP_SECONDS = 330
"""A step has its own, shorter limit. This one is for a worker that has stopped listening."""


async def run_until_stopped(run: ActiveRun, job: RunStage, on_event: Callable[[Event], None]) -> Outcome:
    """A cancel first asks the step to end, since a program may have data to save. A second one kills it."""
    work = asyncio.create_task(run.engine.executor.run(job, on_event))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        with suppress(OSError, SpoolError):  # A step that cannot be asked is killed.
            spool = run.engine.spool
            if job.live and has_successor(run):
                await spool.ask(spool.put, successor_key(job.lineage), b"")
            await spool.ask(spool.put, stop_key(job.lineage, job.stage, job.attempt), b"")
            await asyncio.wait([work], timeout=STOP_SECONDS)
        raise
    finally:
        work.cancel()
        await asyncio.wait([work])


async def stay_deployed(run: ActiveRun, running: list[asyncio.Task[None]], *, failed: bool) -> None:
    """Wait for the stop. Then end what keeps running, the last to have started first."""
    record = run.stages[DEPLOYED]
    try:
        if not (failed or run.ending or run.record.request.dry_run):
            run.save(record, "running")
            run.log(Log("It is deployed."))
            if run.plan.realtime:
                retire_predecessors(run)
            await run.stopped.wait()
        for task in reversed(running):
            task.cancel()
            await asyncio.wait([task])
    except asyncio.CancelledError:
        if run.engine.giving_up or not run.ending:
            raise
    run.save(record, "completed")
