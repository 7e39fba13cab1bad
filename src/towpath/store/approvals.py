"""What `approve` steps have asked, and what was decided."""

import time
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database

Verdict = Literal["pending", "approved", "declined", "lapsed"]


class Question(Message):
    message: str = ""
    approvers: list[str] | None = None
    rows: int | None = None
    sample: str | None = None
    """A key in the spool."""


class ApprovalRecord(Message):
    run_id: str
    step: str
    lineage: str
    question: Question
    requested_at: float
    status: Verdict
    decided_by: str | None
    decided_at: float | None
    comment: str


class Approvals:
    def __init__(self, database: Database) -> None:
        self._db = database

    def ask_once(self, run_id: str, step: str, lineage: str, question: Question) -> bool:
        """False if it was asked before."""
        added = self._db.write(
            "INSERT INTO approvals VALUES (?, ?, ?, ?, ?, 'pending', NULL, NULL, '') ON CONFLICT DO NOTHING",
            (
                run_id,
                step,
                lineage,
                self._db.run_locks.seal(msgspec.json.encode(question).decode(), run_id),
                time.time(),
            ),
        )
        return bool(added)

    def decide_if_pending(self, run_id: str, step: str, verdict: Verdict, by: str | None, comment: str = "") -> bool:
        changed = self._db.write(
            "UPDATE approvals SET status = ?, decided_by = ?, decided_at = ?, comment = ?"
            " WHERE run_id = ? AND step = ? AND status = 'pending'",
            (verdict, by, time.time(), comment, run_id, step),
        )
        return bool(changed)

    def lapse_all_of(self, run_id: str) -> None:
        self._db.write("UPDATE approvals SET status = 'lapsed' WHERE run_id = ? AND status = 'pending'", (run_id,))

    def get(self, run_id: str, step: str) -> ApprovalRecord | None:
        return next(iter(self._where("run_id = ? AND step = ?", (run_id, step))), None)

    def pending(self, limit: int) -> list[ApprovalRecord]:
        """Without those of runs that the caller has not unlocked."""
        rows = self._db.rows("SELECT * FROM approvals WHERE status = 'pending' ORDER BY requested_at LIMIT ?", (limit,))
        return [self._record(*row) for row in rows if not self._db.run_locks.withheld(row[0])]

    def of_lineage(self, lineage: str) -> list[ApprovalRecord]:
        return self._where("lineage = ? ORDER BY requested_at", (lineage,))

    def _where(self, condition: str, values: Sequence[Any]) -> list[ApprovalRecord]:
        rows = self._db.rows(f"SELECT * FROM approvals WHERE {condition}", values)
        return [self._record(*row) for row in rows]

    def _record(self, run_id: str, step: str, lineage: str, question: str, *rest: Any) -> ApprovalRecord:
        self._db.run_locks.require(run_id)
        asked = msgspec.json.decode(self._db.locks.open(question, run_id), type=Question)
        return ApprovalRecord(run_id, step, lineage, asked, *rest)
