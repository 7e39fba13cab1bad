"""Checked operations that read a series as another type."""

from collections.abc import Callable

import polars as pl

from towpath.data import numbers
from towpath.data.blanks import is_blank
from towpath.data.evaluation.faults import Fault, Outcome, faults_where
from towpath.data.values import NUMBER

TIMESTAMP = pl.Datetime("us")

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,9})?)?"
_OFFSET = r"Z|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"
_ISO = f"^{_DAY}(?:[T ]{_TIME} ?(?:{_OFFSET})?)?$"
_NOT_ISO = "it is not an ISO date such as 2024-01-31 or 2024-01-31T09:30:00; convert it with `format_dates` first"
_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)


def number(text: pl.Series) -> Outcome:
    return _explained(text, numbers.read(text), numbers.why_not)


def double(text: pl.Series) -> Outcome:
    values = text.str.strip_chars().cast(pl.Float64, strict=False)
    return _explained(text, finite(values).values, numbers.why_not)


def finite(values: pl.Series) -> Outcome:
    bad = ~values.is_finite()
    faults = faults_where(bad, "the value is infinite or not a number")
    return Outcome(values.set(faults[0].rows, None) if faults else values, faults)


def integer(values: pl.Series) -> Outcome:
    whole = values.cast(pl.Int64, strict=False)
    faults = faults_where(whole.is_null() & values.is_not_null(), "the number is too large for an integer")
    if not values.dtype.is_integer():
        fraction = whole.cast(values.dtype, strict=False).ne_missing(values) & whole.is_not_null()
        faults += faults_where(fraction, "it is not a whole number; use round(), floor() or ceil() first")
        whole = whole.set(fraction, None)
    return Outcome(whole, faults)


def boolean(text: pl.Series) -> Outcome:
    values = text.str.strip_chars().str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)
    return _unless_read(text, values, "it is not true or false (or yes or no, 1 or 0)")


def date(text: pl.Series) -> Outcome:
    """The day as it is written, whatever the offset."""
    return _from_iso(text, _day)


def clock(text: pl.Series) -> Outcome:
    """The day and time as they are written, whatever the offset."""
    return _from_iso(text, _clock)


def instant(text: pl.Series) -> Outcome:
    """The day and time in UTC. Text without an offset is taken to be in UTC."""

    def in_utc(iso: pl.Expr) -> pl.Expr:
        offset = iso.str.slice(10).str.extract("([+-].*)").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64)
        minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
        return _clock(iso) - pl.duration(minutes=minutes.fill_null(0))

    return _from_iso(text, in_utc)


def _day(iso: pl.Expr) -> pl.Expr:
    return iso.str.head(10).str.to_date("%Y-%m-%d", strict=False)


def _clock(iso: pl.Expr) -> pl.Expr:
    time = iso.str.slice(11).str.extract("^([0-9:.]+)").fill_null("00:00")
    with_seconds = pl.when(time.str.len_bytes() == 5).then(time + ":00").otherwise(time)
    return _day(iso).dt.combine(with_seconds.str.to_time("%H:%M:%S%.f", strict=False), "us")


def _from_iso(text: pl.Series, read: Callable[[pl.Expr], pl.Expr]) -> Outcome:
    cells = pl.first()
    is_iso = cells.str.contains(_ISO) & ~cells.str.starts_with("0000")
    iso = text.str.strip_chars().to_frame().select(pl.when(is_iso).then(cells))
    return _unless_read(text, iso.select(read(cells)).to_series(), _NOT_ISO)


def _unread(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """Where text that is not blank gave no value. Counting nulls is free, and settles most batches."""
    if values.null_count() == text.null_count():
        return None
    return values.is_null() & ~is_blank(text)


def _unless_read(text: pl.Series, values: pl.Series, reason: str) -> Outcome:
    bad = _unread(text, values)
    return Outcome(values, [] if bad is None else faults_where(bad, reason))


def _explained(text: pl.Series, values: pl.Series, why_not: Callable[[str], str]) -> Outcome:
    bad = _unread(text, values)
    if bad is None:
        return Outcome(values, [])
    by_reason: dict[str, list[str]] = {}
    for cell in text.filter(bad).unique():
        by_reason.setdefault(why_not(cell), []).append(cell)
    return Outcome(values, [Fault(text.is_in(cells).fill_null(False), why) for why, cells in by_reason.items()])


def widened(values: pl.Series) -> Outcome:
    """Numbers of any type as NUMBER. A float counts as the shortest decimal that stands for it."""
    fits = values.dtype.is_integer() or (isinstance(values.dtype, pl.Decimal) and values.dtype.scale <= NUMBER.scale)
    if fits and (exact := values.cast(NUMBER, strict=False)).null_count() == values.null_count():
        return Outcome(exact, [])
    return number(values.cast(pl.String))
