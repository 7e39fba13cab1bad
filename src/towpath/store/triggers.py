"""How far triggers have got, and which workflows are paused."""

import time
from collections.abc import Collection

from towpath.store.database import Database

_NEVER = 1e12
"""A time that no clean-up reaches."""


class Triggers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def keep_cursors(self, workflow: str, keys: Collection[str]) -> None:
        """New ones start now, those that are gone are forgotten, and the others stay where they are."""
        known = {row[0] for row in self._db.rows("SELECT key FROM cursors WHERE workflow = ?", (workflow,))}
        for key in known.difference(keys):
            self._db.write("DELETE FROM cursors WHERE workflow = ? AND key = ?", (workflow, key))
        for key in set(keys) - known:
            sql = "INSERT INTO cursors VALUES (?, ?, ?, NULL) ON CONFLICT DO NOTHING"
            self._db.write(sql, (workflow, key, time.time()))

    def cursor(self, workflow: str, key: str) -> tuple[float, str | None]:
        sql = "SELECT handled_until, content FROM cursors WHERE workflow = ? AND key = ?"
        row = self._db.row(sql, (workflow, key))
        return (row[0], row[1]) if row else (time.time(), None)

    def advance(self, workflow: str, key: str, until: float, content: str | None = None) -> None:
        later = "CASE WHEN handled_until > ?1 THEN handled_until ELSE ?1 END"
        sql = f"UPDATE cursors SET handled_until = {later}, content = ?2 WHERE workflow = ?3 AND key = ?4"
        self._db.write(sql, (until, content, workflow, key))

    def paused(self) -> dict[str, str]:
        return dict(self._db.rows("SELECT workflow, paused_by FROM pauses ORDER BY workflow"))

    def pause(self, workflow: str, actor: str) -> None:
        self._db.write("INSERT INTO pauses VALUES (?, ?) ON CONFLICT DO NOTHING", (workflow, actor))
        self._db.write("UPDATE revision SET number = number + 1")

    def resume(self, workflow: str) -> None:
        """Nothing from before now will fire."""
        if self._db.write("DELETE FROM pauses WHERE workflow = ?", (workflow,)):
            self.skip_to_now(workflow)

    def skip_to_now(self, workflow: str) -> None:
        sql = "UPDATE cursors SET handled_until = ?, content = NULL WHERE workflow = ?"
        self._db.write(sql, (time.time(), workflow))
        self._db.write("UPDATE revision SET number = number + 1")

    def first_occurrence(self, key: str) -> bool:
        return bool(self._db.write("INSERT INTO occurrences VALUES (?, ?) ON CONFLICT DO NOTHING", (key, time.time())))

    def note_for_good(self, key: str) -> None:
        self._db.write("INSERT INTO occurrences VALUES (?, ?) ON CONFLICT DO NOTHING", (key, _NEVER))

    def has_occurred(self, key: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM occurrences WHERE key = ?", (key,)))

    def forget_occurrences_before(self, moment: float) -> None:
        self._db.write("DELETE FROM occurrences WHERE at < ?", (moment,))
