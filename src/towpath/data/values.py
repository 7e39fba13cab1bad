"""The two column types that Towpath adds to Polars' own, and how any value reads as text or as JSON."""

import json
from typing import cast

import polars as pl
from polars.datatypes import DataTypeClass

JSON = pl.Extension("arrow.json", pl.String)
"""JSON values that no plain type would give back unchanged, each kept as its source text. Null is an absent key."""

NUMBER = pl.Decimal(38, 18)
"""What text becomes when it is used as a number. As text again, it has no trailing zeros."""

AnyType = pl.DataType | DataTypeClass

_TIME = "%H:%M:%S%.f"


def as_text(values: pl.Expr, dtype: AnyType) -> pl.Expr:
    """The values as a text file would show them: times in ISO 8601, bytes in Base64, and nested values as JSON."""
    dtype = _instance(dtype)
    if dtype == pl.String:
        return values
    if dtype == JSON:
        source = values.ext.storage()
        is_string = source.str.starts_with('"')
        return pl.when(is_string).then(json_string(source)).when(source != "null").then(source)
    if isinstance(dtype, pl.BaseExtension):
        return as_text(values.ext.storage(), dtype.ext_storage())
    if dtype == NUMBER:
        return values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if isinstance(dtype, pl.Datetime):
        zone = "" if dtype.time_zone is None else "Z" if dtype.time_zone == "UTC" else "%:z"
        return values.dt.to_string(f"%Y-%m-%dT{_TIME}{zone}")
    if dtype == pl.Time:
        return values.dt.to_string(_TIME)
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        return values.bin.encode("base64")
    if dtype.is_nested():
        name = values.meta.output_name(raise_if_undetermined=False)
        return as_json(values, dtype) if name is None else as_json(values, dtype).alias(name)
    return values.cast(pl.String)


def as_json(values: pl.Expr, dtype: AnyType) -> pl.Expr:
    """Each value as JSON text. Null stays null; NaN and infinity, which JSON lacks, become null."""
    dtype = _instance(dtype)
    if dtype == JSON:
        return on_one_line(values.ext.storage())
    if isinstance(dtype, pl.BaseExtension):
        return as_json(values.ext.storage(), dtype.ext_storage())
    if dtype.is_float():
        return pl.when(values.is_finite()).then(values.cast(pl.String))
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return as_text(values, dtype)
    if isinstance(dtype, pl.List | pl.Array):
        items = values.arr.to_list() if dtype == pl.Array else values
        return _joined(items, as_json(pl.element(), dtype.inner).fill_null("null"), "[", "]")
    if isinstance(dtype, pl.Map):
        key = as_json(as_text(pl.element().struct[0], dtype.key), pl.String())
        value = as_json(pl.element().struct[1], dtype.value).fill_null("null")
        return _joined(values.map.entries(), key + ":" + value, "{", "}")
    if isinstance(dtype, pl.Struct):
        # Polars would take a field's name, such as *, for a pattern.
        fields = values.struct.rename_fields([str(index) for index in range(len(dtype.fields))]).struct
        members = [json_member(field.name, fields[str(index)], field.dtype) for index, field in enumerate(dtype.fields)]
        return pl.when(values.is_not_null()).then(json_object(members))
    encoded = pl.struct(v=as_text(values, dtype)).struct.json_encode()
    return pl.when(values.is_not_null()).then(encoded.str.strip_prefix('{"v":').str.strip_suffix("}"))


def json_member(key: str, values: pl.Expr, dtype: AnyType) -> pl.Expr:
    """`"key":value`, or null where the key is absent."""
    text = as_json(values, dtype)
    return pl.lit(json.dumps(key, ensure_ascii=False) + ":") + (text if dtype == JSON else text.fill_null("null"))


def json_object(members: list[pl.Expr]) -> pl.Expr:
    return "{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}" if members else pl.lit("{}")


def json_string(source: pl.Expr) -> pl.Expr:
    """The text that a JSON string stands for; null for any other JSON value."""
    # Most strings have no escape, and need no parser.
    is_string = source.str.starts_with('"')
    escaped = is_string & source.str.contains("\\", literal=True)
    unescaped = pl.when(escaped).then(source).str.json_path_match("$")
    return pl.when(escaped).then(unescaped).when(is_string).then(source.str.strip_prefix('"').str.strip_suffix('"'))


def on_one_line(source: pl.Expr) -> pl.Expr:
    """JSON text without its indentation. No JSON string holds a bare line end, so no value changes."""
    return source.str.replace_all(r"[\r\n][ \t\r\n]*", "")


def significant_digits(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace_all(r"[eE].*|[-.]", "").str.strip_chars("0")


def _joined(items: pl.Expr, item_text: pl.Expr, opening: str, closing: str) -> pl.Expr:
    return opening + items.list.eval(item_text).list.join(",") + closing


def _instance(dtype: AnyType) -> pl.DataType:
    """Polars describes inner types by class or by instance."""
    return cast(pl.DataType, dtype() if isinstance(dtype, type) else dtype)
