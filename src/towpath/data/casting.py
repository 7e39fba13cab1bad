"""Changing the type of columns. A value is converted exactly or its row is rejected."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from towpath.data import dates, numbers
from towpath.data.blanks import is_blank
from towpath.data.columns import find
from towpath.data.dates.reading import UNAMBIGUOUS
from towpath.data.values import NUMBER, as_text
from towpath.errors import StepError
from towpath.sdk import Step

TypeName = Literal[
    "text", "integer", "number", "float", "boolean", "date", "datetime",
    "string", "str", "int", "decimal", "numeric", "double", "bool", "timestamp",
]  # fmt: skip

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0", "0.0"), False
)
_DAY_OR_MONTH_FIRST = re.compile(r"\d{1,2}[-/. ]\d{1,2}[-/. ]\d{2}")
_VALUE = pl.col("value")


@dataclass(frozen=True)
class Converted:
    values: pl.Series
    reasons: pl.Series | None = None
    """Why a row could not be converted, and null for one that could."""


def cast_columns(rows: pl.DataFrame, types: Mapping[str, TypeName], step: Step) -> pl.DataFrame:
    converted: dict[str, Converted] = {}
    for name, type_name in types.items():
        column = find(name, rows.columns)
        if column in converted:
            raise StepError(f"The column '{column}' is given a type twice.")
        converted[column] = _CASTS[type_name](cells(rows, column))
    return replace_columns(rows, converted, step)


def cast_values(values: pl.Series, type_name: TypeName) -> Converted:
    return _CASTS[type_name](values)


def replace_columns(rows: pl.DataFrame, converted: Mapping[str, Converted], step: Step) -> pl.DataFrame:
    """Reject first and replace afterwards, so that a rejected row is stored as it came in."""
    kept: pl.Series | None = None
    for column, result in converted.items():
        if result.reasons is None or result.reasons.null_count() == result.reasons.len():
            continue
        if kept is None:
            kept = pl.int_range(rows.height, eager=True)
        for reason in result.reasons.gather(kept).drop_nulls().unique(maintain_order=True):
            bad = result.reasons.gather(kept).eq_missing(reason)
            rows = step.reject(rows, bad, column=column, reason=reason)
            kept = kept.filter(~bad)
    return rows.with_columns(
        (result.values if kept is None else result.values.gather(kept)).alias(column)
        for column, result in converted.items()
    )


def exactly(text: str, dtype: pl.DataType) -> pl.Series | None:
    """One value of the given type, or None if the type has no value that the text stands for."""
    by_type = {pl.Boolean: _to_boolean, pl.Date: _to_date, pl.Datetime: _to_datetime}
    convert = _to_float if dtype.is_float() else _to_number if dtype.is_numeric() else by_type.get(dtype.base_type())
    if convert is None:
        return None
    converted = convert(pl.Series([text]))
    typed = converted.values.cast(dtype, strict=False)
    if typed.has_nulls() or (converted.reasons is not None and converted.reasons[0]):
        return None
    return typed if dtype.is_float() or typed.cast(converted.values.dtype).equals(converted.values) else None


def cells(rows: pl.DataFrame, column: str) -> pl.Series:
    """A column to compute with. It is renamed, because a series' methods take a name such as ^a$ for a pattern."""
    return rows.get_column(column).alias("value")


