"""Which server is the active one. Only PostgreSQL has a lease, and only its clock counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from towpath.store.connection import Connection
from towpath.store.database import Database
from towpath.store.opening import connect

_NOW = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
_SESSIONS = "FROM pg_stat_activity WHERE application_name ="
_HOLDER = f"SELECT holder, note, expires_at > {_NOW}, EXISTS (SELECT {_SESSIONS} holder) FROM server_lease"
# A holder that froze inside a transaction would keep the write lock for ever, so its sessions end with its lease.
_TAKE = f"""
    WITH taken AS (
        INSERT INTO server_lease AS last (name, holder, expires_at, note) VALUES ('server', ?, {_NOW} + ?, ?)
        ON CONFLICT (name) DO UPDATE
        SET holder = excluded.holder, expires_at = excluded.expires_at, note = excluded.note
        WHERE last.holder = ? AND (last.expires_at <= {_NOW} OR ? = 1)
        RETURNING holder
    )
    SELECT (
        SELECT count(pg_terminate_backend(pid)) {_SESSIONS} ? AND usename = session_user AND pid <> pg_backend_pid()
    ) FROM taken
"""


class Whereabouts(msgspec.Struct, frozen=True):
    """What commands and standbys need to know of a server."""

    home: str
    url: str
    certificate: str | None
    data_root: str
    spool: str


@dataclass(frozen=True)
class Holder:
    name: str
    whereabouts: Whereabouts
    has_time: bool
    is_connected: bool

    @property
    def is_serving(self) -> bool:
        return self.has_time and self.is_connected


def last_holder(database: Database) -> Holder | None:
    return _holder(database.rows(_HOLDER))


def is_connected(database: Database, name: str) -> bool:
    return database.row(f"SELECT 1 {_SESSIONS} ?", (name,)) is not None


def _holder(rows: list[Any]) -> Holder | None:
    for name, note, has_time, has_session in rows:
        return Holder(name, msgspec.json.decode(note, type=Whereabouts), bool(has_time), bool(has_session))
    return None


class Lease:
    """A claim under a name that is never used again. Its own connection keeps it clear of the store's long writes."""

    def __init__(self, url: str, name: str, seconds: float) -> None:
        self._url, self._name, self._seconds = url, name, seconds
        self.fence = ("SELECT 1 FROM server_lease WHERE holder = ?", (name,))

    @cached_property
    def _connection(self) -> Connection:
        return connect(self._url, name=self._name, patience=self._seconds / 2)

    def take(self, whereabouts: Whereabouts) -> bool:
        last, is_early = self._name, False
        if holder := _holder(self._connection.rows(_HOLDER)):
            # Only one server runs in a home, so an earlier one from this home has ended.
            has_ended = holder.whereabouts.home == whereabouts.home and not holder.is_connected
            last, is_early = holder.name, has_ended or holder.name == self._name
            if holder.has_time and not is_early:
                return False
        note = msgspec.json.encode(whereabouts).decode()
        return bool(self._connection.rows(_TAKE, (self._name, self._seconds, note, last, int(is_early), last)))

    def renew(self) -> bool:
        renewal = f"UPDATE server_lease SET expires_at = {_NOW} + ? WHERE holder = ?"
        return self._connection.write(renewal, (self._seconds, self._name)) == 1

    def release(self) -> None:
        self._connection.write("UPDATE server_lease SET expires_at = 0 WHERE holder = ?", (self._name,))

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()
