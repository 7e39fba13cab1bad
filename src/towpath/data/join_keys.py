"""Making the key columns of two tables comparable."""

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import text_of
from towpath.data.values import JSON

_JSON_KINDS = {'"': "text", "t": "booleans", "f": "booleans", "{": "nested values", "[": "nested values"}


def comparable(values: pl.Series, *, as_text: bool) -> tuple[pl.Series, set[str]]:
    """Text that is equal where the keys are, and null where they are blank; and the kinds of value among the rest."""
    text = text_of(values) if as_text else canonical(values)
    blank = is_blank(text)
    if blank.all():
        return text.clear(text.len()), set()
    kinds = {"text"} if as_text else _kinds(values.filter(~blank) if values.dtype == JSON else values)
    return text.set(blank, None) if blank.any() else text, kinds


def canonical(values: pl.Series) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, pl.Datetime):
        return (values.dt.convert_time_zone("UTC") if dtype.time_zone else values).dt.to_string("%F %T%.9f")
    if dtype.is_float():
        return _without_trailing_zeros(text_of(values.fill_nan(None)))
    text = text_of(values)
    if dtype == JSON:
        return text.zip_with(values.ext.storage().str.starts_with('"').fill_null(True), _without_trailing_zeros(text))
    return _without_trailing_zeros(text) if dtype.is_decimal() else text


def _without_trailing_zeros(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "${1}")


def _kinds(values: pl.Series) -> set[str]:
    dtype = values.dtype
    if dtype == JSON:
        return {_JSON_KINDS.get(first, "numbers") for first in values.ext.storage().str.head(1).unique()}
    if isinstance(dtype, pl.Datetime):
        return {"datetimes with a time zone" if dtype.time_zone else "datetimes"}
    if dtype.is_numeric():
        return {"numbers"}
    return {{pl.Boolean: "booleans", pl.Date: "dates", pl.Time: "times"}.get(dtype.base_type(), "text")}
