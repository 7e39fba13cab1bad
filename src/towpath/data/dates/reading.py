"""Strict reading of dates from text. Every field is checked, but only those that are needed are cut out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import polars as pl

from towpath.data.dates import DATE, DAY, LARGE_BATCH, SECOND, TIME, VALID, ZONE, Parts, parts_of
from towpath.data.dates import fields as date_fields
from towpath.data.dates.fixed_width import grid_for
from towpath.errors import StepError
from towpath.expressions.date_patterns import Field, Pattern, Section, fields, flatten, parse

_TEXT = pl.col("text")
_HOURS, _CLOCK_LETTERS, _OFFSETS = "HhKk", "HhKkamsS", "XxZ"


@dataclass(frozen=True)
class _Slot:
    field: Field
    start: int | None
    """Where it begins, if that is the same in every value. Slicing is much cheaper than capturing."""


@dataclass(frozen=True)
class _Plan:
    """The expressions for one use of a reader. Building them takes longer than reading a small batch."""

    fits: pl.Expr
    captures: pl.Expr | None
    numbers: list[pl.Expr]
    letters: frozenset[str]


@dataclass(frozen=True, eq=False)
class Reader:
    pieces: tuple[str | _Slot, ...]
    """Regular expression text, and the fields within it."""

    pattern: Pattern | None = None

    @cached_property
    def gives(self) -> Parts:
        by_day_of_year = DATE if self.slots("D") and self.slots("y") else frozenset()
        return parts_of(slot.field for slot in self.slots("yMd" + _HOURS + _OFFSETS).values()) | by_day_of_year

    def read(self, text: pl.Series, needs: Parts, first_year: int = 2000) -> pl.DataFrame:
        """The columns of `towpath.data.dates`. Those that are not needed may be null."""
        plan = _plan(self, needs, first_year)
        numbers = self._by_grid(text, plan, first_year) if text.len() >= LARGE_BATCH else None
        numbers = _numbers(text, plan) if numbers is None else numbers
        if numbers["valid"].sum() < text.len() - text.null_count():
            # Only values that do not fit as they are pay for trimming.
            misfits = (~numbers["valid"]).arg_true()
            trimmed = _numbers(text.gather(misfits).str.strip_chars(), plan)
            numbers = pl.DataFrame([column.scatter(misfits, trimmed[column.name]) for column in numbers])
        for stage in _resolution(plan.letters, needs):
            numbers = numbers.with_columns(**stage)
        return numbers.select("valid", "day", "second", "nanosecond", "offset")

    def _by_grid(self, text: pl.Series, plan: _Plan, first_year: int) -> pl.DataFrame | None:
        pattern = _iso_pattern(text.first(ignore_nulls=True)) if self is ISO else self.pattern
        if not pattern or not (grid := grid_for(pattern, first_year)):
            return None
        numbers = grid.read(text, plan.letters)
        is_utc = self is ISO and pattern[-1] == "Z" and "X" in plan.letters
        return numbers.with_columns(X=pl.lit(0, pl.Int32)) if is_utc else numbers

    def slots(self, letters: str) -> dict[str, _Slot]:
        return {
            f"field{index}": piece
            for index, piece in enumerate(self.pieces)
            if isinstance(piece, _Slot) and piece.field.letter in letters
        }

    def regex(self, captured: Collection[str] = ()) -> str:
        def group(name: str, slot: _Slot) -> str:
            return f"({f'?P<{name}>' if name in captured else '?:'}{date_fields.regex(slot.field)})"

        body = (each if isinstance(each, str) else group(f"field{i}", each) for i, each in enumerate(self.pieces))
        return f"^(?:{''.join(body)})$"


def _iso_pattern(value: object) -> Pattern | None:
    """The one spelling that a column's other values are likely to share with this one."""
    if not (found := re.fullmatch(r".{10}(?:([T ]).{5}(:..(?:\.(\d{1,9}))?)?(Z?))?", str(value))):
        return None
    gap, seconds, fraction, zone = found.groups("")
    clock = f"'{gap}'HH:mm{seconds and ':ss'}{fraction and '.' + 'S' * len(fraction)}{zone and repr(zone)}"
    return parse("yyyy-MM-dd" + (gap and clock))


