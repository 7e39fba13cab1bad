"""Functions on dates, and + and -, which take dates as well as numbers."""

import operator
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import polars as pl

from towpath.data.evaluation import arithmetic, coercion, readers
from towpath.data.evaluation.coercion import DATE, INTEGER, TEXT
from towpath.data.evaluation.faults import Outcome, faults_where
from towpath.data.evaluation.program import Program, Value, constant, derived

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_CODES = dict(zip([*_MONTHS, *_SECONDS], ["y", "q", "mo", "w", "d", "h", "m", "s"], strict=True))
_PARTS = {"isodow": "weekday", "dayofyear": "ordinal_day"}
_OUT_OF_RANGE = "the date would lie outside the years 1 to 9999"


def _needs_time(unit: str) -> bool:
    return unit in ("hour", "minute", "second")


def _moment(program: Program, value: Value, unit: str, *, utc: bool) -> Value:
    """Text counts as a day, unless the unit is smaller."""
    if _needs_time(unit) or isinstance(value.dtype, pl.Datetime):
        return coercion.timestamp(program, value, utc=utc)
    return coercion.date(program, value)


def _date_part(program: Program, unit: Value, value: Value) -> Value:
    value = _moment(program, value, unit.constant, utc=False)
    part: pl.Expr = getattr(value.expr.dt, _PARTS.get(unit.constant, unit.constant))()
    return derived(part.cast(INTEGER), INTEGER, value)


def _date_trunc(program: Program, unit: Value, value: Value) -> Value:
    value = (coercion.timestamp if _needs_time(unit.constant) else coercion.date)(program, value)
    return derived(value.expr.dt.truncate(f"1{_CODES[unit.constant]}"), value.dtype, value)


def _date_diff(program: Program, unit: Value, start: Value, end: Value) -> Value:
    """Whole units, so that the difference in years is an age."""
    convert = coercion.timestamp if _needs_time(unit.constant) else coercion.date
    start, end = convert(program, start), convert(program, end)
    if unit.constant in _MONTHS:
        # 32 days a month: the day then only decides whether the last month is complete.
        first, last = (
            (each.dt.year().cast(INTEGER) * 12 + each.dt.month()) * 32 + each.dt.day()
            for each in (start.expr, end.expr)
        )
        span, size = last - first, 32 * _MONTHS[unit.constant]
    else:
        span, size = end.expr.dt.epoch("us") - start.expr.dt.epoch("us"), _SECONDS[unit.constant] * 1_000_000
    return derived(span.sign() * (span.abs() // size), INTEGER, start, end)


def _date_add(program: Program, unit: Value, count: Value, value: Value) -> Value:
    value = _moment(program, value, unit.constant, utc=True)
    return program.checked(partial(_shifted, unit.constant), value.dtype, value, coercion.integer(program, count))


def _shifted(unit: str, moments: pl.Series, counts: pl.Series) -> Outcome:
    limit = 120_000 // _MONTHS[unit] if unit in _MONTHS else 10_000 * 366 * 86_400 // _SECONDS[unit]
    count = pl.col("count").clip(-limit, limit)
    shifted = pl.col("moment").dt.offset_by(count.cast(TEXT) + _CODES[unit])
    frame = pl.DataFrame({"moment": moments, "count": counts}).select(shifted)
    values = frame.select(pl.when(pl.first().dt.year().is_between(1, 9999)).then(pl.first())).to_series()
    return Outcome(values, faults_where(values.is_null() & moments.is_not_null() & counts.is_not_null(), _OUT_OF_RANGE))


def _make_date(program: Program, *parts: Value) -> Value:
    year, month, day = (coercion.text(coercion.integer(program, part)) for part in parts)
    iso = pl.concat_str(year.expr.str.zfill(4), month.expr.str.zfill(2), day.expr.str.zfill(2), separator="-")
    return program.checked(_existing_day, DATE, derived(iso, TEXT, year, month, day))


def _existing_day(iso: pl.Series) -> Outcome:
    days = readers.date(iso).values
    return Outcome(days, faults_where(days.is_null() & iso.is_not_null(), "the calendar has no such day"))


def _current_date(program: Program) -> Value:
    # Not a constant, since a program may be kept for days.
    def today(rows: pl.Series) -> Outcome:
        return Outcome(pl.repeat(datetime.now(UTC).date(), rows.len(), dtype=DATE, eager=True), [])

    return program.checked(today, DATE, Value(pl.lit(None), coercion.NULL))


_DAY = constant("day", TEXT)


def _plus(program: Program, left: Value, right: Value) -> Value:
    if coercion.is_moment(left):
        return _date_add(program, _DAY, right, left)
    if coercion.is_moment(right):
        return _date_add(program, _DAY, left, right)
    return arithmetic.calculate(operator.add, program, left, right)


def _minus(program: Program, left: Value, right: Value) -> Value:
    if coercion.is_moment(left) and right.dtype.is_numeric():
        return _date_add(program, _DAY, arithmetic.FUNCTIONS["negate"](program, right), left)
    if coercion.is_moment(left) or coercion.is_moment(right):
        return _date_diff(program, _DAY, right, left)
    return arithmetic.calculate(operator.sub, program, left, right)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "+": _plus,
    "-": _minus,
    "date_part": _date_part,
    "date_trunc": _date_trunc,
    "date_diff": _date_diff,
    "date_add": _date_add,
    "make_date": _make_date,
    "current_date": _current_date,
}
