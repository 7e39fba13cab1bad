"""Moving the queue past one file. Each way to do so is one transaction of the store."""

import time

from msgspec.structs import replace

from towpath.engine.context import ActiveRun
from towpath.errors import StepError
from towpath.jobs import Arrival, Log, Remainder, Rules, Staged, State
from towpath.spool import state_key
from towpath.store.batches import BatchRecord, Fate, Stop


class Ledger:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._engine, self._store, self._workflow = run, run.engine, run.engine.store, run.record.workflow
        self.queue = self._store.batches.queue(self._workflow)
        self._outdated: dict[str, list[str]] = {}

    def original_of(self, file: Arrival, rules: Rules) -> BatchRecord | None:
        if not (rules.duplicates_within and file.digest):
            return None
        return self._store.batches.original_of(self._workflow, file.digest, time.time() - rules.duplicates_within)

    def check_gap(self, file: Arrival, rules: Rules) -> None:
        if rules.stops_at_gap and (gap := self._gap(file)):
            raise StepError(f"{gap} Supply what is missing, or go on with `on_gap: alert`.")

    def commit(self, run: ActiveRun, staged: list[Staged], states: dict[str, State], rules: Rules) -> Remainder:
        batch = run.record.request.batch
        assert batch
        before = self.queue.states
        with self._store.atomic():
            self.queue.sequence, self.queue.states = batch.sequence, before | states
            remainder = self._pass(run, "committed", rules, staged)
            for listener in self._engine.on_commit:
                listener(run)
        self._outdated[run.record.id] = [
            state_key(self._workflow, step, name)
            for step, state in before.items()
            for name in set(state.files).difference(self.queue.states[step].files)
        ]
        return remainder

    def skip_duplicate(self, run: ActiveRun, rules: Rules) -> Remainder:
        with self._store.atomic():
            self._tell(run, "batch.duplicate", run.record.reason or "")
            return self._pass(run, "duplicate", rules, [])

    def set_aside(self, run: ActiveRun, copy: str, rules: Rules) -> Remainder:
        with self._store.atomic():
            self._tell(run, "batch.set_aside", f"{_file(run).name} is set aside. {run.record.error}")
            for listener in self._engine.on_set_aside:
                listener(run, copy)
            return self._pass(run, "set_aside", rules, [])

    def _pass(self, run: ActiveRun, fate: Fate, rules: Rules, staged: list[Staged]) -> Remainder:
        file, batches, is_committed = _file(run), self._store.batches, fate == "committed"
        source = replace(file, key=None) if file.path else None
        remainder = Remainder(run.record.id, run.record.request.lineage, rules.address, staged, source)
        remainder.is_bad = fate == "set_aside"
        if gap := self._gap(file):
            self._tell(run, "batch.gap", gap)
        if file.number and self._step_from_last(file) > 0:
            self.queue.numbers[file.number[0]] = file.number[1]
        reports = (each for stage in run.stages.values() if stage.outcome for each in stage.outcome.steps.values())
        has_rows = is_committed and any(each.rows_out or each.rejected for each in reports)
        self.queue.stop = None if source else self.queue.stop
        batches.save_if_held(self._run.record, self.queue)
        sequence = self.queue.sequence if is_committed else None
        batches.add(self._workflow, fate, file, remainder, sequence, has_rows=has_rows)
        if source:
            batches.note_in_place(self._workflow, rules.address, source)
        return remainder

    def stop_at(self, file: Arrival, reason: str, *, until_next_file: bool = False) -> None:
        self.queue.stop = Stop(self._run.record.id, self._run.record.plan_id, file.surface, reason, until_next_file)
        self._store.batches.save_if_held(self._run.record, self.queue)

    def _tell(self, run: ActiveRun, event: str, text: str) -> None:
        self._run.log(Log(text, self._run.plan.collects, "warning"))
        run.announce(event, text)

    def _step_from_last(self, file: Arrival) -> int:
        """A counter of fixed width starts again at 0 or 1 after its highest number."""
        if not file.number or not (last := self.queue.numbers.get(file.number[0])):
            return 1
        step, span = int(file.number[1]) - int(last), 10 ** len(last)
        if len(last) != len(file.number[1]) or len(last) < 3 or abs(step) < 0.9 * span:
            return step
        return max(step + span - 1, 1) if step < 0 else step - span

    def _gap(self, file: Arrival) -> str | None:
        if not file.number or (step := self._step_from_last(file)) <= 1:
            return None
        missing = f"{step - 1:,} files are" if step > 2 else "One file is"
        return f"{missing} missing between number {self.queue.numbers[file.number[0]]} and {file.name}."

    def take_outdated(self, run_id: str) -> list[str]:
        """The files of the state that this batch has replaced. They may go once its commit is on disk."""
        return self._outdated.pop(run_id, [])

    def strays(self) -> list[str]:
        """While no file is under way: what the state's folder holds besides the state."""
        spool, states = self._engine.spool, self.queue.states
        return [
            state_key(self._workflow, step, name)
            for step in spool.names(state_key(self._workflow))
            for name in set(spool.names(state_key(self._workflow, step))).difference(states.get(step, State()).files)
        ]


def _file(run: ActiveRun) -> Arrival:
    assert run.record.request.batch
    return run.record.request.batch.file