@lru_cache(maxsize=64)
def reader_for(pattern: Pattern) -> Reader:
    """Raises `StepError` for a pattern that can be written but not read."""
    if unreadable := [field for field in fields(pattern) if field.letter in "QYw"]:
        raise StepError(f"`input_format` cannot hold {unreadable[0]}: quarters and weeks are written, but not read.")
    _refuse_run_together(pattern)
    return Reader(tuple(_pieces(pattern, start=0)), pattern)


def _pieces(pattern: Pattern, start: int | None) -> Iterator[str | _Slot]:
    for token in pattern:
        length: int | None = None
        if isinstance(token, Section):
            yield from ("(?:", *_pieces(token.tokens, start=None), ")?")
        elif isinstance(token, Field):
            length = date_fields.length(token)
            yield _Slot(token, start if length else None)
        else:
            length = len(token)
            yield "".join(f"\\x{{{ord(character):x}}}" for character in token)
        start = start + length if start is not None and length else None


def _refuse_run_together(pattern: Pattern) -> None:
    loose: Field | None = None
    for token in flatten(pattern):
        if isinstance(token, str) or not date_fields.is_digits(token):
            loose = loose if isinstance(token, str) and token.isdigit() else None
        elif date_fields.length(token) is None:
            if loose and loose.letter != token.letter:
                raise StepError(
                    f"In `input_format`, nothing shows where {loose} ends and {token} begins: 111 could be 1 and 11,"
                    " or 11 and 1. Double the letters, as in yyyyMMdd."
                )
            loose = token


@lru_cache(maxsize=128)
def _plan(reader: Reader, needs: Parts, first_year: int) -> _Plan:
    # Fields that could contradict each other have to be read in order to be checked.
    clock = [
        "H" if each.field.letter in _HOURS else each.field.letter for each in reader.slots(_CLOCK_LETTERS).values()
    ]
    reads_clock = needs >= TIME or "a" in clock or len(set(clock)) < len(clock)
    slots = reader.slots("yMdDE" + _CLOCK_LETTERS * reads_clock + _OFFSETS * (needs >= ZONE))
    by_letter: dict[str, list[pl.Expr]] = {}
    for name, slot in slots.items():
        text = pl.col(name) if slot.start is None else _TEXT.str.slice(slot.start, date_fields.length(slot.field))
        letter = "X" if slot.field.letter in _OFFSETS else slot.field.letter
        by_letter.setdefault(letter, []).append(date_fields.number(slot.field, text, first_year))
    agreeing = [_agree(numbers).fill_null(True) for numbers in by_letter.values() if len(numbers) > 1]
    captured = [name for name, slot in slots.items() if slot.start is None]
    return _Plan(
        fits=_TEXT.str.contains(reader.regex()).fill_null(False),
        captures=_TEXT.str.extract_groups(reader.regex(captured)).struct.unnest() if captured else None,
        numbers=[
            pl.all_horizontal(VALID, *agreeing),
            *(pl.coalesce(numbers).alias(letter) for letter, numbers in by_letter.items()),
        ],
        letters=frozenset(by_letter),
    )


def _numbers(text: pl.Series, plan: _Plan) -> pl.DataFrame:
    """A column of numbers for each letter, which mean something only where the column `valid` is true."""
    frame = text.to_frame("text").with_columns(valid=plan.fits)
    return (frame if plan.captures is None else frame.with_columns(plan.captures)).select(plan.numbers)


def _agree(numbers: list[pl.Expr]) -> pl.Expr:
    return pl.min_horizontal(numbers) == pl.max_horizontal(numbers)


