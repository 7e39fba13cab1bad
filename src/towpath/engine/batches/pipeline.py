"""Working through some files: several run at once, and each commits when all before it have."""

import asyncio
import os
from collections import deque

from towpath.engine.batches.file_runs import FileRuns, culprit_of, goes_to_table, has_changed, is_outage
from towpath.engine.batches.flight import Flight, file_of
from towpath.engine.batches.inbox import Inbox
from towpath.engine.batches.ledger import Ledger
from towpath.engine.batches.publisher import LostOutputs, Publisher
from towpath.engine.batches.remaking import put_in_place, source_again
from towpath.engine.batches.totals import Totals
from towpath.engine.context import ActiveRun
from towpath.engine.publishing import deliver, discard
from towpath.engine.stage_jobs import UnusableSettings
from towpath.errors import OUTPUT_GONE, StepError, existing_output
from towpath.jobs import Arrival, Log, Outcome, Remainder, Staged
from towpath.store.batches import Fate
from towpath.store.runs import ACTIVE, LostRun

_MOST_UNPUBLISHED = 256
_GROWN = "It has grown since it was collected, so its first records would count twice. Send the rest in a new file."


class BadFile(StepError):
    def __init__(self, file: Arrival, message: str, step: str | None = None, *, retryable: bool = False) -> None:
        super().__init__(message, retryable=retryable)
        self.file, self.step = file, step


