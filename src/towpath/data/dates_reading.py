"""Strict reading of dates from text: one regular expression proves the shape, then only the needed fields are cut out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import polars as pl

from towpath.data.dates import DATE, MONTHS, TIME, VALID, WEEKDAYS, ZONE, Parts, parts_of
from towpath.errors import StepError
from towpath.expressions.date_patterns import Field, Pattern, Section, fields, flatten

_TEXT = pl.col("text")
_ANY_WIDTH = 0

# The two-digit form, then the form that may also have one digit.
_TO_12 = ("0[1-9]|1[0-2]", "1[0-2]|0?[1-9]")
_TO_59 = ("[0-5][0-9]", "[0-5]?[0-9]")
_NUMBERS = {
    "M": _TO_12,
    "d": ("0[1-9]|[12][0-9]|3[01]", "[12][0-9]|3[01]|0?[1-9]"),
    "H": ("[01][0-9]|2[0-3]", "2[0-3]|[01]?[0-9]"),
    "k": ("0[1-9]|1[0-9]|2[0-4]", "1[0-9]|2[0-4]|0?[1-9]"),
    "h": _TO_12,
    "K": ("0[0-9]|1[01]", "1[01]|0?[0-9]"),
    "m": _TO_59,
    "s": _TO_59,
}
_OFFSET_MINUTES = {_ANY_WIDTH: "(?::?[0-5][0-9])?", 1: "(?:[0-5][0-9])?", 2: "[0-5][0-9]", 3: ":[0-5][0-9]"}


@dataclass(frozen=True)
class _Slot:
    field: Field
    start: int | None
    """Where it begins, if that is the same in every value. Slicing is much cheaper than capturing."""


@dataclass(frozen=True)
class Reader:
    pieces: tuple[str | _Slot, ...]
    """Regular expression text, and the fields within it."""

    @property
    def gives(self) -> Parts:
        return parts_of(slot.field for slot in self._slots("yMdDHhKkXxZ").values() if slot.field.letter != "D") | (
            DATE if self._slots("D") and self._slots("y") else frozenset()
        )

    def read(self, text: pl.Series, needs: Parts, first_year: int = 2000) -> pl.DataFrame:
        """The columns of `towpath.data.dates`. The time and the offset are checked always, but read only if needed."""
        frame = self._fitting(text)
        # Fields that could contradict each other have to be read in order to be checked.
        clock = [slot.field.letter for slot in self._slots("HhKkamsS").values()]
        contradictable = len(set(clock)) < len(clock) or len(self._slots("HhKk")) > 1 or bool(self._slots("a"))
        letters = "yMdDE" + "HhKkamsS" * (needs >= TIME or contradictable) + "XxZ" * (needs >= ZONE)
        frame = self._numbers(frame, self._slots(letters), first_year)
        frame, checks = _resolve(frame, needs)
        lacking = [pl.lit(None, pl.Int32).alias(name) for name in _RESULT if name not in frame.columns]
        valid = pl.all_horizontal(VALID, *(check.fill_null(True) for check in checks))
        return frame.with_columns(*lacking, valid=valid).select(VALID, *_RESULT)

    def _slots(self, letters: str) -> dict[str, _Slot]:
        return {
            f"field{index}": piece
            for index, piece in enumerate(self.pieces)
            if isinstance(piece, _Slot) and piece.field.letter in letters
        }

    def _regex(self, captured: Sequence[str] = ()) -> str:
        def group(name: str, slot: _Slot) -> str:
            return f"({f'?P<{name}>' if name in captured else '?:'}{_shape(slot.field)[0]})"

        body = (each if isinstance(each, str) else group(f"field{i}", each) for i, each in enumerate(self.pieces))
        return f"^(?:{''.join(body)})$"

    def _fitting(self, text: pl.Series) -> pl.DataFrame:
        """The text, null where it has another shape. Only values that do not fit as they are pay for trimming."""
        fits = _TEXT.str.contains(self._regex()).fill_null(False)
        frame = text.to_frame("text").with_columns(valid=fits)
        if frame["valid"].sum() == text.len() - text.null_count():
            return frame
        misfits = (~frame["valid"]).arg_true()
        trimmed = text.gather(misfits).str.strip_chars().to_frame("text").select(pl.when(fits).then(_TEXT))
        return (
            text.clone().scatter(misfits, trimmed.to_series()).to_frame("text").with_columns(valid=_TEXT.is_not_null())
        )

    def _numbers(self, frame: pl.DataFrame, slots: dict[str, _Slot], first_year: int) -> pl.DataFrame:
        """A column of numbers for each letter. A letter that is repeated must say the same each time."""
        if captured := [name for name, slot in slots.items() if slot.start is None]:
            frame = frame.hstack(frame["text"].str.extract_groups(self._regex(captured)).struct.unnest())
        by_letter: dict[str, list[pl.Expr]] = {}
        for name, slot in slots.items():
            digits = pl.col(name) if slot.start is None else _TEXT.str.slice(slot.start, _shape(slot.field)[1])
            letter = "X" if slot.field.letter in "xZ" else slot.field.letter
            by_letter.setdefault(letter, []).append(_number(slot.field, digits, first_year))
        agreeing = [_agree(numbers).fill_null(True) for numbers in by_letter.values() if len(numbers) > 1]
        return frame.select(
            pl.all_horizontal(VALID, *agreeing),
            *(pl.coalesce(numbers).alias(letter) for letter, numbers in by_letter.items()),
        )


_RESULT = ("day", "second", "nanosecond", "offset")


@lru_cache(maxsize=64)
def reader_for(pattern: Pattern) -> Reader:
    """Raises `StepError` for a pattern that can be written but not read."""
    letters = {field.letter for field in fields(pattern)}
    if unreadable := sorted(letters & set("QYw")):
        raise StepError(f"`input_format` cannot hold {unreadable[0]}: quarters and weeks are written, but not read.")
    _refuse_run_together(pattern)
    return Reader(tuple(_pieces(pattern, start=0)))


def _pieces(pattern: Pattern, start: int | None) -> Iterator[str | _Slot]:
    for token in pattern:
        width: int | None = None
        if isinstance(token, Section):
            yield from ("(?:", *_pieces(token.tokens, start=None), ")?")
        elif isinstance(token, Field):
            width = _shape(token)[1]
            yield _Slot(token, start if width else None)
        else:
            width = len(token)
            yield "".join(f"\\x{{{ord(character):x}}}" for character in token)
        start = start + width if start is not None and width else None


def _refuse_run_together(pattern: Pattern) -> None:
    loose: Field | None = None
    for token in flatten(pattern):
        if isinstance(token, str) or token.letter in "EaXxZ" or (token.letter == "M" and token.width > 2):
            loose = loose if isinstance(token, str) and token.isdigit() else None
        elif _shape(token)[1] is None:
            if loose and loose.letter != token.letter:
                raise StepError(
                    f"In `input_format`, nothing shows where {loose} ends and {token} begins: 111 could be 1 and 11,"
                    " or 11 and 1. Double the letters, as in yyyyMMdd."
                )
            loose = token


def _shape(field: Field) -> tuple[str, int | None]:
    """A regular expression for the field, and its length if that is fixed."""
    letter, width = field.letter, field.width
    if letter == "y":
        return ("[0-9]{2}", 2) if width == 2 else ("[0-9]{4}", 4)
    if letter == "E" or (letter == "M" and width > 2):
        names = WEEKDAYS if letter == "E" else MONTHS
        length = None if width == 4 else 3
        return f"(?i-u:{'|'.join(name[:length] for name in names)})", length
    if letter in _NUMBERS:
        return (_NUMBERS[letter][0], 2) if width == 2 else (_NUMBERS[letter][1], None)
    if letter == "D":
        return f"[0-9]{{{width},3}}", 3 if width == 3 else None
    if letter == "S":
        return f"[0-9]{{{width or '1,9'}}}", width or None
    if letter == "a":
        return "[AaPp][Mm]", 2
    minutes = _OFFSET_MINUTES[2 if letter == "Z" else width]
    return f"{'Z|' * (letter == 'X')}[+-](?:0[0-9]|1[0-8]){minutes}", None


def _number(field: Field, text: pl.Expr, first_year: int) -> pl.Expr:
    letter = field.letter
    if letter == "E" or (letter == "M" and field.width > 2):
        numbers = {name[:3].lower(): number for number, name in enumerate(WEEKDAYS if letter == "E" else MONTHS, 1)}
        return text.str.head(3).str.to_lowercase().replace_strict(numbers, default=None, return_dtype=pl.Int32)
    if letter == "a":
        return text.str.contains("^[Pp]").cast(pl.Int32)
    if letter in "XxZ":
        hours_minutes = text.str.replace("Z|:", "").str.pad_end(5, "0").cast(pl.Int32, strict=False)
        return hours_minutes.sign() * (hours_minutes.abs() // 100 * 3600 + hours_minutes.abs() % 100 * 60)
    number = (text.str.pad_end(9, "0") if letter == "S" else text).cast(pl.Int32, strict=False)
    return (number - first_year) % 100 + first_year if field == Field("y", 2) else number


def _agree(numbers: list[pl.Expr]) -> pl.Expr:
    return pl.min_horizontal(numbers) == pl.max_horizontal(numbers)


def _resolve(frame: pl.DataFrame, needs: Parts) -> tuple[pl.DataFrame, list[pl.Expr]]:
    """Add up the letters' numbers. Also gives what must hold for them to be a real date: null where it cannot be told."""
    has = set(frame.columns)

    def number(letter: str, default: int | None = None) -> pl.Expr:
        if letter not in has:
            return pl.lit(default, pl.Int32)
        return pl.col(letter) if default is None else pl.col(letter).fill_null(default)

    # A part that is absent and not needed counts as one that allows every other: January of a leap year.
    year, month, day = (
        number(letter, None if part in needs else default)
        for letter, part, default in (("y", "year", 2000), ("M", "month", 1), ("d", "day", 1))
    )
    january = year * 12
    frame = frame.with_columns(month=january + month - 1)
    days = _month_start(pl.col("month")) + day - 1
    checks = [number("y") > 0, days < _month_start(pl.col("month") + 1)]
    if "D" in has:
        days = pl.coalesce(_month_start(january) + pl.col("D") - 1, days)
        checks += [pl.col("D") > 0, pl.col("day") < _month_start(january + 12)]
    if "E" in has:
        whole_date = (number("y") + pl.coalesce(number("M") + number("d"), number("D"))).is_not_null()
        checks.append(~whole_date | ((pl.col("day") + 3) % 7 + 1 == pl.col("E")))
    columns = {"day": days}
    if hours := [number(letter) % 24 for letter in "Hk" if letter in has] + [
        number(letter) % 12 + number("a") * 12 for letter in "hK" if letter in has
    ]:
        columns["second"] = pl.coalesce(hours) * 3600 + number("m", 0) * 60 + number("s", 0)
        columns["nanosecond"] = pl.when(pl.coalesce(hours).is_not_null()).then(number("S", 0))
        checks += [_agree(hours), pl.col("second") // 43_200 == number("a")]
    if "X" in has:
        columns["offset"] = pl.col("X")
    return frame.with_columns(**columns), checks


def _month_start(months_since_year_0: pl.Expr) -> pl.Expr:
    return pl.lit(_month_starts()).gather(months_since_year_0)


@cache
def _month_starts() -> pl.Series:
    """The first day of every month from the year 0 to 10000, by the calendar's 400-year cycle."""
    month = pl.int_range(10_001 * 12, dtype=pl.Int32) - 2
    year, since_march = month // 12, month % 12
    return pl.select(year * 365 + year // 4 - year // 100 + year // 400 + (153 * since_march + 2) // 5 - 719_468)[:, 0]


def _spelling(template: str, **starts: int) -> Reader:
    """A reader for a regular expression with fields in angle brackets. `<S*>` and `<X*>` take any width."""
    pieces: list[str | _Slot] = []
    for index, piece in enumerate(re.split(r"<([A-Za-z]+\*?)>", template)):
        if index % 2:
            pieces.append(_Slot(Field(piece[0], _ANY_WIDTH if "*" in piece else len(piece)), starts.get(piece)))
        else:
            pieces.append(piece)
    return Reader(tuple(pieces))


_SECONDS = "(?::<ss>(?:[.,]<S*>)?)?"
ISO = _spelling(f"<yyyy>-<MM>-<dd>(?:[Tt ]<HH>:<mm>{_SECONDS} ?<X*>?)?", yyyy=0, MM=5, dd=8, HH=11, mm=14)

_CLOCK = f"(?:(?:T|,? )(?:<H>:<mm>{_SECONDS}|<h>:<mm>{_SECONDS} ?<a>) ?<X*>?)?"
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
