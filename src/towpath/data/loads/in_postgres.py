"""Loads in PostgreSQL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql as composing

from towpath.data.columns import visible
from towpath.data.interfaces.base.contract import Interface
from towpath.data.interfaces.base.database_table import POSTGRES_CASCADES, cascades
from towpath.data.interfaces.base.target_columns import fitted
from towpath.data.interfaces.postgres import Postgres
from towpath.data.interfaces.postgres_parts.writing import copy_file
from towpath.data.loads.mistakes import invalid_sql, names_differ_only_in_case
from towpath.data.loads.warehouse import JOURNAL_COLUMNS, NEW, Interrupted, Select, Warehouse, literal
from towpath.data.locked_duckdb import quoted
from towpath.sdk import ORIGIN, Rows, Step, StepError

_STAGED = "towpath_staged"
_LONGEST_NAME = 63
_ADVICE = {
    "22": "A value in the SQL does not suit its type or function. The details are left out, as they may quote it.",
    "2BP01": "The table's columns would change, and a view or a key depends on them. Drop that first.",
    "42501": "Check the user's grants. A load creates temporary tables, and what is missing of its schema and table.",
    "42809": "Check that the load's name is that of a table.",
}


class PostgresWarehouse(Warehouse):
    def __init__(self, database: Interface[Any], schema: str | None, name: str) -> None:
        assert isinstance(database, Postgres)
        if max(len(each.encode()) for each in (name, schema or "")) > _LONGEST_NAME:
            raise StepError(f"The name of a table or a schema may have {_LONGEST_NAME} bytes in PostgreSQL.")
        super().__init__(database.settings.schema_name, schema and _folded(schema), _folded(name))
        self._database = database
        self._staged_columns: dict[str, str] = {}
        self._connection: psycopg.Connection[Any]

    def stage(self, rows: Rows, file: Path, step: Step) -> None:
        database = self._database
        with file.open("wb") as staged:
            for batch in rows:
                targets = {name: database.new_column(name, batch.schema[name], []) for name in visible(batch.columns)}
                self._staged_columns = {_folded(name): target.type_name for name, target in targets.items()}
                if len(self._staged_columns) < len(targets):
                    raise names_differ_only_in_case()
                database.encode(database.for_client(fitted(batch, targets, step), targets, step).drop(ORIGIN), staged)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database.explaining(), self._database.transaction(read_only=False) as self._connection:
            self._prepare()
            path = ", ".join(map(quoted, dict.fromkeys([self.home_schema, "public"])))
            # Another load of the table is waited for as long as it takes. A killed worker's query ends soon.
            patience = self.ask("SHOW lock_timeout")[0][0]
            self._connection.execute(
                f"SET LOCAL search_path = {path}; SET LOCAL standard_conforming_strings = on;"
                " SET LOCAL client_connection_check_interval = '1s'; SET LOCAL lock_timeout = 0;"
                f" SELECT pg_advisory_xact_lock(hashtextextended({literal(f'towpath load {self.target}')}, 0));"
                f" SET LOCAL lock_timeout = {literal(patience)}"
            )
            yield

    def _prepare(self) -> None:
        """In a transaction of its own, or the first load would keep all others waiting."""
        look = f"SELECT to_regnamespace({literal(quoted(self.schema))}), to_regclass({literal(self.journal)})"
        if None not in self.ask(look)[0]:
            return
        with self._database.transaction(read_only=False) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('towpath loads'))")
            for schema in map(quoted, (self.home_schema, self.schema)):
                # Looking first lets a user who may not create schemas use one that exists.
                if connection.execute("SELECT to_regnamespace(%s)", [schema]).fetchall() == [(None,)]:
                    connection.execute(f"CREATE SCHEMA {schema}")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {self.journal} ({JOURNAL_COLUMNS})")
            connection.commit()

    def staged(self, file: Path) -> Select:
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in self._staged_columns.items())
        self.change(f"CREATE TEMP TABLE {_STAGED} ({columns})")
        copy_file(self._connection, file, composing.Identifier("pg_temp", _STAGED), self._staged_columns)
        return Select(f"SELECT * FROM pg_temp.{_STAGED}")

    def vet(self, select: Select, *, is_first: bool = False) -> None:
        """The server takes one statement at a time, and lets no subquery write."""

    def _run(self, sql: str, values: Sequence[Any]) -> psycopg.RawCursor[Any]:
        try:
            # Asking for a binary answer rules out the protocol that takes several statements.
            return psycopg.RawCursor(self._connection).execute(sql, values or None, binary=True)
        except psycopg.Error as error:
            state = error.sqlstate or ""
            if state == "40P01":
                raise Interrupted("It ran into a deadlock with another session.") from None
            # An error with a place in the statement comes from reading that, before any row.
            if error.diag.statement_position or state in ("42701", "42804", "42P18"):
                raise invalid_sql(str(error.diag.message_primary), lacks_table=state == "42P01") from None
            if advice := _ADVICE.get(state) or _ADVICE.get(state[:2]):
                words = re.sub(r"(?<=.)([A-Z])", r" \1", type(error).__name__).lower()
                raise StepError(f"PostgreSQL refused: {words} (SQLSTATE {state}). {advice}") from None
            raise

    def ask(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return self._run(sql, values).fetchall()

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._run(sql, values).rowcount

    def commit(self, statements: Sequence[str]) -> None:
        self._connection.execute("; ".join(statements))
        self._connection.commit()

    def columns(self, *, new: bool = False) -> dict[str, str]:
        return dict(
            self.ask(
                "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
                " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                [f"pg_temp.{NEW}" if new else self.table],
            )
        )

    def replace(self, select: Select) -> int:
        """The table itself stays, and with it its grants, indexes and views. Readers go on reading."""
        rows = f"SELECT * FROM ({select.sql}) AS towpath_rows"
        if not (old := list(self.columns().items())):
            return self.change(f"CREATE TABLE {self.table} AS {rows}", select.values)
        count = self.change(f"CREATE TEMP TABLE {NEW} AS {rows}", select.values)
        new = list(self.columns(new=True).items())
        if self.ask(POSTGRES_CASCADES.format(oid=f"to_regclass({literal(self.table)})")):
            raise cascades(self.name)
        self.change(f"DELETE FROM {self.table}")
        if new != old:
            kept = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))
            changes = [f"DROP {quoted(name)}" for name, _ in old[kept:]]
            changes += [f"ADD {quoted(name)} {kind}" for name, kind in new[kept:]]
            self.change(f"ALTER TABLE {self.table} {', '.join(changes)}")
        self.change(f"INSERT INTO {self.table} OVERRIDING SYSTEM VALUE SELECT * FROM {NEW}")
        return count


def _folded(name: str) -> str:
    """As the server reads a name without quotes, so that SQL may spell it in any case."""
    return name.lower() if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else name
