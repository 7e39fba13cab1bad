"""A table or a query in a DuckDB file, as Arrow both ways."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import duckdb
import polars as pl
from pydantic import model_validator

from towpath.data.duckdb_files import catalog_of, opened
from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.database_table import DatabaseTable, Parallel, QueryText, TableName, WatchedColumn
from towpath.data.interfaces.base.home import outside_home
from towpath.data.interfaces.base.remote import State, digest
from towpath.data.interfaces.base.remote_table import TableSettings
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.duckdb_parts.reading import read
from towpath.data.interfaces.duckdb_parts.writing import Table
from towpath.data.locked_duckdb import quoted, refusal
from towpath.definitions.fields import seconds
from towpath.definitions.load import PARALLEL
from towpath.sdk import Field, FilePath, Rows, Step, StepError
from towpath.sdk.step import Intent

_ADVICE: dict[type[duckdb.Error], str] = {
    duckdb.ConstraintException: shared.BROKEN_CONSTRAINT,
    duckdb.OutOfMemoryException: "Raise `memory_mb`, or free some disk space.",
    duckdb.PermissionException: "A `query` reaches only the tables of this file.",
    duckdb.CatalogException: "A table or function is missing. Check `schema`, and `table` or `query`.",
    duckdb.IOException: "Check the file's permissions, and that the disk is not full.",
    duckdb.DataError: "A value does not suit its column, or the `query` fails on one.",
    duckdb.Error: "Check `table`, `query` and `watch`.",
}


class DuckDbSettings(TableSettings):
    path: Annotated[FilePath, Field(description="The database's file. Writing creates a missing one.")]
    schema_name: Annotated[str, Field(alias="schema", description="The schema of `table`.")] = "main"
    table: TableName = None
    query: QueryText = None
    watch: WatchedColumn = None
    memory_mb: Annotated[int, Field(ge=64, description="What DuckDB may use before it turns to the disk.")] = 256
    parallel: Parallel = PARALLEL

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        shared.check_one_source(self.table, self.query)
        return self


class DuckDb(DatabaseTable[DuckDbSettings]):
    """A table or a query in a DuckDB file."""

    model = DuckDbSettings
    example = {"path": "warehouse.duckdb", "table": "invoices"}
    guarantee = (
        "Exactly once. A read is one snapshot. A write waits in the spool and is published in one transaction, which"
        f" also records it in the table `{shared.RECEIPTS}` of the same schema. Readers see the old rows or the new."
    )
    limitations = [
        "A file has one writer or several readers at a time. Towpath's jobs wait their turn, through two hidden files"
        " beside it. Another program that has it open is waited for until `timeout`. Keep it on a local disk.",
        "Queries and views reach no other file or host, and no extension is loaded or downloaded.",
        shared.CHECKED_EARLY,
        shared.RECEIPTS_EXPIRE,
        "Intervals, UUIDs, enums and other types that Towpath lacks are read as text, or as JSON if they are nested.",
        "Without `watch`, each look of a `change` trigger reads the whole table.",
    ]

    @property
    def table(self) -> str | None:
        return self.settings.table

    @cached_property
    def file(self) -> Path:
        return outside_home(self.settings.path)

    @property
    def address(self) -> str:
        return f"duckdb://{self.file}" + f"/{self.settings.schema_name}.{self.table}" * bool(self.table)

    def open(
        self, *, writing: bool = False, scratch: Path | None = None
    ) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
        own = self.settings
        return opened(
            self.file, writing=writing, memory_mb=own.memory_mb, patience=seconds(own.timeout), scratch=scratch
        )

    def _table_in(self, database: duckdb.DuckDBPyConnection) -> Table:
        return Table(database, catalog_of(self.file), self.settings.schema_name, self.table or "")

    def _select(self, database: duckdb.DuckDBPyConnection) -> str | None:
        """None if the table is missing."""
        if self.table:
            table = self._table_in(database)
            return f"SELECT * FROM {table.qualified}" if table.columns() else None
        query = self.required(self.settings.query)
        if [each.type for each in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise StepError("A `query` may only read. Give it one SELECT.")
        return query

    def read(self, step: Step) -> Rows:
        if self.file.exists():
            with self.open(scratch=step.scratch) as database:
                if query := self._select(database):
                    yield from read(database, query, self.table or "the query", step)
                    return
        raise StepError(f"There is no {self.address}. Check `path`, `schema` and `table`.", retryable=True)

    def ping(self) -> str:
        if not self.file.exists():
            return f"There is no file {self.file} yet. The first write creates it."
        with self.open() as database:
            if not (self.table or self.settings.query):
                return f"Tables at {self.address}: {len(database.execute('SHOW ALL TABLES').fetchall())}."
            query = self._select(database)
            return self.found(len(database.execute(f"DESCRIBE {query}").fetchall()) if query else None)

    def look(self) -> State:
        if not self.file.exists():
            return State()
        mark = f"max({quoted(self.settings.watch)})" if self.settings.watch else "sum(hash(towpath_row))"
        with self.open() as database:
            if not (query := self._select(database)):
                return State()
            answer = database.execute(f"SELECT count(*), {mark}::VARCHAR FROM ({query}) AS towpath_row")
            return State(digest(answer.fetchall()), {self.address: 0})

    def columns(self) -> dict[str, Target]:
        if not self.file.exists():
            return {}
        with self.open() as database:
            return self._table_in(database).columns()

    def new_column(self, name: str, dtype: pl.DataType, keys: Sequence[str]) -> Target:
        return Target()  # DuckDB takes the type from Arrow.

    def publish(self, intent: Intent) -> None:
        with self.open(writing=True, scratch=intent.file.parent) as database:
            self._table_in(database).publish(intent, self.mode, self.staged_rows(intent))

    def explain(self, error: Exception) -> StepError | None:
        if isinstance(error, OSError) and error.filename and Path(error.filename).parent in self.file.parents:
            return StepError(f"{self.file} cannot be written: {error.strerror}. Check `path`.")
        if not isinstance(error, duckdb.Error):
            return None
        return StepError(f"{self.address} refused: {refusal(error, _ADVICE)}")


INTERFACE = DuckDb
