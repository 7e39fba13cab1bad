"""Runs, their stages and the plans that they pin."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec

from towpath.errors import NotFound, TowpathError
from towpath.jobs import Outcome
from towpath.planning.plan import Plan
from towpath.store.database import Database
from towpath.store.epochs import Epochs
from towpath.store.run_ids import id_at, new_run_id
from towpath.store.run_records import FILE, Batch, Replay, Request, RunRecord, StageRecord
from towpath.views.runs import ACTIVE, Status

__all__ = [
    "ACTIVE",
    "FILE",
    "SHIPPED_TASKS",
    "Batch",
    "LostRun",
    "Replay",
    "Request",
    "RunRecord",
    "Runs",
    "StageRecord",
    "Status",
    "id_at",
    "new_run_id",
]

_IS_ACTIVE = "status IN ('queued', 'running', 'waiting')"
SHIPPED_TASKS = ("towpath-clean-up", "towpath-database")
_IS_NEWS = f"NOT (+workflow IN {SHIPPED_TASKS} AND +trigger = 'cron' AND +status <> 'failed')"
"""Their routine runs are listed only under their names."""


class LostRun(TowpathError):
    """The run has ended, or another owner has taken it over."""


_RUN_COLUMNS = ", ".join(RunRecord.__struct_fields__)
_STAGE_COLUMNS = ", ".join(StageRecord.__struct_fields__)
_SAVE_STAGE = (
    f"INSERT INTO stages (run_id, {_STAGE_COLUMNS}) SELECT id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
    " FROM runs WHERE id = ? AND epoch = ?"
    " ON CONFLICT (run_id, id) DO UPDATE SET status = excluded.status, attempt = excluded.attempt,"
    " failures = excluded.failures, reason = excluded.reason, outcome = excluded.outcome,"
    " started_at = excluded.started_at, finished_at = excluded.finished_at, warning = excluded.warning,"
    " interruptions = excluded.interruptions, workers = excluded.workers"
    f" WHERE stages.attempt <= excluded.attempt AND stages.{_IS_ACTIVE}"
)
_encode = msgspec.json.Encoder().encode
_decode_request = msgspec.json.Decoder(Request).decode
_decode_outcome = msgspec.json.Decoder(Outcome).decode


class Runs:
    def __init__(self, database: Database) -> None:
        self._db, self._locks, self._run_locks = database, database.locks, database.run_locks
        self._plan = lru_cache(256)(self._load_plan)
        self._epochs = Epochs(database)

    def plan(self, plan_id: str) -> Plan:
        self._locks.require(self._run_locks.of_plan(plan_id))
        return self._plan(plan_id)

    def add_plan(self, plan: Plan, *, shared: bool = True) -> str:
        """Equal plans are stored once. One that is not `shared` can be deleted again."""
        text = _encode(plan)
        plan_id = sha256(text).hexdigest()[:24] if shared else new_run_id()
        stored = self._run_locks.seal_plan(text.decode(), plan_id)
        self._db.send("INSERT INTO plans VALUES (?, ?) ON CONFLICT DO NOTHING", (plan_id, stored))
        return plan_id

    def delete_plan(self, plan_id: str) -> None:
        self._db.send("DELETE FROM plans WHERE id = ?", (plan_id,))

    def _load_plan(self, plan_id: str) -> Plan:
        stored = self._db.row("SELECT plan FROM plans WHERE id = ?", (plan_id,))[0]
        return msgspec.json.decode(self._locks.open(stored, plan_id), type=Plan)

    def add(self, run: RunRecord) -> bool:
        """False if its unique key is taken."""
        guards = self._run_locks.of_new_run(run.workflow, run.plan_id, run.parent or run.request.replay_of, run.trigger)
        reason, error = (self._locks.seal(text, guards, run.id) for text in (run.reason, run.error))
        values = list(msgspec.structs.astuple(msgspec.structs.replace(run, reason=reason, error=error)))
        values[3] = self._run_locks.seal_request(_encode(run.request).decode(), guards, run.id)
        values += run.request.dry_run, run.request.replay_of
        sql = f"INSERT INTO runs ({_RUN_COLUMNS}, dry_run, replay_of) VALUES ({', '.join('?' * len(values))})"
        if run.unique_key is None:
            self._db.send(sql, values)
        elif not self._db.write(f"{sql} ON CONFLICT DO NOTHING", values):
            return False
        if run.status in ACTIVE:
            self._epochs.of_active_runs()[run.id] = run.epoch
        return True

    def get(self, run_id: str) -> RunRecord:
        if not (found := self._where("id = ?", [run_id])):
            raise NotFound(f"There is no run '{run_id}'. `towpath runs` lists them.")
        return found[0]

    def with_unique_key(self, key: str) -> RunRecord | None:
        return next(iter(self._where("unique_key = ?", [key])), None)

    def active(self) -> list[RunRecord]:
        return sorted(self._where(_IS_ACTIVE, []), key=lambda run: run.id)

    def scheduled_between(self, workflow: str, start: float, end: float) -> list[RunRecord]:
        return self._where(
            "workflow = ? AND scheduled_at BETWEEN ? AND ? ORDER BY scheduled_at", [workflow, start, end]
        )

    def last_started(self, workflow: str) -> RunRecord | None:
        condition = "workflow = ? AND +status <> 'skipped' AND version IS NOT NULL AND dry_run = 0"
        return next(iter(self._where(f"{condition} ORDER BY id DESC LIMIT 1", [workflow])), None)

    def children(self, parent: str) -> list[RunRecord]:
        return self._where("parent = ? ORDER BY id", [parent])

    def newest(
        self,
        limit: int,
        *,
        workflow: str | None = None,
        status: str | None = None,
        trigger: str | None = None,
        parent: str | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> list[RunRecord]:
        """Runs of sub-workflows are listed only under their caller or their workflow's name; previews never."""
        filters = {
            "workflow = ?": workflow,
            "status = ?": status,
            "trigger = ?": trigger,
            "parent = ?": parent,
            "id < ?": before,
            "id > ?": after,
        }
        given = {condition: value for condition, value in filters.items() if value is not None}
        conditions = [*given, "trigger <> 'preview'"]
        conditions += [] if parent or workflow or trigger else ["parent IS NULL", _IS_NEWS]
        return self._where(f"{' AND '.join(conditions)} ORDER BY id DESC LIMIT ?", [*given.values(), limit])

    def count(self, status: str, *, after: str, limit: int) -> int:
        """Runs of sub-workflows count too, so that it reads no more than `limit` entries of an index."""
        matching = "SELECT 1 FROM runs WHERE status = ? AND id > ?"
        return int(self._db.row(f"SELECT count(*) FROM ({matching} LIMIT ?) AS found", (status, after, limit))[0])

    def unresolved_failures(self, workflows: list[str]) -> list[str]:
        """The id of each one's latest failed run, unless a later run has completed. Drafts and dry runs don't count."""
        latest = (
            "SELECT id FROM runs WHERE workflow = names.value AND status = ? AND version IS NOT NULL"
            " AND +trigger <> 'preview' AND dry_run = 0 ORDER BY id DESC LIMIT 1"
        )
        rows = self._db.rows(
            f"SELECT ({latest}), ({latest}) FROM json_each(?) AS names",
            ("failed", "completed", _encode(workflows).decode()),
        )
        return sorted((failure for failure, success in rows if (failure or "") > (success or "")), reverse=True)

    def _where(self, condition: str, values: Sequence[Any]) -> list[RunRecord]:
        return list(map(self._run, self._db.rows(f"SELECT {_RUN_COLUMNS} FROM runs WHERE {condition}", values)))

    def _run(self, row: Any) -> RunRecord:
        run = RunRecord(*row)
        request, (run.reason, run.error) = self._run_locks.as_the_caller_sees(run.id, row[3], run.reason, run.error)
        run.request = _decode_request(request)
        return run

    def update_if_owned(self, run: RunRecord) -> None:
        reason, error = (self._run_locks.seal(text, run.id) for text in (run.reason, run.error))
        sql = "UPDATE runs SET status = ?, reason = ?, error = ?, started_at = ?, finished_at = ?"
        sql += f" WHERE id = ? AND epoch = ? AND +{_IS_ACTIVE}"
        values = run.status, reason, error, run.started_at, run.finished_at, run.id, run.epoch
        self._db.begin()
        if (epochs := self._epochs.of_active_runs()).pop(run.id, None) == run.epoch:
            self._db.send(sql, values)
        elif not self._db.write(sql, values):
            raise LostRun(run.id)
        if run.status in ACTIVE:
            epochs[run.id] = run.epoch

    def take_over(self, run: RunRecord, owner: str) -> bool:
        """From here on, the previous owner can write nothing about the run."""
        changed = self._db.write(
            f"UPDATE runs SET owner = ?, epoch = epoch + 1 WHERE id = ? AND epoch = ? AND +{_IS_ACTIVE}",
            (owner, run.id, run.epoch),
        )
        run.owner, run.epoch = owner, run.epoch + 1
        self._epochs.announce_take_over()
        return bool(changed)

    def ask_to_cancel(self, run_id: str, actor: str) -> bool:
        sql = f"UPDATE runs SET cancelled_by = coalesce(cancelled_by, ?) WHERE id = ? AND +{_IS_ACTIVE}"
        return bool(self._db.write(sql, (actor, run_id)))

    def delete(self, run_id: str) -> None:
        for child in self.children(run_id):
            self.delete(child.id)
        self._db.send("DELETE FROM runs WHERE id = ?", (run_id,))
        self._epochs.of_active_runs().pop(run_id, None)

    def save_stage_if_owned(self, run: RunRecord, stage: StageRecord) -> None:
        """A stage that has ended never changes, and an older attempt never overwrites a newer one."""
        outcome = _encode(stage.outcome).decode() if stage.outcome else None
        reason, warning = stage.reason, stage.warning
        self._db.hold_settled_rows()
        if self._locks.exist():
            reason, outcome, warning = (self._run_locks.seal(text, run.id) for text in (reason, outcome, warning))
        self._db.send(
            _SAVE_STAGE,
            (
                *(stage.id, stage.status, stage.attempt, stage.failures, reason, outcome),
                *(stage.started_at, stage.finished_at, warning, stage.interruptions, stage.workers, run.id, run.epoch),
            ),
        )
        if (epochs := self._epochs.of_active_runs()).get(run.id) != run.epoch:
            if not (row := self._db.row("SELECT status FROM runs WHERE id = ? AND epoch = ?", (run.id, run.epoch))):
                raise LostRun(run.id)
            if row[0] in ACTIVE:
                epochs[run.id] = run.epoch

    def stages(self, run_id: str) -> dict[str, StageRecord]:
        self._run_locks.require(run_id)
        rows = self._db.rows(f"SELECT {_STAGE_COLUMNS} FROM stages WHERE run_id = ? ORDER BY id", (run_id,))
        stages = {row[0]: StageRecord(*row) for row in rows}
        for stage, row in zip(stages.values(), rows, strict=True):
            stage.outcome = row[5] and _decode_outcome(self._locks.open(row[5], run_id))
            stage.reason, stage.warning = (self._locks.open(text, run_id) for text in (stage.reason, stage.warning))
        return stages
