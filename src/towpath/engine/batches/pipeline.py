"""Working through some files: several run at once, and each commits when all before it have."""

import asyncio
import time
from collections import deque
from hashlib import sha256

from msgspec.structs import replace

from towpath.engine.batches.flight import Flight
from towpath.engine.batches.inbox import Inbox
from towpath.engine.batches.ledger import Ledger
from towpath.engine.batches.publisher import Publisher
from towpath.engine.batches.totals import Totals
from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import UnusableSettings
from towpath.errors import StepError, existing_output
from towpath.jobs import Arrival, Outcome, Remainder
from towpath.store.batches import Fate
from towpath.store.runs import ACTIVE, FILE, Batch, LostRun, RunRecord, Status, new_run_id

_MOST_UNPUBLISHED = 256


class BadFile(StepError):
    def __init__(self, file: Arrival, message: str, step: str | None = None, *, retryable: bool = False) -> None:
        super().__init__(message, retryable=retryable)
        self.file, self.step = file, step


class Pipeline:
    def __init__(self, run: ActiveRun, inbox: Inbox, totals: Totals) -> None:
        self._run, self._engine, self._store, self._inbox = run, run.engine, run.engine.store, inbox
        self._totals, self.ledger = totals, Ledger(run)
        self.publisher = Publisher(run, inbox)
        self._flights: deque[Flight] = deque()
        self._landing: set[ActiveRun] = set()
        """They have committed, and have not ended yet."""
        self.late_failure: str | None = None
        """Of a step that follows a commit."""
        steps = (step for plan in run.plan.family() for stage in plan.stages for step in stage.steps)
        self._one_by_one = any(step.real_runs_only or step.awaits_approval for step in steps)

    async def recover(self) -> None:
        """Of the files that were under way, those that had committed go on, and the others never were."""
        flights = {}
        for record in self._store.runs.children(self._run.record.id):
            batch = self._store.batches.of_run(record.id)
            if batch:
                self._totals.count(batch.status, 0)
            if record.status in ACTIVE:
                flight = flights[record.id] = Flight(self._engine.resume(record), None, {})
                if not batch:
                    flight.abandon()
                    self._flights.append(flight)
                    continue
                self._land(flight.run)
                if not batch.unfinished:
                    flight.release(Outcome())
            elif batch and batch.status == "committed":
                self._totals.add(self._store.runs.stages(record.id))
        for remainder in self._store.batches.unfinished(self._run.record.workflow):
            self.publisher.pending.append((remainder, flights.get(remainder.run)))
        await self.abandon()
        self._remove(self.ledger.strays())

    async def work_through(self, waiting: deque[Arrival], taken: deque[Arrival]) -> None:
        """It may leave files: when it is told to, and when one has changed."""
        parallel = 1 if self._one_by_one else self._inbox.rules.parallel
        try:
            while (waiting or taken or self._flights) and not (self._run.ending or self.publisher.failure):
                if self._gives_way():
                    waiting.clear()
                    taken.clear()
                self.publisher.expects_more = bool(waiting or taken or self._flights)
                if len(self.publisher.pending) > _MOST_UNPUBLISHED:
                    await self.publisher.drain()
                elif waiting and not taken and len(self._flights) < parallel:
                    taken += await self._inbox.take(waiting)
                elif taken and len(self._flights) < parallel and self._may_start(taken[0]):
                    await self._start(taken.popleft(), len(waiting) + len(taken))
                elif self._flights and not await self._decide(len(waiting) + len(taken)):
                    break
        except (StepError, UnusableSettings):
            await self.abandon()
            await self.publisher.drain()
            raise
        await self.abandon()

    def _gives_way(self) -> bool:
        return any(asks(self._run) for asks in (*self._engine.gives_way, *self._engine.holds))

    def _may_start(self, file: Arrival) -> bool:
        """One that may turn out to be a duplicate, or bad, waits until it is at the front."""
        return not self._flights or not (
            file.has_grown
            or self.ledger.original_of(file, self._inbox.rules)
            or (self._inbox.rules.duplicates_within and any(_file(f.run).digest == file.digest for f in self._flights))
        )

    async def _start(self, file: Arrival, behind: int) -> None:
        rules = self._inbox.rules
        if file.before and file.before[1] == file.digest:  # It was only touched.
            self._store.batches.note_in_place(self._run.record.workflow, rules.address, file)
        elif file.has_grown:
            error = "It has grown since it was collected, and its first records would count twice."
            await self._give_up_on(
                self._unstarted(file, "failed", f"{error} Send the new ones in another file."), behind
            )
        elif not self._run.record.request.replay and (original := self.ledger.original_of(file, rules)):
            run = self._unstarted(
                file, "skipped", f"{file.name} has the content of {original.name} (run {original.run})."
            )
            self._moved_past("duplicate", self.ledger.skip_duplicate(run, rules), None, behind)
        else:
            run = self._engine.start(self._record(file), self._run.params)
            self._flights.append(Flight(run, self._flights[-1] if self._flights else None, self.ledger.queue.states))
            return
        self._remove([file.key] if file.key else [])

    def _record(self, file: Arrival) -> RunRecord:
        own, rules = self._run.record, self._inbox.rules
        sequence = self.ledger.queue.next_sequence(rules) + len(self._flights)
        key = sha256(f"{own.workflow}/{file.path or own.id}/{file.digest}/{sequence}".encode()).hexdigest()[:24]
        request = replace(own.request, key=key, batch=Batch(file, sequence, rules.digits), digest=None, files=[])
        request.lane = request.not_before = request.retry_of = None
        record = RunRecord(new_run_id(), own.workflow, own.plan_id, request, own.owner, time.time(), own.version, FILE)
        record.parent, record.started_by, record.scheduled_at = own.id, own.started_by, own.scheduled_at
        return record

    def _unstarted(self, file: Arrival, status: Status, why: str) -> ActiveRun:
        record = self._record(file)
        record.status, record.error, record.reason = (status, why, None) if status == "failed" else (status, None, why)
        self._engine.record_unstarted(record)
        return ActiveRun(self._engine, record, self._run.plan, self._run.params)

    async def _decide(self, behind: int) -> bool:
        """On the first file. Return whether those behind it still hold."""
        flight = self._flights[0]
        await flight.decided
        run, file, rules = flight.run, _file(flight.run), self._inbox.rules
        if self._run.ending or self._has_changed(run):
            return False
        if flight.staged is None or run.ending:
            flight.abandon()
            await asyncio.wait([run.task] if run.task else [])
            if run.record.status in ACTIVE:
                raise LostRun(run.record.id)
            self._flights.popleft()
            await self.abandon()
            await self._give_up_on(run, behind)
            return False
        try:
            self.ledger.check_gap(file, rules)
            if taken := next((each.path for each in flight.staged if self.publisher.will_write(each)), None):
                raise existing_output(taken)
        except StepError as error:
            raise BadFile(file, str(error), retryable=error.retryable) from None
        remainder = self.ledger.commit(run, flight.staged, flight.states, rules)
        self._land(self._flights.popleft().run)
        self._moved_past("committed", remainder, flight, behind + len(self._flights))
        return True

    def _has_changed(self, run: ActiveRun) -> bool:
        stage, file = run.stages.get(run.plan.steps[run.plan.collects or ""]), _file(run)
        return bool(stage and stage.outcome and stage.outcome.sources.get(file.path, file.surface) != file.surface)

    async def _give_up_on(self, run: ActiveRun, behind: int) -> None:
        file, replay = _file(run), self._run.record.request.replay
        failed = [stage.outcome for stage in run.stages.values() if stage.outcome and stage.status == "failed"]
        culprit = next((name for each in failed for name, r in each.steps.items() if r.status == "failed"), None)
        # Every exception in a user's function is worth a retry, but says nothing of an outage.
        is_outage = any(each.retryable for each in failed) and not (culprit and run.plan.step(culprit).code)
        if is_outage or replay or run.record.status == "cancelled" or not self._inbox.rules.sets_aside:
            self._remove(_leftovers(run))
            raise BadFile(file, f"{file.name} (run {run.record.id}): {run.record.error}", culprit, retryable=is_outage)
        try:
            self.ledger.check_gap(file, self._inbox.rules)
        except StepError as error:
            raise BadFile(file, str(error)) from None
        if copy := await self._inbox.keep(file, f"rejects/{run.record.id}/file"):
            self._moved_past("set_aside", self.ledger.set_aside(run, copy, self._inbox.rules), None, behind)
        self._remove(_leftovers(run))

    def _moved_past(self, fate: Fate, remainder: Remainder, flight: Flight | None, behind: int) -> None:
        self.publisher.add(remainder, flight)
        self._totals.count(fate, behind)

    def _land(self, run: ActiveRun) -> None:
        def landed(_: object) -> None:
            self._landing.discard(run)
            if run.record.finished_at:
                self._totals.add(run.stages)
                self._remove([*_leftovers(run), *self.ledger.take_outdated(run.record.id)])
                if run.record.error and not self.late_failure:
                    self.late_failure = f"{_file(run).name} (run {run.record.id}) has committed. {run.record.error}"

        assert run.task
        self._landing.add(run)
        run.task.add_done_callback(landed)

    def interrupt(self) -> None:
        for flight in self._flights:
            flight.abandon()

    async def abandon(self) -> None:
        """Their runs have had no effect, and would only clutter the history."""
        self.interrupt()
        flights, self._flights = self._flights, deque()
        for run in (flight.run for flight in flights):
            await asyncio.wait([run.task] if run.task else [])
            self._store.runs.delete(run.record.id)
            self._engine.spool.remove(f"rejects/{run.record.id}")
            self._remove(_leftovers(run))

    async def close(self, error: str) -> None:
        """What has committed and is not published stays staged, for the next collection."""
        for _, flight in self.publisher.pending:
            if flight:
                flight.release(Outcome(f"{error} The next run finishes it."))
        while tasks := [run.task for run in self._landing if run.task]:
            await asyncio.wait(tasks)
            await asyncio.sleep(0)
        await self._store.durable()
        self._remove(self.ledger.strays())

    def _remove(self, keys: list[str]) -> None:
        for key in keys:
            self._engine.spool.path(key).unlink(missing_ok=True)


def _file(run: ActiveRun) -> Arrival:
    assert run.record.request.batch
    return run.record.request.batch.file


def _leftovers(run: ActiveRun) -> list[str]:
    """A collection may go on for days, so it clears up after each file. A replayed file is the error store's."""
    tables = (parts for stage in run.stages.values() if stage.outcome for parts in stage.outcome.tables.values())
    copy = None if run.record.request.replay else _file(run).key
    return [*filter(None, [copy]), *(part.key for parts in tables for part in parts)]
