"""One run, from its admission to its end: which stage goes when."""

import asyncio
import time
from collections import deque
from functools import partial

from towpath.engine.admission import admitted
from towpath.engine.attempts import StageDriver
from towpath.engine.context import ActiveRun
from towpath.engine.deployment import stay_deployed
from towpath.engine.publishing import discard
from towpath.engine.reuse import take_over_stages
from towpath.engine.spooling import note_expired_rejects, remove_work
from towpath.jobs import Log
from towpath.planning.plan import DEPLOYED, Stage
from towpath.store.runs import ACTIVE, FILE, StageRecord, Status

HANDLER_GRACE_SECONDS = 60
"""How long handlers may take once the run is cancelled or out of time."""
TEARDOWN_SECONDS = 900


class Execution:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._engine = run, run.engine
        self._unmet = {stage.id: len(stage.after) for stage in run.plan.stages}
        self._next: dict[str, list[Stage]] = {stage.id: [] for stage in run.plan.stages}
        for stage in run.plan.stages:
            for earlier in stage.after:
                self._next[earlier].append(stage)
        self._tasks: dict[str, tuple[Stage, asyncio.Task[None]]] = {}
        self._behind_failure: dict[str, str] = {}
        """For each stage that failed or follows a failure, the stage that failed."""
        self._idle: asyncio.Future[None] | None = None
        self._waiting: set[str] = set()
        self._up: set[str] = set()
        """The stages that keep running, and have let their successors start."""
        self._cut_short = False
        self._grace: asyncio.TimerHandle | None = None

    async def execute(self) -> None:
        run, loop = self._run, asyncio.get_running_loop()
        deadline = None
        try:
            for stage in (stage for stage in run.plan.stages if stage.first and self._begin(stage)):
                if not run.plan.concurrency:  # A run that has started goes before those that wait for a turn.
                    run.record.started_at = run.record.started_at or time.time()
                    run.set_status("running")
                task = asyncio.create_task(StageDriver(run, stage).drive())
                run.on_stop = partial(loop.call_soon, task.cancel)
                await task
            async with admitted(run):
                if run.plan.collects and run.record.trigger != FILE and await self._collect():
                    return
                if run.plan.timeout:
                    why = f"The run took longer than its `timeout` of {run.plan.timeout:g} s."
                    taken = time.time() - run.record.started_at if run.record.started_at else 0
                    deadline = loop.call_later(max(run.plan.timeout - taken, 0), run.stop, "failed", why)
                if run.record.request.retry_of and not run.stages:
                    await take_over_stages(run, run.record.request.retry_of)
                await self._stages()
                await self._finish()
        finally:
            run.on_stop = lambda: None
            for timer in filter(None, (deadline, self._grace)):
                timer.cancel()

    async def _collect(self) -> bool:
        """Whether that has ended the run. A dry run only chooses a file, and then goes on as any other."""
        from towpath.engine.batches.collection import Collection, choose_sample

        run = self._run
        if run.record.request.dry_run:
            await choose_sample(run)
            return False
        if ending := await Collection(run).execute():
            run.record.error = None if ending[0] in ("completed", "skipped") else ending[1]
            await self._record_end(ending[0], None if run.record.error else ending[1] or None)
        return True

    async def _stages(self) -> None:
        run = self._run
        if not run.ending:
            run.record.started_at = run.record.started_at or time.time()
            run.set_status("running")
        run.on_stop = self._interrupt
        if run.ending:
            self._interrupt()
        self._idle = asyncio.get_running_loop().create_future()
        try:
            self._advance(deque(stage for stage in run.plan.stages if not stage.after))
            await self._idle
        finally:
            # Anything left means that this process is giving the run up. The store has all that a successor needs.
            left = [task for _, task in self._tasks.values()]
            for task in left:
                task.cancel()
            if left:
                await asyncio.wait(left)

    def _interrupt(self) -> None:
        if self._run.ending and not self._run.skips_handlers:
            grace = TEARDOWN_SECONDS if self._run.plan.is_deployment else HANDLER_GRACE_SECONDS
            self._grace = asyncio.get_running_loop().call_later(grace, self._run.stop, *self._run.ending)
        # Soon, not now: a task that is cancelled before its first step never gets to record that.
        for stage, task in self._tasks.values():
            ends_in_turn = (
                stage.id in self._up or stage.id == DEPLOYED or stage.undoes
            ) and not self._run.skips_handlers
            if not (stage.publishes or ends_in_turn):
                asyncio.get_running_loop().call_soon(task.cancel)

    def _advance(self, ready: deque[Stage]) -> None:
        while ready:
            stage = ready.popleft()
            if self._begin(stage):
                self._tasks[stage.id] = stage, asyncio.create_task(self._drive(stage))
            else:
                self._settled(stage, ready)
        if not self._tasks and self._idle and not self._idle.done():
            self._idle.set_result(None)

    def _begin(self, stage: Stage) -> bool:
        """Whether the stage has work to do. If not, it has its final status afterwards."""
        run = self._run
        failed = next((self._behind_failure[each] for each in stage.after if each in self._behind_failure), None)
        if failed:
            self._behind_failure[stage.id] = failed
        record = run.stages.get(stage.id)
        if record and (record.status not in ACTIVE or stage.publishes):
            return record.status in ACTIVE  # A recorded intent to publish is carried out, whatever else happens.
        record = run.stages[stage.id] = record or StageRecord(stage.id)
        if run.ending and (run.skips_handlers or not self._handles(stage)):
            run.save(record, "completed" if stage.endless and run.is_deployed else "cancelled")
        elif stage.undoes and not _has_started(run.stages[stage.undoes]):
            run.save(record, "skipped", f"'{stage.undoes}' has deployed nothing.")
        elif failed and stage.on == "success":
            run.save(record, "skipped", f"It follows '{failed}', which failed.")
        elif not failed and stage.on == "failure" and not (run.ending and run.ending[0] == "failed"):
            run.save(record, "skipped", "Nothing before it failed.")
        else:
            return True
        return False

    def _handles(self, stage: Stage) -> bool:
        handlers = {each.id for each in self._run.plan.stages if each.on != "success"} if stage.publishes else set()
        return stage.on != "success" and handlers.issuperset(stage.publishes)

    async def _drive(self, stage: Stage) -> None:
        assert self._idle
        try:
            if stage.id == DEPLOYED:
                running = [task for each, task in self._tasks.values() if each.endless]
                await stay_deployed(self._run, running, failed=DEPLOYED in self._behind_failure)
            else:
                await StageDriver(self._run, stage, self._note_waiting, self._note_healthy).drive()
            del self._tasks[stage.id]
            self._note_waiting(stage.id, False)
            ready = deque[Stage]()
            if stage.id not in self._up:
                self._settled(stage, ready)
            if not self._idle.done():
                self._advance(ready)
        except Exception as error:
            if not self._idle.done():
                self._idle.set_exception(error)

    def _note_healthy(self, stage: Stage) -> None:
        if stage.id not in self._up and not self._run.ending and not self._engine.giving_up:
            self._up.add(stage.id)
            self._settled(stage, ready := deque[Stage]())
            self._advance(ready)

    def _settled(self, stage: Stage, ready: deque[Stage]) -> None:
        record = self._run.stages[stage.id]
        if record.status == "failed":
            reports = record.outcome.steps.items() if record.outcome else ()
            self._behind_failure[stage.id] = next((name for name, r in reports if r.status == "failed"), stage.id)
        self._cut_short |= record.status == "cancelled"
        for later in self._next[stage.id]:
            self._unmet[later.id] -= 1
            if not self._unmet[later.id]:
                ready.append(later)

    def _note_waiting(self, stage_id: str, waiting: bool) -> None:
        (self._waiting.add if waiting else self._waiting.discard)(stage_id)
        if self._waiting and len(self._waiting) == len(self._tasks):
            self._run.set_status("waiting", self._run.stages[min(self._waiting)].reason)
        elif self._run.record.status == "waiting":
            self._run.set_status("running")

    def _ends_as_told(self, status: Status) -> bool:
        """A stop is how a deployment completes, and it hides no failure."""
        if self._run.plan.is_deployment:
            return not self._behind_failure and (self._cut_short or status == "failed")
        return self._cut_short

    async def _finish(self) -> None:
        run, engine, record = self._run, self._engine, self._run.record
        status: Status = "failed" if self._behind_failure else "completed"
        record.error = run.first_error() if self._behind_failure else None
        if run.ending and self._ends_as_told(run.ending[0]):
            status, record.error = run.ending
            run.log(Log(record.error, level="error"))
        if record.epoch > 1 or record.request.retry_of:
            await engine.end_children(record)
        clean = status == "completed" and all(stage.attempt <= 1 for stage in run.stages.values())
        if not (clean or engine.store.batches.is_unfinished(record.id)):
            await discard(run)
        await note_expired_rejects(run)
        await self._record_end(status)

    async def _record_end(self, status: Status, reason: str | None = None) -> None:
        run, engine, record = self._run, self._engine, self._run.record
        record.finished_at = time.time()
        with engine.store.atomic():
            run.set_status(status, reason)
            if status != "completed":
                engine.store.approvals.lapse_all_of(record.id)
            for listener in engine.on_finish:
                listener(run)
        if record.trigger == FILE:
            return  # Its collection waits for the disk, and clears up.
        await engine.store.durable()
        run.is_recorded = True
        # A release's copies go once its result has been passed on, which must not wait for that.
        if status == "completed" and not (
            record.parent or record.request.audience or (run.plan.collects and _is_still_needed(run))
        ):
            await remove_work(run)


def _is_still_needed(run: ActiveRun) -> bool:
    return run.record.request.lineage in run.engine.store.batches.unfinished_lineages()


def _has_started(record: StageRecord) -> bool:
    return bool(record.started_at) and record.status != "skipped"
