"""Between Polars' values and the text that PostgreSQL's COPY reads and writes."""

from typing import TYPE_CHECKING

import polars as pl

from towpath.data.values import JSON, NUMBER, as_json, as_text
from towpath.sdk import Step

if TYPE_CHECKING:
    from psycopg import Column

_TYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(),
    "int2": pl.Int16(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "float4": pl.Float32(),
    "float8": pl.Float64(),
    "date": pl.Date(),
    "time": pl.Time(),
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
    "bytea": pl.Binary(),
    "json": JSON,
    "jsonb": JSON,
}
_WIDER = {pl.Int8: "int2", pl.UInt8: "int2", pl.UInt16: "int4", pl.UInt32: "int8", pl.Duration: "interval"}


def polars_type(column: "Column") -> pl.DataType:
    """Text for all that no type holds exactly, such as a `numeric` without a precision."""
    from psycopg.postgres import types

    known = types.get(column.type_code)
    name = known.name if known and known.oid == column.type_code else ""  # An array is found under its item's name.
    if name == "numeric" and column.precision and 0 <= (column.scale or 0) <= column.precision <= 38:
        return pl.Decimal(column.precision, column.scale or 0)
    return _TYPES.get(name, pl.String())


def column_type(dtype: pl.DataType) -> str:
    """For a new table."""
    if isinstance(dtype, pl.Datetime):
        return "timestamptz" if dtype.time_zone else "timestamp"
    if isinstance(dtype, pl.Decimal):
        return "numeric" if dtype == NUMBER else f"numeric({dtype.precision}, {dtype.scale})"
    if dtype.is_nested():
        return "json"
    same = (name for name, known in _TYPES.items() if dtype == known)
    wider = (name for known, name in _WIDER.items() if dtype == known)
    return next(same, None) or next(wider, "numeric" if dtype.is_integer() else "text")


def parsed(texts: pl.DataFrame, schema: dict[str, pl.DataType], step: Step) -> pl.DataFrame:
    typed = [(index, name, dtype) for index, (name, dtype) in enumerate(schema.items()) if dtype != pl.String]
    rows = texts.with_columns(_parse(pl.nth(index), dtype).alias(name) for index, name, dtype in typed)
    for _, name, _ in typed:
        if rows[name].null_count() > texts[name].null_count():
            bad = rows[name].is_null() & texts[name].is_not_null()
            reason = "it is infinite, NaN or out of range; cast the column to text in a `query`"
            texts, rows = step.reject(texts, bad, column=name, reason=reason), rows.filter(~bad)
    return rows


def _parse(text: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == JSON:
        return text.ext.to(JSON)
    if dtype == pl.Boolean:
        return text == "t"
    if dtype == pl.Binary:
        return text.str.slice(2).str.decode("hex")
    if dtype == pl.Date:
        return text.str.to_date("%Y-%m-%d", strict=False)
    if dtype == pl.Time:
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if isinstance(dtype, pl.Datetime):
        moment = text.str.strip_suffix("+00").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        return moment.dt.replace_time_zone(dtype.time_zone)
    return text.cast(dtype, strict=False)


def spelled(rows: pl.DataFrame, targets: list[str], step: Step) -> pl.DataFrame:
    """The rows as text, for columns of the types `targets`."""
    for name, target in zip(rows.columns, targets, strict=False):
        if target == "bytea" and rows.schema[name] == pl.String:
            bad = rows[name].str.decode("base64", strict=False).is_null() & rows[name].is_not_null()
            rows = step.reject(rows, bad, column=name, reason="text for a bytea column must be Base64")
    return rows.with_columns(
        _spell(pl.nth(index), dtype, target).alias(name)
        for index, ((name, dtype), target) in enumerate(zip(rows.schema.items(), targets, strict=False))
    )


def _spell(values: pl.Expr, dtype: pl.DataType, target: str) -> pl.Expr:
    if target == "bytea" and dtype in (pl.Binary, pl.String):
        return "\\x" + (values.str.decode("base64") if dtype == pl.String else values).bin.encode("hex")
    if target in ("json", "jsonb") and dtype != pl.String:
        return as_json(values, dtype)
    if target == "timestamp" and isinstance(dtype, pl.Datetime) and dtype.time_zone:
        # The server would drop the offset without applying it.
        return as_text(values.dt.convert_time_zone("UTC"), pl.Datetime(dtype.time_unit, "UTC"))
    return as_text(values, dtype)
