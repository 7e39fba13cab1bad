"""Definitions of every kind: immutable versions, which of them is current, and what refers to what."""

import time
from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database
from towpath.store.locks import Locks


class Content(Message):
    document: dict[str, Any]
    base: str | None
    """None stands for the data root, wherever that is by then."""
    confined: bool = False
    code: dict[str, str] = {}
    specs: dict[str, dict[str, Any]] = {}
    text: str = ""
    """The document as it was written, comments and all. Empty if YAML cannot say it exactly."""
    tables: dict[str, list[tuple[str, str]]] = {}


class Version:
    """Anyone may know that it exists. Its content and message are refused to a caller who has not unlocked it."""

    def __init__(self, locks: Locks, row: Any) -> None:
        self.kind: str = row[0]
        self.name: str = row[1]
        self.version: int = row[2]
        self.author: str = row[4]
        self.created_at: float = row[6]
        self.deleted: bool = row[3] is None
        self._locks, self._stored, self._message = locks, row[3], row[5]
        self._place = f"{self.kind}/{self.name}/{self.version}"

    @property
    def content(self) -> Content | None:
        """None records a deletion."""
        self._locks.require(self._locks.guards(f"{self.kind}/{self.name}"))
        return self._content

    @cached_property
    def _content(self) -> Content | None:
        return None if self.deleted else msgspec.json.decode(self._locks.open(self._stored, self._place), type=Content)

    @property
    def message(self) -> str:
        self._locks.require(self._locks.guards(f"{self.kind}/{self.name}"))
        return str(self._locks.open(self._message, self._place))


class Definitions:
    def __init__(self, database: Database) -> None:
        self._db, self._version = database, partial(Version, database.locks)

    def revision(self) -> int:
        return int(self._db.settled_rows("SELECT number FROM revision")[0][0])

    def current(self, kind: str, name: str) -> Version | None:
        sql = "SELECT v.* FROM definitions NATURAL JOIN versions v WHERE kind = ? AND name = ?"
        return next(map(self._version, self._db.rows(sql, (kind, name))), None)

    def all_current(self, kind: str) -> list[Version]:
        sql = "SELECT v.* FROM definitions NATURAL JOIN versions v WHERE kind = ? ORDER BY name"
        return list(map(self._version, self._db.rows(sql, (kind,))))

    def deletions(self, kind: str) -> list[Version]:
        """Those that nothing has undone, newest first."""
        sql = """SELECT * FROM versions v WHERE kind = ? AND content IS NULL
            AND version = (SELECT max(version) FROM versions WHERE kind = v.kind AND name = v.name)
            ORDER BY created_at DESC"""
        return list(map(self._version, self._db.rows(sql, (kind,))))

    def current_versions(self, kind: str) -> dict[str, int]:
        return dict(self._db.rows("SELECT name, version FROM definitions WHERE kind = ? ORDER BY name", (kind,)))

    def has_any(self, kind: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM definitions WHERE kind = ? LIMIT 1", (kind,)))

    def version(self, kind: str, name: str, version: int) -> Version | None:
        sql = "SELECT * FROM versions WHERE kind = ? AND name = ? AND version = ?"
        return next(map(self._version, self._db.rows(sql, (kind, name, version))), None)

    def history(self, kind: str, name: str) -> list[Version]:
        sql = "SELECT * FROM versions WHERE kind = ? AND name = ? ORDER BY version DESC"
        return list(map(self._version, self._db.rows(sql, (kind, name))))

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
        write, locks, key = self._db.send, self._db.locks, (kind, name)
        locks.require(guards := locks.guards(f"{kind}/{name}"))
        write("UPDATE revision SET number = number + 1")
        number = int(
            self._db.row("SELECT coalesce(max(version), 0) + 1 FROM versions WHERE kind = ? AND name = ?", key)[0]
        )
        text = msgspec.json.encode(content).decode() if content else None
        text, why = (locks.seal(each, guards, f"{kind}/{name}/{number}") for each in (text, message))
        write("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)", (*key, number, text, author, why, time.time()))
        write("DELETE FROM definitions WHERE kind = ? AND name = ?", key)
        if content:
            write("INSERT INTO definitions VALUES (?, ?, ?)", (*key, number))
            for used in uses:
                write("INSERT INTO dependencies VALUES (?, ?, ?, ?)", (*key, *used))
        return number

    def all_dependants(self, kind: str) -> dict[str, list[tuple[str, str]]]:
        """By name, for those of the kind that have any."""
        sql = "SELECT on_name, kind, name FROM dependencies WHERE on_kind = ? ORDER BY on_name, kind, name"
        found: dict[str, list[tuple[str, str]]] = {}
        for name, its_kind, its_name in self._db.rows(sql, (kind,)):
            if (its_kind, its_name) != (kind, name):
                found.setdefault(name, []).append((its_kind, its_name))
        return found

    def dependants(self, kind: str, name: str) -> list[tuple[str, str]]:
        sql = "SELECT kind, name FROM dependencies WHERE on_kind = ? AND on_name = ? ORDER BY kind, name"
        return [each for each in self._db.settled_rows(sql, (kind, name)) if each != (kind, name)]
