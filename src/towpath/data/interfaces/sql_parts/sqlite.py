"""SQLite, which has no types for decimals and times."""

from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.sql_parts.dialect import DirectDialect, SqlType
from towpath.data.values import significant_digits
from towpath.definitions.fields import seconds
from towpath.sdk import Step

_FLOAT_DIGITS = 15
_ADVICE = {
    "SQLITE_BUSY": "Another program has held a lock for longer than `timeout`.",
    "SQLITE_CANTOPEN": "The file cannot be opened. Check `path` and its permissions.",
    "SQLITE_NOTADB": "It is not a SQLite file. Check `path`.",
    "SQLITE_READONLY": "It cannot be written. Check the permissions of the file and its folder.",
    "SQLITE_FULL": "The disk is full.",
    "SQLITE_CONSTRAINT": shared.BROKEN_CONSTRAINT,
    "SQLITE_ERROR": "Check `table`, `query` and `watch`. A `query` may only read.",
}


class Sqlite(DirectDialect):
    def engine_options(self, *, writing: bool) -> dict[str, Any]:
        # Left to itself, the driver would begin no transaction for a savepoint or a new table.
        return {"connect_args": {"timeout": seconds(self.settings.timeout), "isolation_level": None}}

    def engine(self, *, writing: bool) -> sa.Engine:
        engine = super().engine(writing=writing)

        def confine(driver: Any, _: object) -> None:
            driver.setlimit(engine.dialect.loaded_dbapi.SQLITE_LIMIT_ATTACHED, 0)
            driver.execute("PRAGMA foreign_keys = ON" if writing else "PRAGMA query_only = ON")

        sa.event.listen(engine, "connect", confine)
        begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
        return engine

    def cursor_of(self, result: sa.CursorResult[Any]) -> Any:
        return result.cursor  # It saves an object for each row.

    def refusal(self, error: BaseException) -> tuple[str, bool] | None:
        name = "_".join(getattr(error, "sqlite_errorname", "SQLITE_ERROR").split("_")[:2])
        return f"{name}. {_ADVICE.get(name, '')}".strip(), name == "SQLITE_BUSY"

    def target(self, sql_type: SqlType) -> Target:
        target = super().target(sql_type)
        return replace(target, size=None) if target.kind == "text" else target  # It keeps text of any length.

    def new_type(self, dtype: pl.DataType, keys: int, *, mariadb: bool = False) -> SqlType:
        usual = super().new_type(dtype, 0)
        return sa.UnicodeText() if type(usual) is sa.Numeric else usual

    def for_driver(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        for name in (name for name, each in targets.items() if each.kind == "decimal"):
            long = significant_digits(rows[name].alias("value")).str.len_bytes() > _FLOAT_DIGITS
            reason = f"SQLite keeps {_FLOAT_DIGITS} digits of a decimal. Make the table's column TEXT"
            rows = step.reject(rows, long, column=name, reason=reason)
        return super().for_driver(rows, targets, step)
