"""Loads in a DuckDB file, through its keeper."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from towpath.data.interfaces.base.contract import Interface
from towpath.data.interfaces.duckdb import DuckDb
from towpath.data.loads.keeper.calling import Line, call
from towpath.data.loads.mistakes import names_differ_only_in_case
from towpath.data.loads.warehouse import JOURNAL_COLUMNS, NEW, Interrupted, Select, Warehouse, literal
from towpath.data.locked_duckdb import ArrowBatch, quoted
from towpath.definitions.fields import seconds
from towpath.sdk import ORIGIN, Rows, Step


class DuckDbWarehouse(Warehouse):
    def __init__(self, database: Interface[Any], schema: str | None, name: str) -> None:
        assert isinstance(database, DuckDb)
        super().__init__(database.settings.schema_name, schema, name)
        self._database = database
        self._line: Line

    def stage(self, rows: Rows, file: Path, step: Step) -> None:
        import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]

        tables = (pa.table(ArrowBatch(batch.drop(ORIGIN))) for batch in rows)
        first = next(tables)
        if len({name.lower() for name in first.column_names}) < first.num_columns:
            raise names_differ_only_in_case()
        with pa.ipc.new_stream(file, first.schema) as stream:
            stream.write_table(first)
            for table in tables:
                stream.write_table(table)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        own = self._database.settings
        schemas = (self.home_schema, self.schema)
        setup = [f"CREATE SCHEMA IF NOT EXISTS {quoted(each)}" for each in schemas]
        setup.append(f"CREATE TABLE IF NOT EXISTS {self.journal} ({JOURNAL_COLUMNS})")
        while True:
            with closing(line := call(self._database.file, own.memory_mb, seconds(own.timeout))):
                try:
                    self.is_in_journal = line.ask("begin", self.target, self.home_schema, setup, self.journal)
                except ConnectionError:
                    continue  # That keeper was just leaving.
                self._line = line
                yield
                return

    def _ask(self, *request: Any) -> Any:
        try:
            return self._line.ask(*request)
        except ConnectionError:
            raise Interrupted("DuckDB's process ended, most likely for using too much memory.") from None

    def staged(self, file: Path) -> Select:
        return Select(f"SELECT * FROM {self._ask('offer', str(file))}")

    def vet(self, select: Select, *, is_first: bool = False) -> None:
        self._ask("vet", select.sql, select.values, is_first)

    def ask(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return list(self._ask("run", sql, values))

    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        return int(self.ask(sql, values)[0][0])

    def commit(self, statements: Sequence[str]) -> None:
        self._ask("commit", "; ".join(statements))

    def columns(self, *, new: bool = False) -> dict[str, str]:
        where = (
            f"database_name = 'temp' AND table_name = '{NEW}'"
            if new
            else f"database_name = current_database() AND lower(schema_name) = lower({literal(self.schema)})"
            f" AND lower(table_name) = lower({literal(self.name)})"
        )
        return dict(
            self.ask(f"SELECT column_name, data_type FROM duckdb_columns() WHERE {where} ORDER BY column_index")
        )

    def replace(self, select: Select) -> int:
        return self.change(f"CREATE OR REPLACE TABLE {self.table} AS FROM ({select.sql})", select.values)
