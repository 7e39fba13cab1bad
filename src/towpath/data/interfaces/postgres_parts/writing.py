"""Staged rows into a table, in the caller's transaction."""

import re
import select
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from towpath.data.interfaces.base.contract import Mode
from towpath.data.interfaces.base.database_table import (
    POSTGRES_CASCADES,
    RECEIPT_DAYS,
    RECEIPTS,
    cascades,
    needs_receipt,
    receipt_for,
    same_keys,
)
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.postgres_parts.cells import existing_column
from towpath.sdk.step import Intent


class Table:
    def __init__(self, connection: psycopg.Connection[Any], schema: str, name: str) -> None:
        self._connection, self._schema, self._name = connection, schema, name
        self._table = sql.Identifier(schema, name)

    def _run(self, statement: str, **parts: sql.Composable) -> psycopg.Cursor[Any]:
        return self._connection.execute(sql.SQL(statement).format(table=self._table, **parts))

    @property
    def _oid(self) -> sql.Composable:
        return sql.SQL("to_regclass({})").format(self._table.as_string(self._connection))

    def columns(self) -> dict[str, Target]:
        """It is empty if there is no such table."""
        found = self._run(
            "SELECT attname, (SELECT typname FROM pg_type WHERE oid = coalesce(nullif(t.typbasetype, 0), t.oid)),"
            " greatest(atttypmod, t.typtypmod),"
            # A row's trigger (1) that fires before (2) may fill in what is missing.
            " attnotnull AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND tgtype & 3 = 3)"
            " FROM pg_attribute JOIN pg_type t ON t.oid = atttypid"
            " WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            oid=self._oid,
        )
        return {name: existing_column(*facts) for name, *facts in found.fetchall()}

    def create_if_missing(self, columns: dict[str, str], keys: list[str]) -> None:
        # Looking first lets a user who may not create tables write to one that exists.
        if not self.columns():
            parts = [sql.SQL("{} {}").format(sql.Identifier(name), sql.SQL(kind)) for name, kind in columns.items()]
            parts += [sql.SQL("PRIMARY KEY ({})").format(_names(keys))] if keys else []
            self._run("SELECT pg_advisory_xact_lock(hashtext({name}))", name=sql.Literal(f"towpath {self._schema}"))
            self._run("CREATE TABLE IF NOT EXISTS {table} ({parts})", parts=sql.SQL(", ").join(parts))

    def publish(self, intent: Intent, mode: Mode) -> None:
        if needs_receipt(intent) and not self._record(intent, mode):
            return
        columns, keys = intent.facts["columns"], intent.facts["keys"]
        if columns:
            self.create_if_missing(columns, keys)
        elif not self.columns():
            return
        if mode != "append":
            self._run("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")  # Other writers wait; readers go on.
        if mode == "replace":
            self._empty()
        if intent.facts["rows"] and mode == "merge":
            self._merge(intent, list(columns), keys)
        elif intent.facts["rows"]:
            self._copy(intent, self._table)

    def _record(self, intent: Intent, mode: Mode) -> bool:
        """False if this was published before. It waits for a killed worker's transaction to end."""
        receipts = Table(self._connection, self._schema, RECEIPTS)
        layout = {"id": "text", "run": "text", "target": "text", "published_at": "timestamptz DEFAULT now()"}
        receipts.create_if_missing(layout, ["id"])
        values = {name: sql.Literal(text) for name, text in receipt_for(intent, self._name).items()}
        insert = "INSERT INTO {table} (id, run, target) VALUES ({id}, {run}, {target}) ON CONFLICT DO NOTHING"
        is_new = bool(receipts._run(insert, **values).rowcount)
        if is_new and mode == "replace":
            receipts._run("DELETE FROM {table} WHERE run = {run} AND target = {target} AND id <> {id}", **values)
        return is_new

    def prune_receipts(self) -> None:
        expired = "DELETE FROM {table} WHERE published_at < now() - make_interval(days => {days})"
        Table(self._connection, self._schema, RECEIPTS)._run(expired, days=sql.Literal(RECEIPT_DAYS))

    def _empty(self) -> None:
        if self._run(POSTGRES_CASCADES, oid=self._oid).rowcount:
            raise cascades(self._name)
        # After TRUNCATE, a reader with an older snapshot would see no rows at all.
        self._run("DELETE FROM {table}")

    def _merge(self, intent: Intent, columns: list[str], keys: list[str]) -> None:
        new = sql.Identifier("pg_temp", "towpath_new")
        others = [name for name in columns if name not in keys]
        parts = {"new": new, "columns": _names(columns), "keys": _names(keys)}
        parts |= {"same": _each("t.{0} = n.{0}", keys, " AND "), "updates": _each("{0} = n.{0}", others, ", ")}
        self._run("CREATE TEMP TABLE {new} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA", **parts)
        self._copy(intent, new)
        self._run("ANALYZE {new} ({keys})", **parts)
        if self._run("SELECT FROM {new} GROUP BY {keys} HAVING count(*) > 1 LIMIT 1", **parts).rowcount:
            raise same_keys(self._name)
        if others:
            self._run("UPDATE {table} AS t SET {updates} FROM {new} AS n WHERE {same}", **parts)
        self._run(
            "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM {new} AS n"
            " WHERE NOT EXISTS (SELECT FROM {table} AS t WHERE {same})",
            **parts,
        )

    def _copy(self, intent: Intent, target: sql.Identifier) -> None:
        copy_file(self._connection, intent.file, target, intent.facts["columns"])


def copy_file(connection: psycopg.Connection[Any], path: Path, target: sql.Identifier, columns: Iterable[str]) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv, HEADER)").format(target, _names(columns))
    with path.open("rb") as file, connection.cursor().copy(statement) as copy:
        while block := file.read(128 << 10):
            copy.write(block)
            _drain(connection.pgconn)


def _drain(link: psycopg.pq.abc.PGconn) -> None:
    """Without this, libpq keeps in memory all that the server is not yet ready for."""
    while link.flush():
        ready = select.poll()
        ready.register(link.socket, select.POLLIN | select.POLLOUT)
        ready.poll()
        link.consume_input()


def place_of(error: psycopg.Error, intent: Intent) -> str:
    """The row and column that COPY refused. The server's own account of that goes on to quote the cell."""
    found = re.search(r"^COPY .*?, line (\d+)(.*)", error.diag.context or "", re.MULTILINE)
    if not found:
        return ""
    row = quotes = 0
    with intent.file.open("rb") as file:
        for line in islice(file, int(found[1]) - 1):  # The server counts the line ends inside cells too.
            quotes += line.count(b'"')
            row += quotes % 2 == 0
    named = (name for name in intent.facts["columns"] if found[2].startswith(f", column {name}:"))
    return f" at row {row} of those written" + "".join(f", column '{name}'" for name in islice(named, 1))


def _names(names: Iterable[str]) -> sql.Composable:
    return _each("{0}", names, ", ")


def _each(template: str, names: Iterable[str], separator: str) -> sql.Composable:
    return sql.SQL(separator).join(sql.SQL(template).format(sql.Identifier(name)) for name in names)
