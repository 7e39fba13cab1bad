"""What a run waits for before its first stage. Each wait shows its reason."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

from towpath.engine.context import ActiveRun
from towpath.engine.slots import Slots
from towpath.store.runs import FILE


@asynccontextmanager
async def admitted(run: ActiveRun) -> AsyncIterator[None]:
    """Also enters if the run is stopped while it waits."""
    changed = asyncio.Event()
    run.wake = run.on_stop = changed.set
    request, workflow, limit = run.record.request, run.plan.workflow, run.plan.concurrency
    with ExitStack() as lane, ExitStack() as slot:
        if request.lane:
            await _take(
                run, run.engine.lane(*request.lane), lane, changed, f"It waits for earlier runs of '{workflow}'."
            )
        while True:
            while hold := _hold(run):
                await _wait(run, changed, *hold)
            if limit and not (request.show or run.record.trigger == FILE):
                # A draft of the same name must not change the stored workflow's limit.
                slots = run.engine.lane(f"{'stored' if run.plan.version else 'draft'}/{workflow}", limit)
                await _take(
                    run, slots, slot, changed, f"'{workflow}' allows {limit} run{'s' * (limit != 1)} at a time."
                )
            if not _hold(run):
                break
            slot.close()  # A run that is held must not keep others waiting.
        yield


async def _take(run: ActiveRun, slots: Slots, until: ExitStack, changed: asyncio.Event, reason: str) -> None:
    # After a restart, a run that was under way goes before those that were waiting.
    ticket = slots.request(10**6 if run.record.started_at else run.record.request.priority)
    until.callback(slots.give_back, ticket)
    ticket.add_done_callback(lambda _: changed.set())
    while not ticket.done() and not run.ending:
        await _wait(run, changed, None, reason)


def _hold(run: ActiveRun) -> tuple[float | None, str] | None:
    if run.ending or run.record.started_at:
        return None
    if (until := run.record.request.not_before) and until > time.time():
        return until, "Its trigger's `loop` lets it run only so often."
    return next(filter(None, (hold(run) for hold in run.engine.holds)), None)


async def _wait(run: ActiveRun, changed: asyncio.Event, until: float | None, reason: str) -> None:
    run.set_status("queued", reason)
    changed.clear()
    with suppress(TimeoutError):
        # In steps, since the clock may be set while it waits.
        async with asyncio.timeout(until and min(until - time.time(), 60)):
            await changed.wait()
