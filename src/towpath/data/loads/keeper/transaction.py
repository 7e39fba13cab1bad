"""One load's transaction inside the keeper. No answer quotes an error that may have seen a row."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import duckdb

from towpath.data.loads.mistakes import invalid_sql
from towpath.data.locked_duckdb import ROWS_A_PIECE, quoted, refusal
from towpath.errors import StepError

_STAGED = "towpath_staged"
_HARMLESS = ("generate_series", "json_each", "json_tree", "range", "repeat", "unnest")
"""Other table functions read files, run SQL that they are given as text, or change the database's state."""
_ADVICE: dict[type[Exception], str] = {
    duckdb.ConstraintException: "A row breaks a constraint of the table.",
    duckdb.OutOfMemoryException: "Raise the resource's `memory_mb`, lower its `parallel`, or free some disk space.",
    duckdb.PermissionException: "A load's SQL reaches only the tables of its database. Load files from a `resource`.",
    duckdb.CatalogException: "Check that the load's name is that of a table, on which no key of another depends.",
    duckdb.IOException: "Check the file's permissions, and that the disk is not full.",
    duckdb.TransactionException: "A row breaks a constraint of the table, or the disk is full.",
    Exception: "A value does not suit its type or function. The details are left out, as they may quote it.",
}


class Database:
    """What the transactions share."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, catalog: str) -> None:
        self._connection, self._catalog = connection, quoted(catalog)
        self._lock = threading.Lock()
        self._set_up: set[str] = set()
        self._noted: dict[str, set[str]] = {}
        self.tables: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.spare: dict[str, list[duckdb.DuckDBPyConnection]] = defaultdict(list)
        """By schema, the cursors of committed transactions that have left nothing temporary behind."""
        self.is_broken = False

    def cursor(self, schema: str, setup: Sequence[str]) -> duckdb.DuckDBPyConnection:
        """`setup` runs once, and apart: two transactions that each created the same schema would conflict."""
        with self._lock:
            for statement in (each for each in setup if each not in self._set_up):
                self._connection.execute(statement)
                self._set_up.add(statement)
            if self.spare[schema]:
                return self.spare[schema].pop()
            return self._connection.cursor().execute(f"USE {self._catalog}.{quoted(schema)}")

    def noted_in(self, journal: str) -> set[str]:
        """The tables that it may have rows about. Nobody else writes the file, so it is read once."""
        with self._lock:
            if journal not in self._noted:
                found = self._connection.execute(f"SELECT DISTINCT target FROM {journal}").fetchall()
                self._noted[journal] = {target for (target,) in found}
            return self._noted[journal]


class Transaction:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cursor: duckdb.DuckDBPyConnection
        self._is_handed_over = self._has_temporaries = False
        self._vetted: tuple[str, Sequence[Any]] | None = None
        self._handover = threading.Lock()
        self.cleanup = ExitStack()

    def answer(self, verb: str, *arguments: Any) -> tuple[str | None, Any]:
        """None and the result, or a failure and whether another try may help."""
        try:
            return None, getattr(self, f"_{verb}")(*arguments)
        except StepError as error:
            return str(error), False
        except Exception as error:
            self._database.is_broken |= isinstance(error, duckdb.FatalException | duckdb.InternalException)
            return f"DuckDB refused: {refusal(error, _ADVICE)}", isinstance(error, duckdb.OperationalError)

    def interrupt(self) -> None:
        with suppress(AttributeError, duckdb.Error), self._handover:  # It has not begun, or has ended.
            if not self._is_handed_over:
                self._cursor.interrupt()

    def _begin(self, table: str, schema: str, setup: Sequence[str], journal: str) -> bool:
        """Return whether the journal may have rows about the table."""
        self.cleanup.enter_context(self._database.tables[table])
        self._cursor, self._schema = self._database.cursor(schema, setup), schema
        self.cleanup.callback(self._end)
        self._cursor.begin()
        self._table, self._noted = table, self._database.noted_in(journal)
        return table in self._noted

    def _end(self) -> None:
        if not self._is_handed_over:
            self._cursor.close()

    def _run(self, sql: str, values: Sequence[Any]) -> list[tuple[Any, ...]]:
        self._has_temporaries |= sql.startswith("CREATE TEMP")
        try:
            return self._cursor.execute(self._one_statement(sql), values).fetchall()
        except duckdb.ProgrammingError:
            if self._vetted:
                self._cursor.execute("ROLLBACK")
                self._bind(*self._vetted)
            raise

    def _commit(self, sql: str) -> None:
        if sql:
            self._noted.add(self._table)
        self._cursor.execute(f"{sql}; COMMIT")
        if not self._has_temporaries:
            with self._handover:
                self._is_handed_over = True
            self._database.spare[self._schema].append(self._cursor)

    def _offer(self, file: str) -> str:
        """Make the rows of an Arrow file a table that can be read once, and return its name."""
        import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]

        stream = pa.ipc.open_stream(self.cleanup.enter_context(pa.OSFile(file)))
        pieces = (part.slice(start, ROWS_A_PIECE) for part in stream for start in range(0, len(part), ROWS_A_PIECE))
        self._has_temporaries = True
        self._cursor.register(_STAGED, pa.RecordBatchReader.from_batches(stream.schema, pieces))
        return f"temp.main.{_STAGED}"

    def _one_statement(self, sql: str) -> duckdb.Statement:
        first, *others = self._cursor.extract_statements(sql)
        if others or first.type == duckdb.StatementType.MULTI:
            raise StepError("A load's SQL is exactly one SELECT. A PIVOT must list its values with IN.")
        return first

    def _vet(self, sql: str, values: Sequence[Any], is_first: bool) -> None:
        """What comes before any write can be bound once it has failed, which spares most loads that time."""
        with _quoting_mistakes():
            self._one_statement(sql)
        if "(" in sql:
            self._check_functions(sql)
        self._vetted = (sql, values) if is_first else None
        if not is_first:
            self._bind(sql, values)

    def _bind(self, sql: str, values: Sequence[Any]) -> None:
        with _quoting_mistakes():
            self._cursor.execute(self._one_statement(f"DESCRIBE FROM ({sql})"), values)

    def _check_functions(self, sql: str) -> None:
        text = sql.replace("'", "''")
        tree = json.loads(self._run(f"SELECT json_serialize_sql('{text}')", ())[0][0])
        if tree["error"]:
            raise StepError("A load's SQL is exactly one SELECT.")
        if names := set(_table_functions(tree)).difference(_HARMLESS):
            built_in = self._run("SELECT DISTINCT lower(function_name) FROM duckdb_functions() WHERE internal", ())
            if refused := names.intersection(name for (name,) in built_in):
                raise StepError(
                    f"A load's SQL may not use {min(refused)}(): it reaches only the tables of its database."
                    " Load files from a `resource`."
                )


@contextmanager
def _quoting_mistakes() -> Iterator[None]:
    """Parsing and binding read no rows, so what they say can be passed on."""
    try:
        yield
    except duckdb.ProgrammingError as error:
        what, _, rest = re.sub(r"^[\w ]+ Error: ", "", str(error)).partition("\n")
        hint = re.match(r"(Did you mean|Candidate bindings).*", rest)
        what = what.partition(". You might")[0].rstrip(".!")
        raise invalid_sql(what, hint[0] if hint else "", lacks_table=what.startswith("Table with name")) from None


def _table_functions(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and node.get("type") == "TABLE_FUNCTION":
        yield node["function"]["function_name"].lower()
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _table_functions(inner)
