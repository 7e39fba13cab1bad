"""A whole store, from one database to another: for moving a home, for a backup and for restoring it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from towpath.errors import Conflict, TowpathError
from towpath.store.connection import MIGRATIONS, Address, Connection
from towpath.store.opening import connect

_SCHEMA = "\n".join(script.read_text() for script in sorted(MIGRATIONS.glob("*.sql")))
TABLES = [table for table in re.findall(r"^CREATE TABLE (\w+)", _SCHEMA, re.MULTILINE) if table != "server_lease"]
"""Each comes after those that it refers to. A server's lease means nothing in a copy."""
_NEVER_EMPTY = re.findall(r"^INSERT INTO (\w+)", _SCHEMA, re.MULTILINE)
_NUMBERED = re.findall(r"^CREATE TABLE (\w+) \(\s*id INTEGER PRIMARY KEY AUTOINCREMENT", _SCHEMA, re.MULTILINE)


def copy_store(source: Address, target: Address) -> dict[str, int]:
    """All of one moment or nothing, while others may write. It blocks, and returns each table's number of rows."""
    with closing(connect(source)) as reading, closing(connect(target)) as writing, reading.snapshot():
        counts = fill(writing, reading)
        writing.commit()
        return counts


def require_empty(target: Connection) -> None:
    if any(target.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES if table not in _NEVER_EMPTY):
        raise Conflict(f"The store {target.name} is not empty. Nothing was copied; name a new one.")


def fill(target: Connection, source: Connection) -> dict[str, int]:
    """Every row is read back and compared. The caller commits."""
    target.begin()
    require_empty(target)
    counts = {}
    for table in TABLES:
        target.send(f"DELETE FROM {table}")
        sent = _summary(_inserted(source.stream(f"SELECT * FROM {table}"), target, table))
        if sent != _summary(target.stream(f"SELECT * FROM {table}")):
            raise TowpathError(f"The table {table} reads differently in {target.name}. Nothing was copied.")
        counts[table] = sent[0]
    for table in _NUMBERED:
        target.set_last_id(table, source.last_id(table))
    return counts


def _inserted(rows: Iterable[Any], target: Connection, table: str) -> Iterator[Any]:
    sql = ""
    for row in rows:
        target.send(sql := sql or f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        yield row


def _summary(rows: Iterable[Any]) -> tuple[int, int]:
    """Their number, and a sum that does not depend on their order."""
    count = total = 0
    for row in rows:
        count, total = count + 1, total + hash(row)
    return count, total
