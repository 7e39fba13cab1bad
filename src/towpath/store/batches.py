"""The queues of the workflows that collect: what each remembers, and every file that it has moved past."""

import time
from hashlib import sha256
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from towpath.jobs import Arrival, Message, Remainder, Rules, State
from towpath.store.database import Database
from towpath.store.runs import LostRun, RunRecord

Fate = Literal["prepared", "committed", "duplicate", "set_aside"]


class Stop(Message):
    """Triggers leave the queue alone until this file or the plan has changed."""

    run: str
    plan_id: str
    surface: str
    reason: str
    until_next_file: bool = False
    """After a cancel, the file is the last that waited, not the first."""


class Queue(Message):
    sequence: int = -1
    """The last that was given."""
    states: dict[str, State] = {}
    numbers: dict[str, str] = {}
    """By series, the highest input number."""
    stop: Stop | None = None

    def next_sequence(self, rules: Rules) -> int:
        return max(self.sequence + 1, rules.first_sequence)


class BatchRecord(NamedTuple):
    run: str
    status: Fate
    sequence: int | None
    name: str
    digest: str
    at: float
    unfinished: bool


_COLUMNS = "run_id, status, sequence, name, digest, at, remainder IS NOT NULL"


def _json(value: Message) -> str:
    return msgspec.json.encode(value).decode()


def _place(address: str, path: str) -> str:
    return sha256(f"{address}\0{path}".encode()).hexdigest()[:32]


class Batches:
    def __init__(self, database: Database) -> None:
        self._db = database

    def queue(self, workflow: str) -> Queue:
        row = self._db.row("SELECT memory FROM queues WHERE workflow = ?", (workflow,))
        queue = msgspec.json.decode(row[0], type=Queue) if row else Queue()
        if queue.stop:
            queue.stop.reason = self._db.locks.open(queue.stop.reason, queue.stop.run)
        return queue

    def _as_stored(self, workflow: str, queue: Queue) -> str:
        if stop := queue.stop:
            guards = self._db.locks.guards(f"workflow/{workflow}") | self._db.run_locks.of_run(stop.run)
            queue = replace(queue, stop=replace(stop, reason=self._db.locks.seal(stop.reason, guards, stop.run)))
        return _json(queue)

    def reseal(self) -> None:
        for (workflow,) in self._db.rows("SELECT workflow FROM queues"):
            if (queue := self.queue(workflow)).stop:
                sql = "UPDATE queues SET memory = ? WHERE workflow = ?"
                self._db.write(sql, (self._as_stored(workflow, queue), workflow))

    def claim_unless_held(self, run: RunRecord) -> str:
        """Return the run that holds the queue afterwards."""
        self._db.send("INSERT INTO queues VALUES (?, NULL, '{}') ON CONFLICT DO NOTHING", (run.workflow,))
        self._db.write(
            "UPDATE queues SET collector = ? WHERE workflow = ? AND NOT EXISTS"
            " (SELECT 1 FROM runs WHERE id = collector AND +status IN ('queued', 'running', 'waiting'))",
            (run.id, run.workflow),
        )
        return str(self._db.row("SELECT collector FROM queues WHERE workflow = ?", (run.workflow,))[0])

    def save_if_held(self, run: RunRecord, queue: Queue) -> None:
        changed = self._db.write(
            "UPDATE queues SET memory = ? WHERE workflow = ? AND collector = ?"
            " AND EXISTS (SELECT 1 FROM runs WHERE id = collector AND epoch = ?)",
            (self._as_stored(run.workflow, queue), run.workflow, run.id, run.epoch),
        )
        if not changed:
            raise LostRun(run.id)

    def add(
        self, workflow: str, fate: Fate, file: Arrival, remainder: Remainder, sequence: int | None, *, has_rows: bool
    ) -> None:
        values = remainder.run, workflow, fate, sequence, file.name, file.digest, int(has_rows), time.time()
        self._db.send("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*values, _json(remainder)))

    def withdraw(self, run_id: str) -> None:
        self._db.write("DELETE FROM batches WHERE run_id = ? AND status = 'prepared'", (run_id,))

    def update(self, remainder: Remainder) -> None:
        self._db.send("UPDATE batches SET remainder = ? WHERE run_id = ?", (_json(remainder), remainder.run))

    def finish(self, run_id: str) -> None:
        self._db.send("UPDATE batches SET remainder = NULL WHERE run_id = ?", (run_id,))

    def unfinished(self, workflow: str) -> list[Remainder]:
        sql = "SELECT remainder FROM batches WHERE workflow = ? AND remainder IS NOT NULL ORDER BY run_id"
        return [msgspec.json.decode(row[0], type=Remainder) for row in self._db.rows(sql, (workflow,))]

    def unfinished_lineages(self) -> set[str]:
        rows = self._db.rows("SELECT remainder FROM batches WHERE remainder IS NOT NULL")
        return {msgspec.json.decode(row[0], type=Remainder).lineage for row in rows}

    def of_run(self, run_id: str) -> BatchRecord | None:
        row = self._db.row(f"SELECT {_COLUMNS} FROM batches WHERE run_id = ?", (run_id,))
        return BatchRecord(*row) if row else None

    def is_unfinished(self, run_id: str) -> bool:
        return bool((batch := self.of_run(run_id)) and batch.unfinished)

    def sequence_of(self, run_id: str) -> int | None:
        return batch.sequence if (batch := self.of_run(run_id)) else None

    def original_of(self, workflow: str, digest: str, since: float) -> BatchRecord | None:
        """A file without records doubles none, and a quiet switch sends the same one all day."""
        sql = f"SELECT {_COLUMNS} FROM batches WHERE workflow = ? AND digest = ? AND has_rows = 1 AND at > ?"
        row = self._db.row(f"{sql} ORDER BY at LIMIT 1", (workflow, digest, since))
        return BatchRecord(*row) if row else None

    def newest(self, workflow: str, limit: int, before: str | None) -> list[BatchRecord]:
        sql = f"SELECT {_COLUMNS} FROM batches WHERE workflow = ? AND run_id < ? ORDER BY run_id DESC LIMIT ?"
        return [BatchRecord(*row) for row in self._db.rows(sql, (workflow, before or "z", limit))]

    def left_in_place(self, workflow: str, address: str) -> dict[str, tuple[str, int, str]]:
        """By path: surface, size and digest."""
        sql = "SELECT path, surface, size, digest FROM collected WHERE workflow = ? AND address = ?"
        return {row[0]: row[1:] for row in self._db.rows(sql, (workflow, address))}

    def note_in_place(self, workflow: str, address: str, file: Arrival) -> None:
        self._db.send(
            "INSERT INTO collected VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (workflow, place)"
            " DO UPDATE SET surface = excluded.surface, size = excluded.size, digest = excluded.digest",
            (workflow, _place(address, file.path), address, file.path, file.surface, file.size, file.digest),
        )

    def note_gone(self, workflow: str, address: str, path: str) -> None:
        self._db.send("DELETE FROM collected WHERE workflow = ? AND place = ?", (workflow, _place(address, path)))
