"""Staged rows into a table, in one transaction with their receipt."""

import re
from itertools import chain
from typing import cast

import duckdb

from towpath.data.interfaces.base.contract import Mode
from towpath.data.interfaces.base.database_table import RECEIPT_DAYS, RECEIPTS, needs_receipt, receipt_for, same_keys
from towpath.data.interfaces.base.target_columns import Kind, Target
from towpath.data.locked_duckdb import ROWS_A_PIECE, ArrowBatch, quoted
from towpath.sdk import Rows
from towpath.sdk.step import Intent

_KINDS = {"VARCHAR": "text", "BOOLEAN": "boolean", "DATE": "date", "BLOB": "bytes", "JSON": "json"}
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_SECOND_DECIMALS = {"_S": 0, "_MS": 3, "_NS": 9, "": 6, " WITH TIME ZONE": 6}


class Table:
    def __init__(self, database: duckdb.DuckDBPyConnection, catalog: str, schema: str, name: str) -> None:
        self._database, self._names = database, [catalog, schema, name]
        self._schema = f"{quoted(catalog)}.{quoted(schema)}"
        self.qualified = f"{self._schema}.{quoted(name)}"

    def columns(self) -> dict[str, Target]:
        """It is empty if there is no such table."""
        found = self._database.execute(
            "SELECT column_name, data_type, is_nullable FROM duckdb_columns() WHERE database_name = ?"
            " AND lower(schema_name) = lower(?) AND lower(table_name) = lower(?) ORDER BY column_index",
            self._names,
        )
        return {name: self._target(type_name, not nullable) for name, type_name, nullable in found.fetchall()}

    def _target(self, type_name: str, required: bool = False) -> Target:
        if listed := re.fullmatch(r"(.+?)(\[\d*\])+", type_name):
            return Target(item=self._target(listed[1]), required=required)
        if not type_name.startswith(("STRUCT(", "MAP(")):
            return _plain_target(type_name, required)
        inner = {name.lower(): self._target(str(each)) for name, each in self._database.sqltype(type_name).children}
        members = ((None, inner["value"]),) if type_name.startswith("MAP") else tuple(inner.items())
        return Target(members=members, required=required)

    def publish(self, intent: Intent, mode: Mode, rows: Rows) -> None:
        run, columns = self._database.execute, list(map(quoted, intent.facts["columns"]))
        run(f"BEGIN; CREATE SCHEMA IF NOT EXISTS {self._schema}")
        if needs_receipt(intent) and not self._record(intent, mode):
            return
        exists = bool(self.columns())
        if exists and mode == "replace":
            run(f"DELETE FROM {self.qualified}")
        if columns and mode == "merge":
            self._merge(rows, columns, list(map(quoted, intent.facts["keys"])), exists)
        elif columns:
            self._load(rows, self.qualified, columns, exists)
        run("COMMIT")

    def _record(self, intent: Intent, mode: Mode) -> bool:
        """False if this was published before."""
        run, receipts, receipt = (
            self._database.execute,
            f"{self._schema}.{RECEIPTS}",
            receipt_for(intent, self._names[2]),
        )
        run(f"CREATE TABLE IF NOT EXISTS {receipts} (id TEXT, run TEXT, target TEXT, published_at TIMESTAMPTZ)")
        # Literals, since a first bound value makes the client import numpy.
        id_, its_run, target = ("'" + each.replace("'", "''") + "'" for each in receipt.values())
        if run(f"SELECT 1 FROM {receipts} WHERE id = {id_}").fetchall():
            return False
        if mode == "replace":
            run(f"DELETE FROM {receipts} WHERE run = {its_run} AND target = {target}")
        run(f"DELETE FROM {receipts} WHERE published_at < now() - INTERVAL {RECEIPT_DAYS} DAY")
        run(f"INSERT INTO {receipts} VALUES ({id_}, {its_run}, {target}, now())")
        return True

    def _load(self, rows: Rows, table: str, columns: list[str], exists: bool) -> None:
        """As one stream, since a transaction keeps in memory whatever was registered in it."""
        import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]

        first, names = pa.table(ArrowBatch(next(rows))), ", ".join(columns)
        later = (part for batch in rows for part in pa.RecordBatchReader.from_stream(ArrowBatch(batch)))
        pieces = (
            part.slice(start, ROWS_A_PIECE)
            for part in chain(first.to_batches(), later)
            for start in range(0, len(part), ROWS_A_PIECE)
        )
        stream = pa.RecordBatchReader.from_batches(first.schema, pieces)
        self._database.register("towpath_rows", stream)
        start = f"INSERT INTO {table} ({names})" if exists else f"CREATE TABLE {table} AS"
        self._database.execute(f"{start} FROM temp.main.towpath_rows AS given({names})")

    def _merge(self, rows: Rows, columns: list[str], keys: list[str], exists: bool) -> None:
        run, names = self._database.execute, ", ".join(columns)
        new = "temp.main.towpath_new" if exists else self.qualified
        if exists:
            run(f"CREATE TEMP TABLE towpath_new AS SELECT {names} FROM {self.qualified} LIMIT 0")
        self._load(rows, new, columns, exists)
        if run(f"SELECT 1 FROM {new} GROUP BY {', '.join(keys)} HAVING count(*) > 1 LIMIT 1").fetchall():
            raise same_keys(self._names[2])
        if exists:
            same = " AND ".join(f"t.{key} = n.{key}" for key in keys)
            updates = ", ".join(f"{name} = n.{name}" for name in columns if name not in keys)
            run(
                f"MERGE INTO {self.qualified} AS t USING {new} AS n ON {same}"
                + f" WHEN MATCHED THEN UPDATE SET {updates}" * bool(updates)
                + f" WHEN NOT MATCHED THEN INSERT ({names}) VALUES ({', '.join(f'n.{name}' for name in columns)})"
            )


def _plain_target(type_name: str, required: bool) -> Target:
    if bits := _BITS.get(type_name.removeprefix("U")):
        return Target("integer", bits, unsigned=type_name.startswith("U"), required=required)
    if type_name in ("HUGEINT", "UHUGEINT", "BIGNUM"):
        return Target("decimal", 39 if "HUGE" in type_name else 1000, 0, required=required)
    if digits := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", type_name):
        return Target("decimal", int(digits[1]), int(digits[2]), required=required)
    if (decimals := _SECOND_DECIMALS.get(type_name.removeprefix("TIMESTAMP"))) is not None:
        return Target("timestamp", scale=decimals, zoned="ZONE" in type_name, required=required)
    if type_name == "FLOAT":
        return Target(float_bits=32, required=required)
    if type_name == "DOUBLE":
        return Target("float", float_bits=64, required=required)
    if type_name == "TIME":
        return Target("time", scale=6, required=required)
    return Target(cast(Kind, _KINDS.get(type_name, "other")), required=required)
