"""Between Polars' values and the text that PostgreSQL's COPY reads and writes."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from towpath.data.interfaces.base.target_columns import Kind, Target
from towpath.data.values import JSON, NUMBER, as_text
from towpath.sdk import ORIGIN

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
_KINDS: dict[str, Kind] = {"bool": "boolean", "date": "date", "bytea": "bytes", "json": "json", "jsonb": "json"}
_KINDS |= dict.fromkeys(("text", "varchar", "bpchar"), "text")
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


def existing_column(type_name: str, modifier: int, required: bool) -> Target:
    """`modifier` packs what stands in the type's parentheses. It is -1 if there are none."""
    column, packed = partial(Target, required=required, type_name=type_name), modifier - 4
    match type_name:
        case "int2" | "int4" | "int8":
            return column("integer", 8 * int(type_name[-1]))
        case "float4" | "float8":
            return column(float_bits=8 * int(type_name[-1]))
        case "_int2" | "_int4" | "_int8" | "_numeric" | "_float4" | "_float8" | "_timestamp" | "_timestamptz" | "_time":
            return column(item=existing_column(type_name[1:], modifier, required=False))
        case "numeric":
            return column("decimal", packed >> 16, packed & 0xFFFF) if modifier >= 0 else column("decimal")
        case "varchar" | "bpchar" if modifier >= 0:
            return column("text", packed)
        case "timestamp" | "timestamptz" | "time":
            kind: Kind = "time" if type_name == "time" else "timestamp"
            return column(kind, scale=modifier if modifier >= 0 else 6, zoned=type_name == "timestamptz")
    return column(_KINDS.get(type_name, "other"))


def spelled(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows as text."""
    return rows.with_columns(
        ("\\x" + pl.nth(index).bin.encode("hex") if dtype == pl.Binary else as_text(pl.nth(index), dtype)).alias(name)
        for index, (name, dtype) in enumerate(rows.schema.items())
        if name != ORIGIN
    )
