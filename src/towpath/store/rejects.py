"""The error store's index: which files of rejects there are, and what has become of each record in them."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from towpath import bitsets
from towpath.jobs import Message
from towpath.store.database import Database

Kind = Literal["record", "file"]
Verb = Literal["correct", "claim", "replay", "discard"]


class RejectSet(Message):
    key: str
    kind: Kind
    workflow: str
    step: str
    run_id: str
    first_run: str
    plan_id: str
    resources: list[str]
    count: int
    failed_in: str
    id: int = 0
    at: float = 0.0
    replayed: int = 0
    discarded: int = 0

    @property
    def unsettled(self) -> int:
        return bitsets.everything(self.count) & ~(self.replayed | self.discarded)


class Action(NamedTuple):
    id: int
    set_id: int
    action: Verb
    members: bytes
    actor: str
    at: float
    key: str | None
    run_id: str | None
    plan_id: str | None


_COLUMNS = ", ".join(RejectSet.__struct_fields__)
# A batch that waits for a table's answer may still commit after its collection has ended.
_HOLDS = """(EXISTS (SELECT 1 FROM runs WHERE id = a.run_id AND +status IN ('queued', 'running', 'waiting'))
    OR EXISTS (SELECT 1 FROM runs r JOIN batches b ON b.run_id = r.id WHERE r.parent = a.run_id
        AND b.status = 'prepared'))"""


def _set(row: Any) -> RejectSet:
    found = RejectSet(*row)
    found.resources = msgspec.json.decode(row[7])
    found.replayed, found.discarded = map(bitsets.unpack, row[-2:])
    return found


class Rejects:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add_once(self, new: RejectSet) -> None:
        if self._db.row("SELECT 1 FROM reject_sets WHERE key = ?", (new.key,)):
            return
        values = [*msgspec.structs.astuple(new)[:10], now := time.time(), new.count, b"", b"", now]
        values[7] = msgspec.json.encode(new.resources).decode()
        columns = ", ".join([*RejectSet.__struct_fields__[:10], "at, open, replayed, discarded, changed_at"])
        self._db.write(f"INSERT INTO reject_sets ({columns}) VALUES ({', '.join('?' * len(values))})", values)

    def get(self, set_id: int) -> RejectSet | None:
        if found := next(iter(self._where("id = ?", [set_id])), None):
            self._db.run_locks.require(found.run_id)
        return found

    def newest(
        self, *, only_open: bool, workflow: str | None, step: str | None, kind: str | None, run: str | None
    ) -> list[RejectSet]:
        filters = {
            "workflow = ?": workflow,
            "step = ?": step,
            "kind = ?": kind,
            "run_id IN (SELECT id FROM runs WHERE id = ?1 UNION SELECT id FROM runs WHERE parent = ?1)": run,
        }
        given = {condition: value for condition, value in reversed(filters.items()) if value is not None}
        conditions = " AND ".join([*given, "open > 0" if only_open else "true"])
        found = self._where(f"{conditions} ORDER BY id DESC", list(given.values()))
        return [each for each in found if not self._db.run_locks.withheld(each.run_id)]

    def _where(self, condition: str, values: Sequence[Any]) -> list[RejectSet]:
        return list(map(_set, self._db.rows(f"SELECT {_COLUMNS} FROM reject_sets WHERE {condition}", values)))

    def open_counts(self) -> list[tuple[str, str, Kind, int, float, float]]:
        """Workflow, step and kind, with how many are open and the times of the oldest and the newest."""
        runs = self._db.rows("SELECT DISTINCT run_id FROM reject_sets WHERE open > 0") if self._db.locks.exist() else []
        return self._db.rows(
            "SELECT workflow, step, kind, sum(open), min(at), max(at) FROM reject_sets WHERE open > 0"
            " AND run_id NOT IN (SELECT value FROM json_each(?)) GROUP BY workflow, step, kind ORDER BY max(at) DESC",
            (msgspec.json.encode([run for (run,) in runs if self._db.run_locks.withheld(run)]).decode(),),
        )

    def note_failure(self, set_id: int, run_id: str) -> None:
        self._db.write("UPDATE reject_sets SET failed_in = ? WHERE id = ? AND kind = 'file'", (run_id, set_id))

    def record(
        self,
        set_id: int,
        action: Verb,
        members: int,
        actor: str,
        *,
        key: str | None = None,
        run_id: str | None = None,
        plan_id: str | None = None,
    ) -> int:
        self._db.write(
            "INSERT INTO reject_actions (set_id, action, members, actor, at, key, run_id, plan_id)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (set_id, action, bitsets.pack(members), actor, time.time(), key, run_id, plan_id),
        )
        if action == "discard":
            self._settle(set_id, 0, members)
        return int(self._db.row("SELECT max(id) FROM reject_actions")[0])

    def action(self, action_id: int) -> Action | None:
        row = self._db.row("SELECT * FROM reject_actions WHERE id = ?", (action_id,))
        return Action(*row) if row else None

    def honour_claim(self, claim: Action) -> None:
        """And all others of its run."""
        sql = "SELECT id, set_id, members FROM reject_actions WHERE action = 'claim' AND run_id = ?"
        for action, set_id, members in self._db.rows(sql, (claim.run_id,)):
            self._db.write("UPDATE reject_actions SET action = 'replay' WHERE id = ?", (action,))
            self._settle(set_id, bitsets.unpack(members), 0)

    def _settle(self, set_id: int, replayed: int, discarded: int) -> None:
        found = self.get(set_id)
        assert found
        found.replayed, found.discarded = found.replayed | replayed, found.discarded | discarded
        self._db.write(
            "UPDATE reject_sets SET open = ?, replayed = ?, discarded = ?, changed_at = ? WHERE id = ?",
            (found.unsettled.bit_count(), *map(bitsets.pack, (found.replayed, found.discarded)), time.time(), set_id),
        )

    def claimed(self) -> dict[int, int]:
        """By set, the records that a replay is busy with. A claim lapses with its run, however that ends."""
        claimed: dict[int, int] = defaultdict(int)
        for set_id, members in self._db.rows(
            f"SELECT set_id, members FROM reject_actions a WHERE action = 'claim' AND {_HOLDS}"
        ):
            claimed[set_id] |= bitsets.unpack(members)
        return claimed

    def history(self, set_id: int) -> list[Action]:
        sql = f"SELECT * FROM reject_actions a WHERE set_id = ? AND (action <> 'claim' OR {_HOLDS}) ORDER BY id"
        return list(map(Action._make, self._db.rows(sql, (set_id,))))

    def corrections(self, set_id: int) -> list[tuple[bytes, str]]:
        sql = "SELECT members, key FROM reject_actions WHERE set_id = ? AND +action = 'correct' ORDER BY id"
        return self._db.rows(sql, (set_id,))

    def delete_settled_before(self, moment: float) -> int:
        return self._db.write("DELETE FROM reject_sets WHERE open = 0 AND changed_at < ?", (moment,))

    def keys(self) -> set[str]:
        sql = "SELECT key FROM reject_sets UNION SELECT key FROM reject_actions WHERE key IS NOT NULL"
        return {row[0] for row in self._db.rows(sql)}

    def runs(self) -> set[str]:
        return {each for row in self._db.rows("SELECT run_id, first_run, failed_in FROM reject_sets") for each in row}
