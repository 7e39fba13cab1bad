"""Definitions of every kind: immutable versions, which of them is current, and what refers to what."""

import time
from collections.abc import Iterable
from typing import Any

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database


class Content(Message):
    document: dict[str, Any]
    base: str | None
    """None stands for the data root, wherever that is by then."""
    confined: bool = False
    code: dict[str, str] = {}
    specs: dict[str, dict[str, Any]] = {}
    text: str = ""
    """The document as it was written, comments and all. Empty if YAML cannot say it exactly."""


class Version(Message):
    kind: str
    name: str
    version: int
    content: Content | None
    """None records a deletion."""
    author: str
    message: str
    created_at: float


def _version(row: Any) -> Version:
    return Version(row[0], row[1], row[2], row[3] and msgspec.json.decode(row[3], type=Content), *row[4:])


class Definitions:
    def __init__(self, database: Database) -> None:
        self._db = database

    def revision(self) -> int:
        return int(self._db.row("SELECT number FROM revision")[0])

    def current(self, kind: str, name: str) -> Version | None:
        sql = "SELECT v.* FROM definitions NATURAL JOIN versions v WHERE kind = ? AND name = ?"
        return next(map(_version, self._db.rows(sql, (kind, name))), None)

    def all_current(self, kind: str) -> list[Version]:
        sql = "SELECT v.* FROM definitions NATURAL JOIN versions v WHERE kind = ? ORDER BY name"
        return list(map(_version, self._db.rows(sql, (kind,))))

    def deletions(self, kind: str) -> list[Version]:
        """Those that nothing has undone, newest first."""
        sql = """SELECT * FROM versions v WHERE kind = ? AND content IS NULL
            AND version = (SELECT max(version) FROM versions WHERE kind = v.kind AND name = v.name)
            ORDER BY created_at DESC"""
        return list(map(_version, self._db.rows(sql, (kind,))))

    def current_versions(self, kind: str) -> dict[str, int]:
        return dict(self._db.rows("SELECT name, version FROM definitions WHERE kind = ? ORDER BY name", (kind,)))

    def version(self, kind: str, name: str, version: int) -> Version | None:
        sql = "SELECT * FROM versions WHERE kind = ? AND name = ? AND version = ?"
        return next(map(_version, self._db.rows(sql, (kind, name, version))), None)

    def history(self, kind: str, name: str) -> list[Version]:
        sql = "SELECT * FROM versions WHERE kind = ? AND name = ? ORDER BY version DESC"
        return list(map(_version, self._db.rows(sql, (kind, name))))

    def add_version(
        self,
        kind: str,
        name: str,
        content: Content | None,
        *,
        author: str,
        message: str,
        uses: Iterable[tuple[str, str]] = (),
    ) -> int:
        """Numbers go on counting after a deletion, so a number never means two things."""
        write, key = self._db.write, (kind, name)
        write("UPDATE revision SET number = number + 1")
        number = int(
            self._db.row("SELECT coalesce(max(version), 0) + 1 FROM versions WHERE kind = ? AND name = ?", key)[0]
        )
        text = content and msgspec.json.encode(content).decode()
        write("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)", (*key, number, text, author, message, time.time()))
        write("DELETE FROM definitions WHERE kind = ? AND name = ?", key)
        if content:
            write("INSERT INTO definitions VALUES (?, ?, ?)", (*key, number))
            for used in uses:
                write("INSERT INTO dependencies VALUES (?, ?, ?, ?)", (*key, *used))
        return number

    def dependants(self, kind: str, name: str) -> list[tuple[str, str]]:
        sql = "SELECT kind, name FROM dependencies WHERE on_kind = ? AND on_name = ? ORDER BY kind, name"
        return [each for each in self._db.rows(sql, (kind, name)) if each != (kind, name)]
