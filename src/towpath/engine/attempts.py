"""One stage: its attempts, and the waits before and between them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from typing import Any

from towpath.engine import realtime
from towpath.engine.approval import await_approval
from towpath.engine.calls import claim_files, run_calls
from towpath.engine.context import ActiveRun
from towpath.engine.deployment import run_until_stopped, undo_on_former_workers
from towpath.engine.placement import note_worker, placement
from towpath.engine.publishing import check_clashes, publish
from towpath.engine.spooling import Outages
from towpath.engine.stage_jobs import UnusableSettings, stage_job
from towpath.errors import TowpathError
from towpath.jobs import Event, Evicted, Health, Log, Outcome, Progress, Rejected, Started, StepReport, Traffic, Waiting
from towpath.planning.plan import Stage
from towpath.planning.stages import FINAL_PUBLISH
from towpath.store import StoreError
from towpath.store.runs import FILE, LostRun, Status

MAX_RETRY_DELAY = 3600.0
MAX_RESTART_DELAY = 60.0
MAX_LIVE_RESTART_DELAY = 5.0
MAX_KILLS = 3
"""A worker that is killed from outside says nothing about the stage, so the first few do not count as failures."""
MAX_INTERRUPTIONS = 25
"""Beyond this, the stage itself is taken for what brings its server or its workers down."""
_BRIEF_SECONDS = 0.02
_QUEUED = "It waits for a worker."


class StageDriver:
    def __init__(
        self,
        run: ActiveRun,
        stage: Stage,
        note_waiting: Callable[[str, bool], None] = lambda stage, waiting: None,
        note_healthy: Callable[[Stage], None] = lambda stage: None,
    ) -> None:
        self._run, self._stage, self._note_waiting, self._note_healthy = run, stage, note_waiting, note_healthy
        self._engine, self._record = run.engine, run.stages[stage.id]
        self._limit: asyncio.Timeout | None = None
        self._noting: asyncio.TimerHandle | None = None
        self._is_evicted = False
        self._is_endless = stage.endless and not run.record.request.dry_run
        self._is_live = self._is_endless and stage.id == run.plan.realtime

    async def drive(self) -> None:
        """Return once the stage's final status is written."""
        try:
            outcome = await self._attempts()
        except asyncio.CancelledError:
            if self._engine.giving_up or not (self._run.ending or self._stage.endless) or self._stage.publishes:
                raise
            if self._has_been_up and self._is_live:
                self._end("completed", realtime.summary(self._run, self._stage))
            elif self._has_been_up:
                seconds = time.time() - (self._record.started_at or time.time())
                self._end("completed", Outcome(steps={self._stage.id: StepReport("completed", seconds=seconds)}))
            else:
                self._end("cancelled", None)
        else:
            skipped = all(report.status == "skipped" for report in outcome.steps.values()) and self._stage.steps
            self._end("failed" if outcome.error else "skipped" if skipped else "completed", outcome)
        finally:
            self._stop_noting()
            if self._is_live:
                self._engine.executor.release_port(self._run.record.id)

    @property
    def _has_been_up(self) -> bool:
        return self._is_endless and (self._stage.id in self._run.health or self._run.is_deployed)

    async def _attempts(self) -> Outcome:
        record, stage, kills, crashes = self._record, self._stage, 0, 0
        record.interruptions += record.status == "running"
        outages = Outages(self._run, stage, self.wait)
        if record.interruptions >= MAX_INTERRUPTIONS and not (stage.publishes or stage.endless):
            return self._failure(f"It was interrupted {MAX_INTERRUPTIONS} times.")
        while True:
            record.attempt, since = record.attempt + 1, time.monotonic()
            try:
                outcome = await (self._publish() if stage.publishes else self._attempt())
            except (StoreError, LostRun):
                raise
            except UnusableSettings as error:
                outcome = self._failure(str(error), error.step)
            except TowpathError as error:
                outcome = self._failure(str(error))
            if outcome.lost and self._goes_on_elsewhere(outcome):
                continue
            if self._is_endless and not outcome.error and outcome.steps[stage.id].status == "completed":
                outcome = self._failure("It has returned, though it should keep running.", retryable=True)
            if not outcome.error:
                return outcome
            if not outcome.steps:
                details = {"retryable": outcome.retryable, "killed": outcome.killed, "published": outcome.published}
                outcome = self._failure(outcome.error, None, **details)
            if self._has_been_up:
                crashes = 0 if time.monotonic() - since > MAX_RESTART_DELAY else crashes
                await self._pause_before_restart(str(outcome.error), crashes := crashes + 1)
                continue
            if await outages.waited_out(outcome):
                self._note_waiting(stage.id, False)
                continue
            if outcome.killed and (kills := kills + 1) < MAX_KILLS:
                self._run.log(Log("Its worker was killed. Trying again.", self._culprit(outcome), "warning"))
                continue
            record.failures += 1
            if not outcome.retryable or record.failures > stage.retries:
                return outcome
            delay = min(stage.retry_delay * 2 ** min(record.failures - 1, 30), max(MAX_RETRY_DELAY, stage.retry_delay))
            reason = f"Retry {record.failures} of {stage.retries} starts {delay:g} s after the failure."
            self._run.log(Log(f"{outcome.error} {reason}", self._culprit(outcome), "warning"))
            self.wait(reason)
            await asyncio.sleep(delay)
            self._note_waiting(stage.id, False)

    def _goes_on_elsewhere(self, outcome: Outcome) -> bool:
        """A lost worker says nothing about the stage, so it costs no retry."""
        self._record.interruptions += 1
        if self._record.interruptions >= MAX_INTERRUPTIONS and not self._is_endless:
            return False
        if self._has_been_up:
            self._set_health("restarting", f"{outcome.error} It is started again.")
        else:
            self._run.log(Log(f"{outcome.error} Trying again.", self._suspect(), "warning"))
        return True

    async def _pause_before_restart(self, error: str, crashes: int) -> None:
        delay = min(self._stage.retry_delay * 2 ** min(crashes - 1, 30), MAX_RESTART_DELAY)
        if self._is_live:  # Callers are waiting.
            delay = 0 if crashes == 1 else min(delay, MAX_LIVE_RESTART_DELAY)
        self._record.failures += 1
        self._set_health("restarting", reason := f"{error} It is started again in {delay:g} s.")
        self._run.save(self._record, "waiting", reason)
        await asyncio.sleep(delay)

    def _set_health(self, health: str, text: str) -> None:
        run, name = self._run, self._stage.id
        before, run.health[name] = run.health.get(name), health
        run.log(Log(text, name, "info" if health == "healthy" else "warning"))
        if health == "healthy":
            self._note_healthy(self._stage)
        elif before in (None, "healthy"):
            run.announce("run.unhealthy", text)

    def wait(self, reason: str) -> None:
        self._run.save(self._record, "waiting", reason)
        self._note_waiting(self._stage.id, True)

    async def _attempt(self) -> Outcome:
        stage = self._stage
        if not stage.timeout:
            return await self._work()
        try:
            async with asyncio.timeout(None) as self._limit:
                return await self._work()
        except TimeoutError:
            return Outcome(f"It took longer than its `timeout` of {stage.timeout:g} s.", retryable=True)

    async def _work(self) -> Outcome:
        run, stage, priority = self._run, self._stage, self._run.record.request.priority
        calls = stage.steps[0].calls
        if run.flight:
            await run.flight.await_states(stage)
        # A step that only waits for a sub-workflow holds no slot, so nesting works in a pool of one.
        pool = self._engine.pool(stage.pool, stage.own_slots) if stage.pool and not calls else None
        lanes = [(f"the pool '{stage.pool}'", pool)] if pool else []
        lanes += [(what, self._engine.lane(f"limit/{what}", size)) for what, size in stage.limits]
        with ExitStack() as held:
            for what, slots in lanes:
                held.callback(slots.give_back, ticket := slots.request(priority))
                if not ticket.done():
                    run.save(self._record, "queued", f"All {slots.size} slots of {what} are taken.")
                    await ticket
            run.save(self._record, "queued", _QUEUED)
            job = stage_job(run, stage, self._record.attempt)
            # The attempt's number, and all that the stage builds on, are on disk before anything runs.
            await self._engine.store.durable()
            if self._is_live:
                realtime.make_live(run, job)
                await realtime.recover_live_rejects(run)
            job.placement, self._is_evicted = placement(run, stage, job), False
            if self._is_endless:
                outcome = await run_until_stopped(run, job, self._on_event)
                if self._is_evicted:
                    return Outcome(f"The worker '{run.workers.get(stage.id)}' is being drained.", lost=True)
            else:
                outcome = await self._engine.executor.run(job, self._on_event, priority=priority)
        if stage.undoes and not outcome.error:
            await undo_on_former_workers(run, stage, job)
        outcome.secrets = "" if outcome.error else run.digest_of_secrets(stage)
        for finish in self._engine.after_job:
            await finish(run, job, outcome)
        if calls and outcome.key:
            await run_calls(run, stage, outcome, self.wait)
        if stage.steps[0].awaits_approval and not outcome.error and outcome.steps[stage.id].status == "completed":
            if self._limit:
                self._limit.reschedule(None)  # Its time counts from the question, which may be older than this attempt.
            await await_approval(run, stage, job, outcome, self.wait)
        if run.plan.outputs and not outcome.error:
            outputs = (step for step in job.steps if step.id in run.plan.outputs and step.id in outcome.steps)
            done = (step for step in outputs if outcome.steps[step.id].status == "completed")
            outcome.files = {step.id: step.given for step in done if step.given and step.given.key}
        return outcome

    async def _publish(self) -> Outcome:
        run, record = self._run, self._record
        writers = [run.stages[name] for name in self._stage.publishes]
        files = [file for w in writers if w.status == "completed" and w.outcome for file in w.outcome.staged]
        check_clashes(files)
        if run.record.trigger == FILE and self._stage.id == FINAL_PUBLISH:
            record.started_at = record.started_at or time.time()
            return await run.flight.commit(files) if run.flight else Outcome("Its collection was interrupted.")
        if not files:
            return Outcome()
        claim_files(run, [file.path for file in files if not file.adds])
        record.started_at = record.started_at or time.time()
        run.save(record, "running")
        async with AsyncExitStack() as destinations:
            for path in sorted({file.path for file in files}):
                await destinations.enter_async_context(self._engine.destination(path))
            for prepare in self._engine.before_publish:
                await prepare([file.path for file in files])
            await self._engine.store.durable()
            outcome = await publish(run, files, repeat=record.attempt > 1)
        for listener in self._engine.on_publish:
            listener(run, outcome.published)
        for file in (file for file in files if file.path in outcome.published):
            run.log(Log(f"Published {file.path}.", file.step))
        return outcome

    def _on_event(self, event: Event) -> None:
        run = self._run
        try:
            if isinstance(event, Started):
                self._record.started_at = self._record.started_at or time.time()
                note_worker(run, self._stage, event.worker)
                self._note_running()
                if self._limit and self._stage.timeout:
                    self._limit.reschedule(asyncio.get_running_loop().time() + self._stage.timeout)
            elif isinstance(event, Waiting):
                run.save(self._record, "queued", event.reason or _QUEUED)
            elif isinstance(event, Evicted):
                self._is_evicted = True
            elif isinstance(event, Health):
                health = "healthy" if event.healthy else "unhealthy"
                if self._is_live and event.healthy:
                    realtime.note_start(run)
                if self._stage.endless and run.health.get(self._stage.id, "unhealthy") != health:
                    self._set_health(health, f"'{self._stage.id}' is {health}.")
            elif isinstance(event, Traffic | Rejected):
                realtime.note(run, event)
            elif isinstance(event, Progress):
                run.progress[event.step] = event
                self._engine.changed(run.record.id)
            else:
                event.step = event.step or self._suspect()
                run.log(event)
        except (StoreError, LostRun):
            pass  # The stage's next write meets the same, where it can be raised.

    def _note_running(self) -> None:
        """A short stage has ended before anyone could read this in the store, so the write waits a moment."""
        record = self._record
        record.status, record.reason = "running", None
        self._engine.changed(self._run.record.id)

        def save() -> None:
            with suppress(StoreError, LostRun):
                if record.status == "running":
                    self._run.save(record, "running")

        self._stop_noting()
        self._noting = asyncio.get_running_loop().call_later(_BRIEF_SECONDS, save)

    def _stop_noting(self) -> None:
        if self._noting:
            self._noting.cancel()

    def _suspect(self) -> str:
        """The step to blame for what happens to the stage as a whole: a user's code, if it has any."""
        return next((step.id for step in self._stage.steps if step.code), self._stage.id)

    def _culprit(self, outcome: Outcome) -> str | None:
        return next((name for name, report in outcome.steps.items() if report.status == "failed"), None)

    def _failure(self, message: str, culprit: str | None = None, **details: Any) -> Outcome:
        if self._stage.publishes:
            return Outcome(f"Publishing failed. {message}", **details)
        culprit = culprit or self._suspect()
        steps = {step.id: StepReport("failed" if step.id == culprit else "cancelled") for step in self._stage.steps}
        return Outcome(f"Step '{culprit}' failed. {message}", steps=steps, **details)

    def _end(self, status: Status, outcome: Outcome | None) -> None:
        run, record = self._run, self._record
        if outcome and run.masked:
            outcome.error = outcome.error and run.mask(outcome.error)
            for report in outcome.steps.values():
                report.attributes = _masked(report.attributes, run.mask)
        if outcome:
            outcome.worker = run.workers.get(self._stage.id, "")
        record.outcome, record.finished_at = outcome, time.time()
        run.save(record, status)
        if run.flight and outcome and not outcome.error:
            run.flight.leave_states(self._stage, outcome)
        if outcome and outcome.error:
            run.log(Log(outcome.error, self._culprit(outcome), "error"))
        elif outcome:
            for name, report in outcome.steps.items():
                if name in run.plan.steps:  # The planner's own are nobody's concern unless they fail.
                    run.log(Log(_summary(report), name))


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def _summary(report: StepReport) -> str:
    if report.status == "skipped":
        return f"Skipped. {report.reason}"
    counts = {"in": report.rows_in, "out": report.rows_out, "rejected": report.rejected or None}
    rows = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count is not None)
    return f"Completed in {report.seconds:.3f} s." + (f" Rows: {rows}." if rows else "")
