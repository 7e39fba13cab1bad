"""Moving the queue past one file. Each way to do so is one transaction of the store."""

import time
from contextlib import suppress

from msgspec.structs import replace

from towpath.engine.batches.flight import file_of
from towpath.engine.context import ActiveRun
from towpath.jobs import Arrival, Log, Remainder, Rules, Staged, State
from towpath.spool import SpoolError, state_key
from towpath.store.batches import BatchRecord, Fate, Stop
from towpath.store.runs import LostRun


class Ledger:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._engine, self._store, self._workflow = run, run.engine, run.engine.store, run.record.workflow
        self.queue = self._store.batches.queue(self._workflow)
        self._outdated: dict[str, list[str]] = {}
        self._last_passed: str | None = None

    def original_of(self, file: Arrival, rules: Rules) -> BatchRecord | None:
        if not (rules.duplicates_within and file.digest):
            return None
        return self._store.batches.original_of(self._workflow, file.digest, time.time() - rules.duplicates_within)

    def remainder(self, run: ActiveRun, address: str, staged: list[Staged]) -> Remainder:
        source = replace(file_of(run), key=None) if file_of(run).path else None
        states = self.queue.states if staged else {}
        return Remainder(run.record.id, run.record.request.lineage, address, staged, source, states=states)

    def prepare(self, run: ActiveRun, remainder: Remainder) -> None:
        with self._store.atomic():
            self._save()
            self._store.batches.add(self._workflow, "prepared", file_of(run), remainder, None, has_rows=False)

    def commit(self, run: ActiveRun, remainder: Remainder) -> None:
        batch, before = run.record.request.batch, self.queue.states
        assert batch
        outcomes = (stage.outcome for stage in run.stages.values() if stage.outcome)
        with self._store.atomic():
            self.queue.sequence = batch.sequence
            self.queue.states = before | {step: state for each in outcomes for step, state in each.states.items()}
            self._pass(run, "committed", remainder)
            for listener in self._engine.on_commit:
                listener(run)
        self._outdated[run.record.id] = [
            state_key(self._workflow, step, name)
            for step, state in before.items()
            for name in set(state.files).difference(self.queue.states[step].files)
        ]

    def skip_duplicate(self, run: ActiveRun, address: str) -> Remainder:
        with self._store.atomic():
            self._tell(run, "batch.duplicate", run.record.reason or "")
            return self._pass(run, "duplicate", self.remainder(run, address, []))

    def set_aside(self, run: ActiveRun, copy: str, address: str) -> Remainder:
        with self._store.atomic():
            self._tell(run, "batch.set_aside", f"{file_of(run).name} is set aside. {run.record.error}")
            for listener in self._engine.on_set_aside:
                listener(run, copy)
            return self._pass(run, "set_aside", replace(self.remainder(run, address, []), is_bad=True))

    def _pass(self, run: ActiveRun, fate: Fate, remainder: Remainder) -> Remainder:
        file, batches, is_committed = file_of(run), self._store.batches, fate == "committed"
        if gap := self.gap(file):
            self._tell(run, "batch.gap", gap)
        if file.number and self._step_from_last(file) > 0:
            self.queue.numbers[file.number[0]] = file.number[1]
        reports = (each for stage in run.stages.values() if stage.outcome for each in stage.outcome.steps.values())
        has_rows = is_committed and any(each.rows_out or each.rejected for each in reports)
        if remainder.source:
            self.queue.stop = None
            batches.note_in_place(self._workflow, remainder.address, remainder.source)
        self._save()
        sequence = self.queue.sequence if is_committed else None
        batches.add(self._workflow, fate, file, remainder, sequence, has_rows=has_rows)
        self._last_passed = remainder.run
        return remainder

    def _save(self) -> None:
        """A store that fails loses what it has not synced, and this run is only stopped a moment later."""
        if self._last_passed and not self._store.batches.of_run(self._last_passed):
            raise LostRun(self._run.record.id)
        self._store.batches.save_if_held(self._run.record, self.queue)

    def stop_at(self, file: Arrival | None, reason: str = "", *, until_next_file: bool = False) -> None:
        record = self._run.record
        self.queue.stop = Stop(record.id, record.plan_id, file.surface, reason, until_next_file) if file else None
        self._save()

    def _tell(self, run: ActiveRun, event: str, text: str) -> None:
        self._run.log(Log(text, self._run.plan.collects, "warning"))
        run.announce(event, text)

    def _step_from_last(self, file: Arrival) -> int:
        """A counter of fixed width starts again at 0 or 1 after its highest number."""
        if not file.number or not (last := self.queue.numbers.get(file.number[0])):
            return 1
        step: int = int(file.number[1]) - int(last)
        span: int = 10 ** len(last)
        if len(last) != len(file.number[1]) or len(last) < 3 or abs(step) < 0.9 * span:
            return step
        return max(step + span - 1, 1) if step < 0 else step - span

    def gap(self, file: Arrival) -> str | None:
        if not file.number or (step := self._step_from_last(file)) <= 1:
            return None
        missing = f"{step - 1:,} files are" if step > 2 else "One file is"
        return f"{missing} missing between number {self.queue.numbers[file.number[0]]} and {file.name}."

    def remove_outdated(self, run_id: str) -> None:
        """The files of the state that this batch has replaced, once it is published."""
        spool, keys = self._engine.spool, self._outdated.pop(run_id, ())
        if keys and not (spool.is_being_copied or self._store.batches.is_unfinished(run_id)):
            spool.eventually(spool.delete, *keys)

    def _is_needed(self, step: str, state: State) -> bool:
        """The keys of a step that was removed stay for a rollback, but no longer than its `within`."""
        until = state.value.get("kept_until") if isinstance(state.value, dict) and "segments" in state.value else None
        return step in self._run.plan.steps or not until or until > time.time() * 1000

    async def remove_strays(self) -> None:
        """While no file is under way: what the state's folder holds besides the state."""
        self.queue.states = {step: state for step, state in self.queue.states.items() if self._is_needed(step, state)}
        spool = self._engine.spool
        needed = [self.queue.states, *(each.states for each in self._store.batches.unfinished(self._workflow))]
        kept = {state_key(self._workflow, step, name) for each in needed for step in each for name in each[step].files}
        with suppress(SpoolError):  # The next collection does it.
            found = await spool.ask(lambda: {each.key for each in spool.entries(state_key(self._workflow))})
            if found - kept and not spool.is_being_copied:
                # Had another server taken over before the listing, these could be its state.
                self._save()
                await self._store.durable()
                spool.eventually(spool.delete, *(found - kept))
