"""From lists and JSON arrays to the text that PostgreSQL reads an array from."""

import json
from collections.abc import Iterable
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
    arrays = _from_json(others) if target.type_name[1:] in _READ_ALIKE else {}
    reasons = {each: _NO_ARRAY for each in others if each not in arrays}
    return Converted(
        text.replace(arrays), text.replace_strict(reasons, default=None, return_dtype=pl.String) if reasons else None
    )


def _with_text_items(values: pl.Expr, dtype: AnyType) -> pl.Expr:
    if not isinstance(dtype, pl.List | pl.Array):
        return as_text(values, dtype)
    items = values.arr.to_list() if isinstance(dtype, pl.Array) else values
    return items.list.eval(_with_text_items(pl.element(), dtype.inner))


def _from_json(texts: Iterable[str]) -> dict[str, str]:
    """It leaves out what is no JSON array of plain values."""
    from psycopg import Error
    from psycopg.adapt import PyFormat, Transformer

    arrays, transformer = {}, Transformer()
    for text in texts:
        with suppress(ValueError, RecursionError, Error):
            if isinstance(items := json.loads(text, parse_float=str, parse_int=str, parse_constant=str), list):
                arrays[text] = str(transformer.get_dumper(items, PyFormat.TEXT).dump(items) or b"", "utf-8")
    return arrays
