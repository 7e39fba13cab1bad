"""One type for columns that have several, chosen so that every value survives."""

from collections.abc import Iterable

import polars as pl

from towpath.data.casting import text_of
from towpath.data.values import JSON
from towpath.errors import StepError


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
    if values.dtype == pl.Null:
        return pl.Series(values.name, dtype=dtype).extend_constant(None, values.len())
    if dtype == JSON:
        return as_json(values).ext.to(JSON)
    return text_of(values) if dtype == pl.String else values.cast(dtype)


def as_json(values: pl.Series) -> pl.Series:
    """The JSON source text of each value. Null stays null."""
    if values.dtype.is_nested():
        return _encoded(values)
    text = text_of(values)
    if not _is_bare_in_json(values.dtype):
        return _encoded(text)
    return text.zip_with(values.is_finite().fill_null(True), _encoded(text)) if values.dtype.is_float() else text


def _is_bare_in_json(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean


def _encoded(values: pl.Series) -> pl.Series:
    source = pl.struct("v").struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    try:
        encoded = values.to_frame("v").select(pl.when(pl.col("v").is_not_null()).then(source))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise StepError(f"The column '{values.name}' holds values that JSON cannot express.") from None
    return encoded.to_series().alias(values.name)
