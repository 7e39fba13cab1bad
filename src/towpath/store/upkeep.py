"""Removing old records, and looking after the database."""

import asyncio
from contextlib import closing

from towpath.errors import StepError
from towpath.store.connection import StoreError
from towpath.store.database import Database
from towpath.store.opening import connect


class Upkeep:
    def __init__(self, database: Database) -> None:
        self._db = database

    def ended_runs(self, after: str, before: str, ended_before: float, limit: int) -> list[str]:
        """Those that no other has called."""
        sql = "SELECT id FROM runs WHERE id > ? AND id < ? AND +parent IS NULL AND finished_at < ? ORDER BY id LIMIT ?"
        return [row[0] for row in self._db.rows(sql, (after, before, ended_before, limit))]

    def latest_successes(self) -> set[str]:
        latest = "SELECT max(id) FROM runs WHERE workflow = name AND status = 'completed' AND +parent IS NULL"
        return {
            row[0] for row in self._db.rows(f"SELECT ({latest}) FROM definitions WHERE kind = 'workflow'") if row[0]
        }

    def with_callers(self, run_ids: set[str]) -> set[str]:
        found = set(run_ids)
        for run_id in run_ids:
            while (row := self._db.row("SELECT parent FROM runs WHERE id = ?", (run_id,))) and row[0]:
                found.add(run_id := row[0])
        return found

    def delete_audit_before(self, moment: float) -> int:
        return self._db.write("DELETE FROM audit WHERE at < ?", (moment,))

    async def maintain(self, *, check: bool, compact: bool) -> tuple[int, int]:
        """Return the store's bytes before and after."""

        def in_a_thread() -> tuple[int, int]:
            with closing(connect(self._db.address)) as connection:
                before = connection.size()
                connection.maintain(check=check, compact=compact)
                return before, connection.size()

        try:
            return await asyncio.to_thread(in_a_thread)
        except StoreError as error:  # The node's own connection has lost nothing.
            raise StepError(str(error), retryable=True) from None
