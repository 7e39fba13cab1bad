"""The workers that take no new work. They stay so through restarts, their own and the server's."""

import time

from towpath.store.database import Database


class DrainedWorkers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> dict[str, str]:
        """By name, who drained each."""
        return dict(self._db.rows("SELECT name, drained_by FROM drained_workers"))

    def add(self, name: str, by: str) -> bool:
        sql = "INSERT INTO drained_workers (name, drained_by, drained_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.write(sql, (name, by, time.time())))

    def remove(self, name: str) -> bool:
        return bool(self._db.write("DELETE FROM drained_workers WHERE name = ?", (name,)))