@lru_cache(maxsize=128)
def _resolution(letters: frozenset[str], needs: Parts) -> list[dict[str, pl.Expr]]:
    """Stages that add up the letters' numbers, and check that they make a real date."""

    def number(letter: str, default: int | None = None) -> pl.Expr:
        if letter not in letters:
            return pl.lit(default, pl.Int32)
        return pl.col(letter) if default is None else pl.col(letter).fill_null(default)

    # A part that is absent and not needed counts as one that allows every other: January of a leap year.
    year, month, day = (
        number(letter, None if part in needs else default)
        for letter, part, default in (("y", "year", 2000), ("M", "month", 1), ("d", "day", 1))
    )
    months, january = pl.col("months"), pl.when(VALID).then(year * 12)
    by_month = _month_start(months) + day - 1
    lacking = pl.lit(None, pl.Int32)
    columns = {"day": by_month, "second": lacking, "nanosecond": lacking, "offset": number("X")}
    checks = [number("y") > 0, by_month < _month_start(months + 1)]
    if "D" in letters:
        columns["day"] = pl.coalesce(_month_start(january) + number("D") - 1, by_month)
        checks += [number("D") > 0, _month_start(january + 12) > DAY]
    if "E" in letters:
        whole_date = (number("y") + pl.coalesce(number("M") + number("d"), number("D"))).is_not_null()
        checks.append(~whole_date | (number("E") == (DAY + 3) % 7 + 1))
    hours = [number(letter) % 24 for letter in "Hk" if letter in letters]
    hours += [number(letter) % 12 + number("a") * 12 for letter in "hK" if letter in letters]
    if hours:
        columns["second"] = pl.coalesce(hours) * 3600 + number("m", 0) * 60 + number("s", 0)
        columns["nanosecond"] = pl.when(pl.coalesce(hours).is_not_null()).then(number("S", 0))
        checks += [_agree(hours), number("a") == SECOND // 43_200]
    valid = pl.all_horizontal(VALID, *(check.fill_null(True) for check in checks))
    only_valid: dict[str, pl.Expr] = {name: pl.when(VALID).then(column) for name, column in columns.items()}
    return [{"months": january + month - 1}, only_valid, {"valid": valid}]


def _month_start(months_since_year_0: pl.Expr) -> pl.Expr:
    return pl.lit(_month_starts()).gather(months_since_year_0)


@cache
def _month_starts() -> pl.Series:
    """The first day of every month from the year 0 to 10000. Counting from March puts leap days last."""
    month = pl.int_range(10_001 * 12, dtype=pl.Int32) - 2
    year, since_march = month // 12, month % 12
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * since_march + 2) // 5
    return pl.select(days - 719_468).to_series()


def _spelling(template: str, **starts: int) -> Reader:
    """A reader for a regular expression with fields in angle brackets. `<S*>` and `<X*>` take any width."""
    pieces: list[str | _Slot] = []
    for index, piece in enumerate(re.split(r"<([A-Za-z]+\*?)>", template)):
        width = date_fields.ANY_WIDTH if "*" in piece else len(piece)
        pieces.append(_Slot(Field(piece[0], width), starts.get(piece)) if index % 2 else piece)
    return Reader(tuple(pieces))


_SECONDS = "(?::<ss>(?:[.,]<S*>)?)?"
ISO = _spelling(f"<yyyy>-<MM>-<dd>(?:[Tt ]<HH>:<mm>{_SECONDS}(?: ?<X*>)?)?", yyyy=0, MM=5, dd=8, HH=11, mm=14)

_CLOCK = f"(?:(?:T|,? )(?:<H>:<mm>{_SECONDS}|<h>:<mm>{_SECONDS} ?<a>)(?: ?<X*>)?)?"
_WEEKDAY = "(?:(?:<EEEE>|<EEE>),? )?"
_MONTH = r"(?:<MMMM>|<MMM>\.?)"
_DAY = "<d>(?:st|nd|rd|th)?"
UNAMBIGUOUS = (
    ISO,
    _spelling(f"<yyyy>[-/.]<M>[-/.]<d>{_CLOCK}"),
    _spelling("<yyyy><MM><dd>(?:T<HH><mm>(?:<ss>(?:[.,]<S*>)?)?<X*>?)?"),
    _spelling(f"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH},?[-/ ]?<yyyy>{_CLOCK}"),
    _spelling(f"{_WEEKDAY}{_MONTH} {_DAY},? <yyyy>{_CLOCK}"),
)
"""Spellings that mean the same in every country."""
