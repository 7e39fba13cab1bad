"""One type for columns that have several, chosen so that every value survives."""

from collections.abc import Iterable

import polars as pl

from towpath.data.values import JSON, as_json, as_text


def common_type(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """Not Polars' supertype, which turns large integers into floats and dates into numbers."""
    distinct = list(dict.fromkeys(dtype for dtype in dtypes if dtype != pl.Null))
    if len(distinct) < 2:
        return distinct[0] if distinct else pl.Null()
    if all(dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128) for dtype in distinct):
        return pl.Int64()
    if any(dtype == JSON or dtype.is_nested() for dtype in distinct) or all(map(_is_bare_in_json, distinct)):
        return JSON
    return pl.String()


def as_type(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The values in a type that `common_type` chose for them."""
    if values.dtype == dtype:
        return values
    value = pl.col("value")
    text = as_text(value, values.dtype)
    if dtype == JSON:
        # JSON has no NaN or infinity, so they are kept as strings.
        converted = pl.coalesce(as_json(value, values.dtype), as_json(text, pl.String)).ext.to(JSON)
    else:
        converted = text if dtype == pl.String else value.cast(dtype)
    return values.to_frame("value").select(converted).to_series().alias(values.name)


def _is_bare_in_json(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean
