"""What differs between databases. This class serves those that have none of their own, through SQLAlchemy alone."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec
import polars as pl
import sqlalchemy as sa

from towpath.data.casting import text_of
from towpath.data.formats.batches import origins
from towpath.data.interfaces.base.database_table import POSTGRES_CASCADES, check_distinct
from towpath.data.interfaces.base.sampling import enough_for
from towpath.data.interfaces.base.target_columns import Kind, Target
from towpath.data.several_files import one_schema
from towpath.data.values import JSON
from towpath.sdk import Rows, Step, StepError

if TYPE_CHECKING:
    from sqlalchemy.engine.interfaces import ReflectedColumn

    from towpath.data.interfaces.sql import SqlSettings

FETCHED_ROWS = 10_000
Write = TypeVar("Write", bound=sa.Insert | sa.Update)
SqlType = sa.types.TypeEngine[Any]

_ARRAY = Target("text", type_name="ARRAY")
_KINDS: dict[type[SqlType], Kind] = {
    sa.Boolean: "boolean",
    sa.Float: "float",
    sa.Date: "date",
    sa.JSON: "json",
    sa.types._Binary: "bytes",
}
_NEW_TYPES: dict[type[pl.DataType], SqlType] = {
    pl.Boolean: sa.Boolean(),
    pl.Float32: sa.Double(),
    pl.Float64: sa.Double(),
    pl.Date: sa.Date(),
    pl.Time: sa.Time(),
    pl.Binary: sa.LargeBinary(),
    pl.UInt64: sa.Numeric(20, 0),
    **dict.fromkeys((pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32), sa.BigInteger()),
}


class Dialect:
    has_temporary_tables = False
    table_options: dict[str, Any] = {}

    def __init__(self, url: sa.URL, settings: "SqlSettings") -> None:
        self.url, self.settings = url, settings

    def engine_options(self, *, writing: bool) -> dict[str, Any]:
        return {}

    def engine(self, *, writing: bool) -> sa.Engine:
        url = self.url.set(password=self.settings.password)
        options = {"poolclass": sa.NullPool, "hide_parameters": True} | self.engine_options(writing=writing)
        return sa.create_engine(url, **options)

    def reflect(self, connection: sa.Connection, table: str) -> dict[str, "ReflectedColumn"]:
        return {each["name"]: each for each in sa.inspect(connection).get_columns(table, self.settings.schema_name)}

    def check_transactional(self, connection: sa.Connection, table: str) -> None:
        pass

    def delete_actions(self, connection: sa.Connection, table: str) -> list[str]:
        """The ON DELETE of each foreign key that leads here from another table."""
        if connection.dialect.name == "postgresql":
            oid = "to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:name)))"
            names = {"schema": self.settings.schema_name, "name": table}
            return list(connection.scalars(sa.text(POSTGRES_CASCADES.format(oid=oid)), names))
        return [
            link.get("options", {}).get("ondelete") or ""
            for (_, other), links in sa.inspect(connection).get_multi_foreign_keys(self.settings.schema_name).items()
            for link in links
            if link["referred_table"] == table != other
        ]

    def respell_keys(self, connection: sa.Connection, table: sa.Table, new: sa.Table, keys: list[str]) -> None:
        """Before a merge: where the database would take two spellings of one key for two keys, leave `new` with one."""

    def refusal(self, error: BaseException) -> tuple[str, bool] | None:
        """What to say of a driver's error, and whether it may pass. None leaves it to the error's class."""
        return None

    def target(self, sql_type: SqlType) -> Target:
        if isinstance(sql_type, sa.String):
            return Target("text", None if isinstance(sql_type, sa.Enum) else sql_type.length)
        if isinstance(sql_type, sa.ARRAY):
            return _ARRAY
        if isinstance(sql_type, sa.Integer):
            return Target("integer", 64)
        if isinstance(sql_type, sa.Numeric) and not isinstance(sql_type, sa.Float):
            return Target("decimal", sql_type.precision, sql_type.scale)
        if isinstance(sql_type, sa.REAL):
            return Target("float", float_bits=32)
        if isinstance(sql_type, sa.DateTime | sa.Time):
            return Target("time" if isinstance(sql_type, sa.Time) else "timestamp", scale=6)
        return Target(next((kind for known, kind in _KINDS.items() if isinstance(sql_type, known)), "text"))

    def new_type(self, dtype: pl.DataType, keys: int, *, mariadb: bool = False) -> SqlType:
        """`keys` is 0, or for a key the number of keys."""
        if isinstance(dtype, pl.Decimal):
            return sa.Numeric(dtype.precision, dtype.scale)
        if isinstance(dtype, pl.Datetime):
            return sa.DateTime(timezone=bool(dtype.time_zone))
        return _NEW_TYPES.get(dtype.base_type(), sa.Unicode(255) if keys else sa.UnicodeText())

    def for_driver(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        arrays = (name for name, each in targets.items() if each.type_name == _ARRAY.type_name)
        if filled := [name for name in arrays if rows[name].count()]:
            raise StepError(f"The table's column '{filled[0]}' is an array. Write it with `interface: postgres`.")
        for name in (name for name, each in targets.items() if each.kind == "float"):
            rows = step.reject(rows, ~rows[name].is_finite(), column=name, reason="it is infinite or NaN")
        return rows

    def insert(self, connection: sa.Connection, table: sa.TableClause, rows: pl.DataFrame) -> None:
        """The table's columns are the rows', in their order."""
        columns = [_bound(values, column.type) for values, column in zip(rows, table.c, strict=True)]
        records = [dict(zip(table.c.keys(), row, strict=True)) for row in zip(*columns, strict=True)]
        connection.execute(sa.insert(table), records)

    def fetch(self, connection: sa.Connection, query: str) -> sa.CursorResult[Any]:
        return connection.exec_driver_sql(query, execution_options={"stream_results": True, "no_parameters": True})

    def cursor_of(self, result: sa.CursorResult[Any]) -> Any:
        return result

    def read(self, connection: sa.Connection, query: str, source: str, step: Step) -> Rows:
        """Only the values tell a column's type, so no row leaves before the last is fetched."""
        batches = enough_for(step, self._batches(connection, query, source, step), len)
        for batch in one_schema(batches, lambda: step.scratch):
            yield batch.cast({pl.Null: pl.String})

    def _batches(self, connection: sa.Connection, query: str, source: str, step: Step) -> Rows:
        result = self.fetch(connection, query)
        check_distinct(names := list(result.keys()), source)
        for columns, numbers in transposed(self.cursor_of(result), len(names), step.origin(source)):
            yield pl.DataFrame(
                [*(_series(each).alias(name) for name, each in zip(names, columns, strict=True)), numbers]
            )


class DirectDialect(Dialect):
    """For a driver that takes our values as they are, which saves a dictionary for each row."""

    has_temporary_tables = True

    def insert(self, connection: sa.Connection, table: sa.TableClause, rows: pl.DataFrame) -> None:
        connection.exec_driver_sql(str(never_ignored(sa.insert(table)).compile(connection)), rows.rows())

    def for_driver(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        rows = super().for_driver(rows, targets, step)
        spellings = {"date": "%Y-%m-%d", "timestamp": "%Y-%m-%d %H:%M:%S%.6f"}
        return rows.with_columns(
            rows[name].alias("value").dt.to_string(spellings[each.kind]).alias(name)
            for name, each in targets.items()
            if each.kind in spellings and rows.schema[name] != pl.String
        )


def never_ignored(statement: Write) -> Write:
    """A SQLite table may ask to drop or replace rows on a conflict, without a word."""
    return cast(Write, statement.prefix_with("OR ABORT", dialect="sqlite"))


def transposed(cursor: Any, width: int, origin: int) -> Iterator[tuple[list[Sequence[Any]], pl.Series]]:
    """At least one batch of columns, with the origins of its rows."""
    position, rows = origin + 1, cursor.fetchmany(FETCHED_ROWS)
    if not rows:
        yield [()] * width, origins([])
    while rows:
        columns: list[Sequence[Any]] = [list(map(itemgetter(index), rows)) for index in range(width)]
        yield columns, origins(range(position, position := position + len(rows)))
        rows = cursor.fetchmany(FETCHED_ROWS)


def _series(values: Sequence[Any]) -> pl.Series:
    """Text for whatever no one type holds exactly."""
    if values and isinstance(values[0], str):
        with suppress(TypeError):
            return pl.Series(values, dtype=pl.String)
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {dict, list}:
        encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
        return pl.Series(
            [None if each is None else encode(_with_nan_spelled(each)).decode() for each in values]
        ).ext.to(JSON)
    if len(kinds) <= 1 and all(kind.__module__ in ("builtins", "datetime") for kind in kinds):
        series = pl.Series(values)
        return series.dt.convert_time_zone("UTC") if getattr(series.dtype, "time_zone", None) else series
    return pl.Series([None if each is None else _text(each) for each in values], dtype=pl.String)


def _with_nan_spelled(value: object) -> object:
    """An array may hold NaN or infinity, for which JSON has no number."""
    if isinstance(value, list):
        return list(map(_with_nan_spelled, value))
    return str(Decimal(value)) if isinstance(value, float | Decimal) and not math.isfinite(value) else value


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return str(text_of(pl.Series([value])).item())
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _bound(values: pl.Series, sql_type: SqlType) -> list[Any]:
    values = values.alias("value")
    if isinstance(sql_type, sa.DateTime) and sql_type.timezone:
        values = values.dt.replace_time_zone("UTC")
    elif isinstance(sql_type, sa.Time):
        values = values.str.to_time("%H:%M:%S%.f")
    elif isinstance(sql_type, sa.Numeric) and values.dtype == pl.String:
        return [each and Decimal(each) for each in values]
    return values.to_list()
