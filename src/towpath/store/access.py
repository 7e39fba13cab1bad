"""Secrets and the audit trail."""

import time
from collections.abc import Callable
from typing import NamedTuple

from towpath.store.database import Database

_LONGEST_SUBJECT = 600
"""It may be whatever a stranger has typed, and PostgreSQL indexes no more than 2,700 bytes."""


class AuditRecord(NamedTuple):
    id: int
    at: float
    actor: str
    action: str
    subject: str
    detail: str


class Access:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.on_audit: Callable[[str, str, str, str], None] = lambda actor, action, subject, detail: None

    def sealed_secret(self, name: str) -> bytes | None:
        row = self._db.row("SELECT sealed FROM secrets WHERE name = ?", (name,))
        return bytes(row[0]) if row else None

    def secrets(self) -> list[tuple[str, str, float]]:
        return self._db.rows("SELECT name, author, created_at FROM secrets ORDER BY name")

    def set_secret(self, name: str, sealed: bytes, author: str, *, replace: bool) -> None:
        clash = "UPDATE SET sealed = excluded.sealed, author = excluded.author, created_at = excluded.created_at"
        self._db.write(
            f"INSERT INTO secrets VALUES (?, ?, ?, ?) ON CONFLICT (name) DO {clash if replace else 'NOTHING'}",
            (name, sealed, author, time.time()),
        )

    def delete_secret(self, name: str) -> bool:
        return bool(self._db.write("DELETE FROM secrets WHERE name = ?", (name,)))

    def trail(
        self, limit: int, *, actor: str | None, action: str | None, subject: str | None, before: int | None
    ) -> list[AuditRecord]:
        filters = {"actor = ?": actor, "action = ?": action, "subject = ?": subject, "id < ?": before}
        given = {condition: value for condition, value in filters.items() if value is not None}
        sql = f"SELECT * FROM audit WHERE {' AND '.join(given) or 'true'} ORDER BY id DESC LIMIT ?"
        return list(map(AuditRecord._make, self._db.rows(sql, [*given.values(), limit])))

    def audit(self, actor: str, action: str, subject: str, detail: str = "") -> None:
        self._db.send(
            "INSERT INTO audit (at, actor, action, subject, detail) VALUES (?, ?, ?, ?, ?)",
            (time.time(), actor, action, subject[:_LONGEST_SUBJECT], detail),
        )
        self.on_audit(actor, action, subject, detail)