class Pipeline:
    def __init__(self, run: ActiveRun, inbox: Inbox, totals: Totals) -> None:
        self._run, self._engine, self._store, self._inbox = run, run.engine, run.engine.store, inbox
        self._totals, self.ledger = totals, Ledger(run)
        self.publisher, self.runs = Publisher(run, inbox), FileRuns(run, totals, self.ledger)
        self._waiting, self._taken = deque[Arrival](), deque[Arrival]()
        self._flights: deque[Flight] = deque()
        self._prepared: tuple[Remainder, Flight | None] | None = None
        """A batch that commits if a table takes its rows. Until we know, nothing else may."""
        steps = (step for plan in run.plan.family() for stage in plan.stages for step in stage.steps)
        self._one_by_one = any(step.real_runs_only or step.awaits_approval for step in steps)

    async def recover(self) -> None:
        """Of the files that were under way, those that had committed go on, and the others never were."""
        flights = {}
        for record in self._store.runs.children(self._run.record.id):
            if (batch := self._store.batches.of_run(record.id)) and batch.status != "prepared":
                self._totals.count(batch.status, 0)
            if record.status in ACTIVE:
                flight = flights[record.id] = Flight(self._engine.resume(record), None, {})
                if not batch:
                    self._flights.append(flight)
                elif batch.status == "committed":
                    self.runs.land(flight.run)
                if batch and not batch.unfinished:
                    flight.release(Outcome())
            elif batch and batch.status == "committed":
                self._totals.add(self._store.runs.stages(record.id))
        for remainder in self._store.batches.unfinished(self._run.record.workflow):
            if remainder.awaits:
                self._prepared = remainder, flights.get(remainder.run)
            else:
                self.publisher.pending.append((remainder, flights.get(remainder.run)))
        await self._abandon()

    async def catch_up(self) -> None:
        """Finish what an outage or a crash has left half done."""
        await self._publish_all()
        if self._prepared and (refused := await self._ask_table(*self._prepared, repeat=True)):
            self._run.log(Log(f"{file_of(refused).name} has not committed, and is taken again.", level="warning"))
            await discard(refused)
        await self._publish_all()

    async def _publish_all(self) -> None:
        remade = set[str]()
        while True:
            try:
                return await self.publisher.drain()
            except LostOutputs as lost:
                if self._run.ending or lost.staged[0].temporary in remade:
                    raise
                remade.add(lost.staged[0].temporary)
                await self._remake(lost)

    async def _remake(self, lost: LostOutputs) -> None:
        """The batch runs again as it did, and of all that it makes only the lost outputs are kept."""
        first = self._engine.recalled(lost.remainder.run)
        try:
            run = self.runs.start_again(first, await source_again(self._inbox, first))
            self._flights.append(flight := Flight(run, None, lost.remainder.states))
            try:
                await flight.decided
                await put_in_place(flight, first, lost)
            finally:
                await self._abandon()
                self.runs.clear_up(run)
        except (StepError, UnusableSettings) as error:
            way_out = "" if lost.staged[0].remote else f" Or put a file to publish at {lost.staged[0].temporary}."
            raise StepError(
                f"{lost} The queue waits until it is made again. {error}{way_out}", retryable=True
            ) from None
        for each in lost.staged:
            self._run.log(Log(f"{each.path}: {OUTPUT_GONE} It has been made again.", each.step, "warning"))

    async def work_through(self, waiting: list[Arrival], taken: list[Arrival]) -> None:
        """It may leave files: when it is told to, and when one has changed."""
        parallel = 1 if self._one_by_one else self._inbox.rules.parallel
        self._waiting, self._taken = deque(waiting), deque(taken)
        try:
            while self._left and not (self._run.ending or self.publisher.failure):
                has_room, self.publisher.expects_more = len(self._flights) < parallel, True
                if any(asks(self._run) for asks in (*self._engine.gives_way, *self._engine.holds)):
                    self._waiting, self._taken = deque(), deque()
                if len(self.publisher.pending) > _MOST_UNPUBLISHED:
                    await self.publisher.drain()
                elif has_room and self._waiting and not self._taken:
                    self._taken += await self._inbox.take(self._waiting)
                elif has_room and self._taken and self._may_start(self._taken[0]):
                    await self._start(self._taken.popleft())
                elif self._flights:
                    await self._decide(self._flights[0])
        except (StepError, UnusableSettings):
            await self._abandon()
            await self.publisher.drain()
            raise
        await self._abandon()

    @property
    def _left(self) -> int:
        return len(self._waiting) + len(self._taken) + len(self._flights)

    def _may_start(self, file: Arrival) -> bool:
        """One that may turn out to be a duplicate, or bad, waits until it is at the front."""
        rules, under_way = self._inbox.rules, [file_of(flight.run).digest for flight in self._flights]
        may_be_duplicate = rules.duplicates_within and file.digest in under_way
        return not (under_way and (file.has_grown or may_be_duplicate or self.ledger.original_of(file, rules)))

    async def _start(self, file: Arrival) -> None:
        rules = self._inbox.rules
        if file.before and file.before[1] == file.digest:  # It was only touched.
            self._store.batches.note_in_place(self._run.record.workflow, rules.address, file)
        elif file.has_grown:
            await self._give_up_on(self.runs.unstarted(file, rules, "failed", _GROWN))
        elif original := self.ledger.original_of(file, rules):
            why = f"{file.name} has the content of {original.name} (run {original.run})."
            run = self.runs.unstarted(file, rules, "skipped", why)
            self._moved_past("duplicate", self.ledger.skip_duplicate(run, rules.address), None)
            self.runs.clear_up(run)
        else:
            run = self.runs.start(file, rules, ahead=len(self._flights))
            self._flights.append(Flight(run, self._flights[-1] if self._flights else None, self.ledger.queue.states))

    async def _decide(self, flight: Flight) -> None:
        await flight.decided
        run, file = flight.run, file_of(flight.run)
        # It may have waited long for its turn. Until the commit, the file can simply be taken again.
        local = [each.temporary for each in flight.staged or () if not each.remote]
        if local and not await asyncio.to_thread(all, map(os.path.exists, local)) and not self._run.ending:
            raise BadFile(file, f"{file.name}: {OUTPUT_GONE}", retryable=True)
        if self._run.ending or has_changed(run):
            await self._abandon()
            self._waiting, self._taken = deque(), deque()
        elif flight.staged is None or run.ending:
            await self._ended(self._flights.popleft())
            await self._give_up_on(run)
        else:
            self._check(file, flight.staged)
            await self._commit(flight, self.ledger.remainder(run, self._inbox.rules.address, flight.staged))

    def _check(self, file: Arrival, staged: list[Staged]) -> None:
        if self._inbox.rules.stops_at_gap and (gap := self.ledger.gap(file)):
            raise BadFile(file, f"{file.name}. {gap} Supply what is missing, or go on with `on_gap: alert`.")
        if taken := next(filter(self.publisher.will_write, staged), None):
            raise BadFile(file, f"{file.name}: {existing_output(taken.path)}", taken.step, retryable=True)

    async def _commit(self, flight: Flight, remainder: Remainder) -> None:
        """A table may still refuse the rows, so it has the last word."""
        remainder.awaits = next((each for each in remainder.staged if goes_to_table(flight.run, each)), None)
        if not remainder.awaits:
            self._committed(remainder, self._flights.popleft().run, flight)
            return
        await self.publisher.drain()
        if not flight.run.ending:
            self.ledger.prepare(flight.run, remainder)
            self._prepared = remainder, self._flights.popleft()
            if refused := await self._ask_table(remainder, flight, repeat=False):
                await self._give_up_on(refused, remainder.awaits.step)

    async def _ask_table(self, remainder: Remainder, flight: Flight | None, *, repeat: bool) -> ActiveRun | None:
        """Return the file's run if the table has refused. Raise if there is no telling."""
        run, staged = flight.run if flight else self._engine.recalled(remainder.run), remainder.awaits
        assert staged
        for prepare in self._engine.before_publish:
            await prepare([staged.path])
        await self._store.durable()
        async with self._engine.destination(staged.path):
            outcome = await deliver(run, staged, repeat)
        if outcome.error and (outcome.retryable or outcome.killed):
            raise StepError(f"{file_of(run).name} waits for {staged.path}. {run.mask(outcome.error)}", retryable=True)
        self._prepared = None
        with self._store.atomic():
            self._store.batches.withdraw(remainder.run)
            if not outcome.error:
                remainder.awaits, remainder.delivered = None, [staged]
                remainder.staged = [each for each in remainder.staged if each != staged]
                self._committed(remainder, run, flight)
                return None
        await self._store.durable()
        if flight:
            flight.release(Outcome(f"Step '{staged.step}' failed. {outcome.error}"))
            await asyncio.wait([run.task] if run.task else [])
        return run

    def _committed(self, remainder: Remainder, run: ActiveRun, flight: Flight | None) -> None:
        self.ledger.commit(run, remainder)
        if flight:
            self.runs.land(run)
        self._moved_past("committed", remainder, flight)

    async def _give_up_on(self, run: ActiveRun, culprit: str | None = None) -> None:
        file, rules = file_of(run), self._inbox.rules
        self._taken.extendleft(file_of(flight.run) for flight in reversed(self._flights))
        await self._abandon()
        self.runs.forget_results(run)
        if is_outage(run) or not (file.path and rules.sets_aside) or run.record.status == "cancelled":
            message = f"{file.name} (run {run.record.id}): {run.record.error}"
            raise BadFile(file, message, culprit or culprit_of(run), retryable=is_outage(run))
        self._check(file, [])
        if copy := await self._inbox.keep(file, f"rejects/{run.record.id}/file"):
            self._moved_past("set_aside", self.ledger.set_aside(run, copy, rules.address), None)
        else:
            self._waiting, self._taken = deque(), deque()

    def _moved_past(self, fate: Fate, remainder: Remainder, flight: Flight | None) -> None:
        self.publisher.add(remainder, flight)
        self._totals.count(fate, self._left)

    def interrupt(self) -> None:
        for flight in self._flights:
            flight.abandon()

    async def _ended(self, flight: Flight) -> None:
        flight.abandon()
        await asyncio.wait([flight.run.task] if flight.run.task else [])
        if flight.run.record.status in ACTIVE:
            raise LostRun(flight.run.record.id)

    async def _abandon(self) -> None:
        """Their runs have had no effect, and would only clutter the history."""
        self.interrupt()
        while self._flights:
            await self._ended(flight := self._flights.popleft())
            self._store.runs.delete(flight.run.record.id)
            self.runs.forget_results(flight.run)

    async def close(self, error: str) -> None:
        """What is not published stays staged, for the next collection."""
        flights = [flight for _, flight in (*self.publisher.pending, *filter(None, [self._prepared])) if flight]
        for flight in flights:
            flight.release(Outcome(f"{error} The next run finishes it."))
        await self.runs.all_landed([flight.run for flight in flights])
        await self._store.durable()
        if not self._prepared:
            await self.ledger.remove_strays()
