"""The run of a workflow that collects. It holds the queue, and sees through the files that wait when it starts."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from itertools import count, takewhile

from towpath.definitions.triggers import SOURCES
from towpath.engine.batches.flush import flush_due
from towpath.engine.batches.inbox import Inbox
from towpath.engine.batches.pipeline import BadFile, Pipeline
from towpath.engine.batches.totals import Totals
from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import UnusableSettings
from towpath.errors import StepError
from towpath.jobs import Arrival, Log
from towpath.planning.state import refuse_orphaned_sessions
from towpath.spool import work_key
from towpath.store import restoring
from towpath.store.runs import Batch, Status

MAX_BACK_OFF_SECONDS = 300


async def choose_sample(run: ActiveRun) -> None:
    """A dry run or a preview takes the file that is next, and leaves it."""
    request, inbox = run.record.request, Inbox(run)
    if request.batch or run.plan.collects not in run.plan.steps.keys() - request.inputs.keys():
        return
    try:
        if not (waiting := deque((await inbox.survey())[:1])) or not (taken := await inbox.take(waiting)):
            raise StepError(f"No file waits in {inbox.rules.address}. Put one there to try the workflow on.")
    except (StepError, UnusableSettings) as error:
        run.stop("failed", f"Step '{run.plan.collects}' failed. {error}", at_once=True)
        return
    sequence = run.engine.store.batches.queue(run.record.workflow).next_sequence(inbox.rules)
    request.batch = Batch(taken[0], sequence, inbox.rules.digits)


class Collection:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._engine, self._store = run, run.engine, run.engine.store
        self._inbox, self._totals = Inbox(run), Totals(run)
        self._is_unattended = run.record.trigger in SOURCES
        self._due: set[str] | None = None
        """The paths that it has yet to see through."""
        self._last: Arrival | None = None
        self._woken = asyncio.Event()

    async def execute(self) -> tuple[Status, str] | None:
        """How it ends. None if a trigger fired for nothing, and the run is gone."""
        run, spool = self._run, self._engine.spool
        run.wake = run.on_stop = self._woken.set
        if refusal := await self._claim():
            return refusal
        pipeline, culprit = Pipeline(run, self._inbox, self._totals), None

        def interrupt() -> None:
            self._woken.set()
            pipeline.interrupt()

        run.on_stop = interrupt
        try:
            await pipeline.recover()
            try:
                ending = await self._persist(pipeline)
            except (StepError, UnusableSettings) as error:
                ending, culprit = ("failed", self._stop_message(pipeline, error)), getattr(error, "step", None)
            if run.ending and run.ending[0] == "cancelled" and self._last and not run.record.request.replay:
                pipeline.ledger.stop_at(self._last, run.ending[1], until_next_file=True)
            ending = run.ending or ending
            await pipeline.close(ending[1])
        finally:
            pipeline.publisher.cancel()
        if pipeline.runs.late_failure and ending[0] == "completed":
            ending = "failed", pipeline.runs.late_failure
        if ending[0] == "skipped" and run.record.trigger == "change":
            self._store.runs.delete(run.record.id)
            spool.eventually(spool.remove, f"runs/{run.record.request.lineage}")
            return None
        run.log(Log(ending[1], run.plan.collects, "error" if ending[0] == "failed" else "info"))
        self._totals.end(ending[0], ending[1], culprit)
        if not run.record.parent:
            spool.eventually(spool.remove, work_key(run.record.request.lineage, "taken"))
        return ending

    async def _claim(self) -> tuple[Status, str] | None:
        run = self._run
        if restoring.is_held(self._store.database, "workflow", run.record.workflow):
            return "failed", "It is held back since a restore, as it could repeat sequence numbers: towpath holds"
        while (holder := self._store.batches.claim_unless_held(run.record)) != run.record.id:
            other = self._engine.active.get(holder)
            if run.ending or not (other or self._is_unattended):
                return run.ending or ("failed", f"Run {holder} is collecting these files. Wait until it has ended.")
            run.set_status("queued", f"It waits for run {holder}, which is collecting.")
            await self._pause(0.2)
        return None

    async def _pause(self, seconds: float) -> None:
        self._woken.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), 0 if self._run.ending else seconds)

    async def _persist(self, pipeline: Pipeline) -> tuple[Status, str]:
        """With nobody waiting for it, it outlasts an outage."""
        run, failures, progress = self._run, count(), -1
        while True:
            try:
                return await self._collect(pipeline)
            except StepError as error:
                if not (error.retryable and self._is_unattended) or run.ending:
                    raise
                if progress != (progress := self._totals.files.total() - len(pipeline.publisher.pending)):
                    failures = count()
                    run.announce("run.unhealthy", f"{error} It keeps trying.")
                delay = min(2 ** min(next(failures), 20), MAX_BACK_OFF_SECONDS)
                run.log(Log(reason := f"{error} It tries again in {delay} s.", run.plan.collects, "warning"))
                run.record.started_at = run.record.started_at or time.time()
                run.set_status("waiting", reason)
                await self._pause(delay)
                if run.ending or any(asks(run) for asks in self._engine.gives_way):
                    return self._summary()

    async def _collect(self, pipeline: Pipeline) -> tuple[Status, str]:
        run, inbox = self._run, self._inbox
        replay = None if run.record.parent else run.record.request.replay
        while True:
            await pipeline.catch_up()
            if run.ending or (replay and self._totals.files):
                return self._summary()
            files = await inbox.survey()
            if replay:
                self._totals.begin()
                spool = self._engine.spool
                size = await spool.ask(spool.size, replay.key) if replay.key else 0
                file = Arrival(replay.name, "", size, run.record.created_at, "", digest=replay.digest, key=replay.key)
                await pipeline.work_through([], [file])
                continue
            refuse_orphaned_sessions(run.plan, pipeline.ledger.queue.states)
            if self._due is None and (stop := self._stop_that_holds(pipeline, files)):
                return "skipped", stop
            self._last = files[-1] if files else None
            self._due = {file.path for file in files if self._due is None or file.path in self._due}
            if not files and pipeline.ledger.queue.stop:
                pipeline.ledger.stop_at(None)
            if any(asks(run) for asks in self._engine.gives_way):
                return self._summary()
            if not self._due:
                if flush := flush_due(run, pipeline.ledger.queue.states, files_wait=bool(files)):
                    self._totals.begin()
                    await pipeline.work_through([], [flush])
                    await pipeline.catch_up()
                return self._summary()
            whole = list(takewhile(lambda file: inbox.seconds_until_whole(file) <= 0, files))
            if hold := next(filter(None, (hold(run) for hold in self._engine.holds)), None):
                run.set_status("queued", hold[1])
                await self._pause(min(hold[0] - time.time(), 60) if hold[0] else 60)
            elif whole:
                self._totals.begin()
                before = self._totals.files.total()
                await pipeline.work_through(whole, [])
                if self._totals.files.total() == before:
                    await self._pause(0.05)  # Its first file has changed under its hands.
            else:
                run.set_status("queued", f"It waits until {files[0].name} is whole.")
                await self._pause(inbox.seconds_until_whole(files[0]) + 0.01)

    def _stop_that_holds(self, pipeline: Pipeline, files: list[Arrival]) -> str | None:
        stop = pipeline.ledger.queue.stop
        if not (stop and files and self._is_unattended and stop.plan_id == self._run.record.plan_id):
            return None
        holds = stop.surface == files[-1 if stop.until_next_file else 0].surface
        return f"The queue has stood still since run {stop.run}. {stop.reason}" if holds else None

    def _stop_message(self, pipeline: Pipeline, error: Exception) -> str:
        if not (isinstance(error, BadFile) and error.file.path):
            return str(error)
        if error.retryable:
            return f"{error} The file stays, with all behind it."
        pipeline.ledger.stop_at(error.file, str(error))
        return f"The queue stops at {error} It goes on once the file or the workflow has changed."

    def _summary(self) -> tuple[Status, str]:
        files = self._totals.files
        if not files:
            return "skipped" if self._is_unattended else "completed", "No file was waiting."
        parts = (f"{number:,} {fate.replace('_', ' ')}" for fate, number in sorted(files.items()))
        return "completed", f"Files: {', '.join(parts)}."
