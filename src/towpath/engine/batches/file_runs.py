"""The runs that a collection starts, one for each file, and what each leaves in the spool."""

import asyncio
import time
from hashlib import sha256

from msgspec.structs import replace

from towpath.engine.batches.flight import file_of
from towpath.engine.batches.ledger import Ledger
from towpath.engine.batches.totals import Totals
from towpath.engine.context import ActiveRun
from towpath.jobs import Arrival, Outcome, Rules, Staged
from towpath.planning.files import FILE_INTERFACES, remote_resource
from towpath.spool import TROUBLE
from towpath.store.runs import FILE, Batch, RunRecord, Status, new_run_id


class FileRuns:
    def __init__(self, collection: ActiveRun, totals: Totals, ledger: Ledger) -> None:
        self._collection, self._engine, self._totals, self._ledger = collection, collection.engine, totals, ledger
        self._spool = collection.engine.spool
        self._landing: set[ActiveRun] = set()
        self.late_failure: str | None = None
        """Of a step that follows a commit."""

    def start(self, file: Arrival, rules: Rules, *, ahead: int) -> ActiveRun:
        return self._engine.start(self._record(file, rules, ahead), self._collection.params)

    def start_again(self, first: ActiveRun, file: Arrival) -> ActiveRun:
        """With the plan, the parameters and the sequence number that a batch has committed with."""
        own, old = self._collection.record, first.record
        assert old.request.batch
        request = replace(old.request, batch=replace(old.request.batch, file=file))
        record = RunRecord(new_run_id(), own.workflow, old.plan_id, request, own.owner, time.time(), old.version, FILE)
        record.parent, record.started_by, record.scheduled_at = own.id, old.started_by, old.scheduled_at
        return self._engine.start(record, self._collection.params if old.parent == own.id else None)

    def unstarted(self, file: Arrival, rules: Rules, status: Status, why: str) -> ActiveRun:
        record = self._record(file, rules, 0)
        record.status, record.error, record.reason = (status, why, None) if status == "failed" else (status, None, why)
        self._engine.record_unstarted(record)
        return ActiveRun(self._engine, record, self._collection.plan, self._collection.params)

    def _record(self, file: Arrival, rules: Rules, ahead: int) -> RunRecord:
        own, sequence = self._collection.record, self._ledger.queue.next_sequence(rules) + ahead
        # A file that is taken again has the same idempotency keys.
        key = sha256(f"{own.workflow}/{file.path or own.id}/{file.digest}/{sequence}".encode()).hexdigest()[:24]
        request = replace(own.request, key=key, batch=Batch(file, sequence, rules.digits), digest=None, files=[])
        request.lane = request.not_before = request.retry_of = None
        record = RunRecord(new_run_id(), own.workflow, own.plan_id, request, own.owner, time.time(), own.version, FILE)
        record.parent, record.started_by, record.scheduled_at = own.id, own.started_by, own.scheduled_at
        return record

    def land(self, run: ActiveRun) -> None:
        """It has committed. Once it has ended too, it counts in the totals."""

        def landed(_: object) -> None:
            self._landing.discard(run)
            if run.record.finished_at:
                self._totals.add(run.stages)
                self._ledger.remove_outdated(run.record.id)
                self.clear_up(run)
                if run.record.error and not self.late_failure:
                    self.late_failure = f"{file_of(run).name} (run {run.record.id}) has committed. {run.record.error}"

        assert run.task
        self._landing.add(run)
        run.task.add_done_callback(landed)

    async def all_landed(self, others: list[ActiveRun]) -> None:
        await asyncio.gather(*(run.task for run in (*self._landing, *others) if run.task))
        await asyncio.sleep(0)

    def clear_up(self, run: ActiveRun) -> None:
        """A collection may go on for days, so it clears up after each file. A replayed file is the error store's."""
        self._remove_tables(run)
        if (file := file_of(run)).path and file.key:
            self._spool.eventually(self._spool.remove, file.key.rpartition("/")[0])

    def forget_results(self, run: ActiveRun) -> None:
        self._remove_tables(run)
        self._spool.eventually(self._remove_rejects, f"rejects/{run.record.id}")

    def _remove_rejects(self, folder: str) -> None:
        """Not the folders in it. By now, the file may have been set aside there."""
        self._spool.delete(*(each.key for each in self._spool.entries(folder) if each.key.rpartition("/")[0] == folder))
        self._spool.prune(folder)

    def _remove_tables(self, run: ActiveRun) -> None:
        outcomes = (stage.outcome for stage in run.stages.values() if stage.outcome)
        if keys := [part.key for outcome in outcomes for parts in outcome.tables.values() for part in parts]:
            self._spool.eventually(self._spool.delete, *keys)


def _failures(run: ActiveRun) -> list[Outcome]:
    return [stage.outcome for stage in run.stages.values() if stage.outcome and stage.status == "failed"]


def culprit_of(run: ActiveRun) -> str | None:
    return next((name for each in _failures(run) for name, r in each.steps.items() if r.status == "failed"), None)


def is_outage(run: ActiveRun) -> bool:
    """Every exception in a user's function is worth a retry, but says nothing of an outage."""
    culprit = culprit_of(run)
    if any(TROUBLE in (each.error or "") for each in _failures(run)):
        return True
    return any(each.retryable for each in _failures(run)) and not (culprit and run.plan.step(culprit).code)


def has_changed(run: ActiveRun) -> bool:
    """Whether it has read something else than what was hashed."""
    stage, file = run.stages.get(run.plan.steps[run.plan.collects or ""]), file_of(run)
    return bool(stage and stage.outcome and stage.outcome.sources.get(file.path, file.surface) != file.surface)


def goes_to_table(run: ActiveRun, staged: Staged) -> bool:
    return staged.remote and remote_resource(run.plan.step(staged.step))["interface"] not in FILE_INTERFACES
