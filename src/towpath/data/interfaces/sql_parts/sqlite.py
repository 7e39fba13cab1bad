"""SQLite, which has no types for decimals and times."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import polars as pl
import sqlalchemy as sa

from towpath.data.casting import cast_values, text_of
from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.sql_parts.dialect import DirectDialect, SqlType
from towpath.data.values import significant_digits
from towpath.definitions.fields import seconds
from towpath.sdk import Step

_FLOAT_DIGITS = 15
_STORED_AS_THEY_ARE = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.Float64, pl.Binary)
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
            if writing:
                driver.create_function("towpath_moment", 1, _moment, deterministic=True)
            driver.execute("PRAGMA foreign_keys = ON" if writing else "PRAGMA query_only = ON")

        sa.event.listen(engine, "connect", confine)
        begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
        return engine

    def cursor_of(self, result: sa.CursorResult[Any]) -> Any:
        return result.cursor  # It saves an object for each row.

    def delete_actions(self, connection: sa.Connection, table: str) -> list[str]:
        """SQLAlchemy misses an ON DELETE that stands with its column, and that names have no case here."""
        links = sa.text(
            "SELECT link.on_delete FROM sqlite_master other, pragma_foreign_key_list(other.name) link"
            " WHERE other.type = 'table' AND lower(link.`table`) = lower(:name) AND lower(other.name) <> lower(:name)"
        )
        return list(connection.scalars(links, {"name": table}))

    def respell_keys(self, connection: sa.Connection, table: sa.Table, new: sa.Table, keys: list[str]) -> None:
        """Dates and timestamps are compared as text. A row that the table has keeps its spelling."""
        if not (times := [key for key in keys if isinstance(table.c[key].type, sa.DateTime | sa.Date)]):
            return

        def meant(rows: sa.Table) -> dict[str, sa.ColumnElement[Any]]:
            return {key: sa.func.towpath_moment(rows.c[key]) if key in times else rows.c[key] for key in keys}

        counts = sa.select(sa.func.count()).select_from(new).group_by(*meant(new).values())
        if connection.scalar(counts.having(sa.func.count() > 1).limit(1)):
            raise shared.same_keys(table.name)
        columns = [each.label(key) for key, each in meant(table).items()]
        columns += [table.c[key].label(f"{key}_text") for key in times]
        connection.execute(sa.select(*columns).into("towpath_keys", temporary=True))
        connection.exec_driver_sql(f"CREATE INDEX temp.towpath_by_key ON towpath_keys ({', '.join(keys)})")
        old = sa.table("towpath_keys", *(sa.column(each.name) for each in columns))
        same = (old.c[key] == each for key, each in meant(new).items())
        connection.execute(sa.update(new).values({key: old.c[f"{key}_text"] for key in times}).where(*same))
        connection.exec_driver_sql("DROP TABLE temp.towpath_keys")

    def refusal(self, error: BaseException) -> tuple[str, bool] | None:
        name = "_".join(getattr(error, "sqlite_errorname", "SQLITE_ERROR").split("_")[:2])
        return f"{name}. {_ADVICE.get(name, '')}".strip(), name == "SQLITE_BUSY"

    def target(self, sql_type: SqlType) -> Target:
        if isinstance(sql_type, sa.types.NullType):
            return Target()  # Such a column converts nothing, so the key '1' would not match the 1 that is there.
        target = super().target(sql_type)
        if target.kind == "float":
            return Target("float")  # Even a REAL has eight bytes.
        # It takes any type that it does not know, such as STRING, for NUMERIC.
        if target.kind == "timestamp" or (type(sql_type) is sa.NUMERIC and not target.size):
            return replace(target, keeps_spelling=True)
        return replace(target, size=None) if target.kind == "text" else target  # It keeps text of any length.

    def new_type(self, dtype: pl.DataType, keys: int, *, mariadb: bool = False) -> SqlType:
        usual = super().new_type(dtype, 0)
        return sa.UnicodeText() if type(usual) is sa.Numeric else usual

    def for_driver(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        for name in (name for name, each in targets.items() if each.kind == "decimal"):
            long = significant_digits(rows[name].alias("value")).str.len_bytes() > _FLOAT_DIGITS
            reason = f"SQLite keeps {_FLOAT_DIGITS} digits of a decimal. Make the table's column TEXT"
            rows = step.reject(rows, long, column=name, reason=reason)
            if targets[name].keeps_spelling:
                coded = rows[name].alias("value").str.contains(r"^(\+|0[0-9])")
                reason = "SQLite would drop its leading zero or plus. Make the table's column TEXT, or `cast` it"
                rows = step.reject(rows, coded, column=name, reason=reason)
        untyped = {name: rows.schema[name] for name, each in targets.items() if each.kind == "other"}
        floats = {name: Target("float") for name, dtype in untyped.items() if dtype == pl.Float64}
        rows = rows.with_columns(
            text_of(rows[name]).alias(name) for name, dtype in untyped.items() if dtype not in _STORED_AS_THEY_ARE
        )
        return super().for_driver(rows, targets | floats, step)


@lru_cache(maxsize=10_000, typed=True)
def _moment(value: object) -> object:
    """One spelling for each moment. Text without a zone is in UTC."""
    if not isinstance(value, str):
        return value
    try:
        moment = datetime.fromisoformat(value.strip().upper())
    except ValueError:
        moment = cast_values(pl.Series("value", [value]), "timestamp").values.item()
    with suppress(OverflowError):
        if moment:
            return (moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment).isoformat()
    return value
