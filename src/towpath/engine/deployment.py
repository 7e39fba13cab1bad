"""What a run does that lasts until it is stopped."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from towpath.engine.context import ActiveRun
from towpath.engine.placement import placement, workers_of
from towpath.engine.realtime import has_successor, retire_predecessors
from towpath.errors import TowpathError
from towpath.jobs import Event, Log, Outcome, RunStage
from towpath.planning.plan import DEPLOYED, Stage
from towpath.spool import SpoolError, successor_key

STOP_SECONDS = 330
"""A step has its own, shorter limit. This one is for code that does not keep to it."""


async def run_until_stopped(run: ActiveRun, job: RunStage, on_event: Callable[[Event], None]) -> Outcome:
    """A cancel first asks the step to end, since a program may have data to save. A second one kills it."""
    work = asyncio.create_task(run.engine.executor.run(job, on_event))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        if job.live and has_successor(run):
            with suppress(OSError, SpoolError):
                await run.engine.spool.ask(run.engine.spool.put, successor_key(job.lineage), b"")
        if run.engine.executor.ask_to_stop(job):
            await asyncio.wait([work], timeout=STOP_SECONDS)
        raise
    finally:
        work.cancel()
        await asyncio.wait([work])


async def undo_on_former_workers(run: ActiveRun, stage: Stage, job: RunStage) -> None:
    """A step that has moved may have left something on each. They may be gone for good, so none is waited for."""
    assert stage.undoes

    def note(event: Event) -> None:
        if isinstance(event, Log):
            run.log(replace(event, step=stage.id))

    for worker in workers_of(run, stage.undoes)[-2::-1]:
        wish = placement(run, stage, job, worker)
        try:
            async with asyncio.timeout(STOP_SECONDS):
                there = replace(job, placement=wish and replace(wish, waits=False))
                error = (await run.engine.executor.run(there, note)).error
        except (TowpathError, TimeoutError) as failure:
            error = str(failure) or "It took too long."
        if error:
            warning = f"'{stage.undoes}' has also run on the worker '{worker}', and is not undone there. {error}"
            run.stages[stage.id].warning = run.mask(warning)
            run.log(Log(warning, stage.id, "warning"))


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