def text_of(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values
    return values.to_frame("value").select(value=as_text(_VALUE, values.dtype)).to_series()


def _explained(values: pl.Series, text: pl.Series, why: Callable[[str], str]) -> Converted:
    """Give a reason for each value that was not blank and came out null."""
    if values.null_count() == text.null_count():
        return Converted(values)
    failed = text.set(values.is_not_null() | is_blank(text), None)
    reasons = {value: why(value.strip()) for value in failed.drop_nulls().unique()}
    return Converted(values, failed.replace_strict(reasons, default=None, return_dtype=pl.String) if reasons else None)


def _numeric_text(values: pl.Series) -> pl.Series:
    return text_of(values.cast(pl.Int8) if values.dtype == pl.Boolean else values)


def _to_number(values: pl.Series) -> Converted:
    if values.dtype == NUMBER:
        return Converted(values)
    text = _numeric_text(values)
    return _explained(numbers.read(text), text, numbers.why_not)


def _to_integer(values: pl.Series) -> Converted:
    if values.dtype == pl.Int64:
        return Converted(values)
    text = _numeric_text(values)
    plain = text.cast(pl.Int64, strict=False)
    if plain.null_count() == text.null_count():
        return Converted(plain)
    exact = numbers.read(text)
    whole = exact.cast(pl.Int64, strict=False)
    whole = whole.set((whole.cast(NUMBER) != exact).fill_null(False), None)
    numeric = set(text.filter(exact.is_not_null() & whole.is_null()).str.strip_chars())

    def why(value: str) -> str:
        if value not in numeric:
            return numbers.why_not(value)
        if abs(float(value)) >= 2**63:
            return "the number is too large for an integer. Use the type `number`, or keep it as text"
        return "the number is not whole. Use the type `number`, or round it first with `derive`"

    return _explained(whole, text, why)


def _to_float(values: pl.Series) -> Converted:
    if values.dtype == pl.Float64:
        return Converted(values)
    text = _numeric_text(values)
    floats = text.cast(pl.Float64, strict=False)
    size = floats.abs()
    doubtful = (~((size > 0) & (size < 1e15)).fill_null(text.is_null())).arg_true()
    floats = floats.scatter(doubtful, _nearest_floats(text.gather(doubtful))) if len(doubtful) else floats

    def why(value: str) -> str:
        if re.fullmatch(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?", value):
            return "a float cannot hold this number. Use the type `number`, or keep it as text"
        return numbers.why_not(value)

    return _explained(floats, text, why)


def _nearest_floats(text: pl.Series) -> pl.Series:
    trimmed = _VALUE.str.strip_chars()
    nearest = trimmed.cast(pl.Float64, strict=False)
    # The nearest float is what was asked for, but not where an identifier would turn into another one.
    other_integer = trimmed.str.contains(r"^[+-]?[0-9]{16,}$") & nearest.cast(pl.Int128, strict=False).eq(
        trimmed.cast(pl.Int128, strict=False)
    ).ne_missing(True)
    vanished = (nearest == 0) & trimmed.str.contains(r"^[^eE]*[1-9]")
    fits = nearest.is_finite() & ~other_integer & ~vanished
    return text.to_frame("value").select(pl.when(fits).then(nearest)).to_series()


def _to_boolean(values: pl.Series) -> Converted:
    if values.dtype == pl.Boolean:
        return Converted(values)
    text = text_of(values)
    booleans = (
        text.str.strip_chars().str.to_lowercase().replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)
    )
    return _explained(booleans, text, lambda _: "the value is none of true, false, yes, no, y, n, t, f, on, off, 1, 0")


def _moments(values: pl.Series) -> tuple[pl.DataFrame, pl.Series]:
    """The dates of a column, and the reason for each value that is none."""
    if dates.parts_of_type(values.dtype) >= dates.DATE:
        moments = dates.from_typed(values)
        outside = pl.when(~dates.VALID & pl.lit(values.is_not_null())).then(pl.lit("the year is not from 1 to 9999"))
        return moments, moments.select(outside).to_series()
    text, everything = text_of(values), dates.DATE | dates.TIME | dates.ZONE
    moments = UNAMBIGUOUS[0].read(text, everything)
    for spelling in UNAMBIGUOUS[1:]:
        unread = (~moments["valid"] & text.is_not_null()).arg_true()
        if unread.is_empty():
            break
        others = spelling.read(text.gather(unread), everything)
        moments = pl.DataFrame([column.scatter(unread, others[column.name]) for column in moments])
    reasons = _explained(moments["day"].set(~moments["valid"], None), text, _why_no_date).reasons
    return moments, pl.repeat(None, text.len(), dtype=pl.String, eager=True) if reasons is None else reasons


def _why_no_date(value: str) -> str:
    if _DAY_OR_MONTH_FIRST.match(value):
        return (
            "a date in this form could start with the day or the month. Say which in a `format_dates` step before"
            " casting, with an `input_format` such as dd/MM/yyyy and the `output_format` yyyy-MM-dd"
        )
    return (
        "the value is not a real date in a form such as 2024-12-31 or 31 Dec 2024."
        " For other forms, use `format_dates` with an `input_format` before casting"
    )


def _from_moments(values: pl.Series, result: pl.Expr, loses: pl.Expr, loss: str) -> Converted:
    moments, reasons = _moments(values)
    lossy = pl.when(dates.VALID & loses).then(pl.lit(loss))
    return Converted(*moments.select(value=pl.when(dates.VALID).then(result), why=pl.coalesce(pl.lit(reasons), lossy)))


def _to_date(values: pl.Series) -> Converted:
    if values.dtype == pl.Date:
        return Converted(values)
    return _from_moments(
        values,
        dates.DAY.cast(pl.Date),
        loses=(dates.SECOND != 0) | (dates.NANOSECOND != 0),
        loss="a date would lose this value's time of day. Use the type `datetime`, or cut it off with `format_dates`",
    )


def _to_datetime(values: pl.Series) -> Converted:
    if values.dtype == pl.Datetime:
        return Converted(values)
    microseconds = (dates.NANOSECOND.fill_null(0) // 1000).cast(pl.Int64).cast(pl.Duration("us"))
    return _from_moments(
        values,
        dates.to_datetime(dates.OFFSET.fill_null(0)) + microseconds,
        loses=dates.NANOSECOND % 1000 != 0,
        loss="a datetime holds six decimals of a second, and this value has more. Cut them off with `format_dates`",
    )


_CASTS: dict[str, Callable[[pl.Series], Converted]] = {
    **dict.fromkeys(("text", "string", "str"), lambda values: Converted(text_of(values))),
    **dict.fromkeys(("integer", "int"), _to_integer),
    **dict.fromkeys(("number", "decimal", "numeric"), _to_number),
    **dict.fromkeys(("float", "double"), _to_float),
    **dict.fromkeys(("boolean", "bool"), _to_boolean),
    **dict.fromkeys(("datetime", "timestamp"), _to_datetime),
    "date": _to_date,
}
