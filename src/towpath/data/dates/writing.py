"""Dates as text, as Java's `DateTimeFormatter` writes them in English."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import polars as pl

from towpath.data.dates import DAY, LARGE_BATCH, MONTHS, NANOSECOND, OFFSET, SECOND, WEEKDAYS
from towpath.expressions.date_patterns import Field, Pattern, Section

_Run = tuple[str | Field, ...]

_SOURCE = (dict.fromkeys("yYMdDEQw", "day") | dict.fromkeys("HhKkams", "second") | dict.fromkeys("XxZ", "offset")) | {
    "S": "nanosecond"
}

# However many distinct values there are, they fall on few days and seconds. Each is written once, then looked up.
_TABULATED = {"day": range(-25_567, 47_482), "second": range(86_400)}  # The days are those of 1900 to 2099.


def write(moments: pl.DataFrame, pattern: Pattern) -> pl.Series:
    """Null where a value lacks a part that the pattern needs outside its optional sections."""
    pieces = [
        write(moments, run.tokens).fill_null("") if isinstance(run, Section) else _write_run(moments, run)
        for run in _runs(pattern)
    ]
    if not pieces:
        return pl.repeat("", moments.height, eager=True)
    return pieces[0] if len(pieces) == 1 else pl.select(pl.concat_str(map(pl.lit, pieces))).to_series()


def _runs(pattern: Pattern) -> Iterator[_Run | Section]:
    """Cut the pattern into stretches that each depend on one column."""
    run: _Run = ()
    for token in pattern:
        if run and (isinstance(token, Section) or len(_sources((*run, token))) > 1):
            yield run
            run = ()
        if isinstance(token, Section):
            yield token
        else:
            run += (token,)
    if run:
        yield run


def _sources(run: _Run) -> set[str]:
    return {_SOURCE[token.letter] for token in run if isinstance(token, Field)}


def _write_run(moments: pl.DataFrame, run: _Run) -> pl.Series:
    if not (sources := _sources(run)):
        return pl.repeat("".join(map(str, run)), moments.height, eager=True)
    keys = moments[sources.pop()]
    if keys.len() < LARGE_BATCH or keys.name == "nanosecond":
        return _spell(keys, run)
    if keys.name == "offset":
        distinct = keys.unique()
        return keys.replace_strict(distinct, _spell(distinct, run), return_dtype=pl.String)
    span = _TABULATED[keys.name]
    inside = keys.clip(span[0], span[-1])
    text = _table(keys.name, run).gather(inside - span[0])
    outside = (inside != keys).arg_true()
    return text.scatter(outside, _spell(keys.gather(outside), run)) if outside.len() else text


@lru_cache(maxsize=16)
def _table(source: str, run: _Run) -> pl.Series:
    span = _TABULATED[source]
    return _spell(pl.int_range(span.start, span.stop, dtype=pl.Int32, eager=True).alias(source), run).rechunk()


def _spell(keys: pl.Series, run: _Run) -> pl.Series:
    return keys.to_frame().select(_spelling(run)).to_series()


@lru_cache(maxsize=128)
def _spelling(run: _Run) -> pl.Expr:
    return pl.concat_str(pl.lit(token) if isinstance(token, str) else _text(token) for token in run)


def _text(field: Field) -> pl.Expr:
    letter, width = field.letter, field.width
    number = _number(letter)
    if letter in "XxZ":
        return _offset(field)
    if letter == "a":
        return _named(number, ["AM", "PM"])
    if letter == "E" or (letter == "M" and width > 2):
        return _named(
            number - 1, [name if width == 4 else name[:3] for name in (MONTHS if letter == "M" else WEEKDAYS)]
        )
    if letter == "Q" and width > 2:
        short, full = ["Q1", "Q2", "Q3", "Q4"], [f"{nth} quarter" for nth in ("1st", "2nd", "3rd", "4th")]
        return _named(number - 1, short if width == 3 else full)
    if letter == "S":
        return _padded(number // 10 ** (9 - width), width)
    return _padded(number % 100 if letter in "yY" and width == 2 else number, width)


def _number(letter: str) -> pl.Expr:
    date, hour = DAY.cast(pl.Date).dt, SECOND // 3600
    # An English week starts on Sunday, and belongs to the year in which it ends.
    saturday = (DAY + 6 - (DAY + 4) % 7).cast(pl.Date).dt
    return {
        "y": date.year(),
        "Q": date.quarter(),
        "M": date.month(),
        "d": date.day(),
        "D": date.ordinal_day(),
        "E": date.weekday(),
        "Y": saturday.year(),
        "w": (saturday.ordinal_day() + 6) // 7,
        "H": hour,
        "k": (hour + 23) % 24 + 1,
        "h": (hour + 11) % 12 + 1,
        "K": hour % 12,
        "a": hour // 12,
        "m": SECOND // 60 % 60,
        "s": SECOND % 60,
        "S": NANOSECOND,
    }.get(letter, OFFSET)


def _offset(field: Field) -> pl.Expr:
    width = 2 if field.letter == "Z" else field.width
    minutes = _padded(OFFSET.abs() // 60 % 60, 2)
    text = pl.concat_str(
        pl.when(OFFSET < 0).then(pl.lit("-")).otherwise(pl.lit("+")),
        _padded(OFFSET.abs() // 3600, 2),
        pl.lit(":" if width == 3 else ""),
        minutes.replace("00", "") if width == 1 else minutes,
    )
    return pl.when(OFFSET == 0).then(pl.lit("Z")).otherwise(text) if field.letter == "X" else text


def _padded(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)


def _named(index: pl.Expr, names: Sequence[str]) -> pl.Expr:
    return pl.lit(pl.Series(names)).gather(index)
