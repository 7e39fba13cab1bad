"""Alerts on their way out. Each is recorded with what caused it, so a restart loses none."""

import time
from typing import NamedTuple

from towpath.store.database import Database


class Delivery(NamedTuple):
    id: int
    alert: str
    channel: str
    message: str
    created_at: float
    attempts: int
    due_at: float | None
    error: str | None


class Alerts:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, alert: str, channel: str, message: str) -> None:
        self._db.write(
            "INSERT INTO deliveries (alert, channel, message, created_at, attempts, due_at)"
            " VALUES (?1, ?2, ?3, ?4, 0, ?4)",
            (alert, channel, message, time.time()),
        )

    def due(self, now: float, limit: int) -> list[Delivery]:
        sql = "SELECT * FROM deliveries WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        return list(map(Delivery._make, self._db.rows(sql, (now, limit))))

    def note_attempt(self, delivery: int, error: str | None, next_at: float | None) -> None:
        sql = "UPDATE deliveries SET attempts = attempts + 1, error = ?, due_at = ? WHERE id = ?"
        self._db.write(sql, (error, next_at, delivery))

    def delete_before(self, moment: float) -> None:
        self._db.write("DELETE FROM deliveries WHERE created_at < ? AND due_at IS NULL", (moment,))

    def newest(self, limit: int) -> list[Delivery]:
        return list(map(Delivery._make, self._db.rows("SELECT * FROM deliveries ORDER BY id DESC LIMIT ?", (limit,))))
