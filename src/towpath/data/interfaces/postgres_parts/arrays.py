"""From lists and JSON arrays to the text that PostgreSQL reads an array from."""

import json
from contextlib import suppress

import polars as pl

from towpath.data.casting import Converted, text_of
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.values import AnyType, as_text

# An item of another type, such as bytes in Base64, would not mean to PostgreSQL what it means here.
_READ_ALIKE = {"int2", "int4", "int8", "numeric", "float4", "float8", "bool", "text", "varchar", "bpchar", "uuid"}
_OWN_FORM = r"^\s*(\{|[\[\]0-9:-]+=)"
_NO_ARRAY = "the table's column is an array, and this is none that it takes. Give it in PostgreSQL's form, as in {1,2}"


def is_array(target: Target) -> bool:
    """Of a built-in type. The name of a user's own type may start with an underscore too."""
    from psycopg.postgres import types

    return target.type_name.startswith("_") and types.get(target.type_name[1:]) is not None


def as_array(values: pl.Series, target: Target) -> Converted:
    if values.dtype.is_nested():  # Items go as text, since JSON has no NaN.
        values = values.to_frame("value").select(value=_with_text_items(pl.col("value"), values.dtype)).to_series()
    text = text_of(values)
    others = text.filter(~text.str.contains(_OWN_FORM)).unique()
    if others.is_empty():
        return Converted(text)
    arrays = {each: _from_json(each) if target.type_name[1:] in _READ_ALIKE else None for each in others}
    reasons = {each: _NO_ARRAY for each, array in arrays.items() if array is None}
    return Converted(
        text.replace(arrays), text.replace_strict(reasons, default=None, return_dtype=pl.String) if reasons else None
    )


def _with_text_items(values: pl.Expr, dtype: AnyType) -> pl.Expr:
    if not isinstance(dtype, pl.List | pl.Array):
        return as_text(values, dtype)
    items = values.arr.to_list() if isinstance(dtype, pl.Array) else values
    return items.list.eval(_with_text_items(pl.element(), dtype.inner))


def _from_json(text: str) -> str | None:
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text, parse_float=str, parse_int=str, parse_constant=str), list):
            return _spelled(items)
    return None


def _spelled(item: object) -> str:
    match item:
        case None:
            return "NULL"
        case list():
            return "{" + ",".join(map(_spelled, item)) + "}"
        case bool():
            return json.dumps(item)
        case str():
            item.encode()  # JSON can spell half a character.
            return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'
    raise ValueError("An object is no item of an array.")
