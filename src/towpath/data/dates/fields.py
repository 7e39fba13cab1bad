"""What each field of a date pattern looks like in text, and the number that it stands for."""

import polars as pl

from towpath.data.dates import MONTHS, WEEKDAYS
from towpath.expressions.date_patterns import Field

ANY_WIDTH = 0
"""For the fraction and the offset of ISO 8601. No pattern can say it."""

RANGES = {
    "M": (1, 12),
    "d": (1, 31),
    "H": (0, 23),
    "k": (1, 24),
    "h": (1, 12),
    "K": (0, 11),
    "m": (0, 59),
    "s": (0, 59),
}

_OFFSET_MINUTES = {ANY_WIDTH: "(?::?[0-5][0-9])?", 1: "(?:[0-5][0-9])?", 2: "[0-5][0-9]", 3: ":[0-5][0-9]"}


def is_digits(field: Field) -> bool:
    return field.letter not in "aXxZ" and not _names(field)


def length(field: Field) -> int | None:
    """How many characters the field takes, if that is fixed."""
    letter, width = field.letter, field.width
    if letter in "XxZ":
        return None
    if _names(field):
        return None if width == 4 else 3
    if letter == "S":
        return width or None
    if letter == "y":
        return 2 if width == 2 else 4
    if letter == "D":
        return 3 if width == 3 else None
    return 2 if width == 2 or letter == "a" else None


def regex(field: Field) -> str:
    letter, width = field.letter, field.width
    if names := _names(field):
        return f"(?i-u:{'|'.join(name[: length(field)] for name in names)})"
    if letter == "a":
        return "[AaPp][Mm]"
    if letter in "XxZ":
        return f"{'Z|' * (letter == 'X')}[+-](?:0[0-9]|1[0-8]){_OFFSET_MINUTES[2 if letter == 'Z' else width]}"
    if letter in RANGES:
        low, high = RANGES[letter]
        leading = ["0" if width == 2 else "0?", *"12345"][: high // 10 + 1]
        return "|".join(f"{digit}[{max(low - 10 * n, 0)}-{min(high - 10 * n, 9)}]" for n, digit in enumerate(leading))
    return f"[0-9]{{{length(field) or (f'{width},3' if letter == 'D' else '1,9')}}}"


def number(field: Field, text: pl.Expr, first_year: int) -> pl.Expr:
    """The number in text that fits the field's `regex`: nanoseconds for a fraction, seconds for an offset."""
    if names := _names(field):
        numbers = {name[:3].lower(): position for position, name in enumerate(names, 1)}
        return text.str.head(3).str.to_lowercase().replace_strict(numbers, default=None, return_dtype=pl.Int32)
    if field.letter == "a":
        return text.str.contains("^[Pp]").cast(pl.Int32)
    if field.letter in "XxZ":
        hours_minutes = text.str.replace("Z|:", "").str.pad_end(5, "0").cast(pl.Int32, strict=False)
        return hours_minutes.sign() * (hours_minutes.abs() // 100 * 3600 + hours_minutes.abs() % 100 * 60)
    if field == Field("S", ANY_WIDTH):
        return text.str.pad_end(9, "0").cast(pl.Int32, strict=False)
    return meaning(field, text.cast(pl.Int32, strict=False), first_year)


def meaning(field: Field, digits: pl.Expr, first_year: int) -> pl.Expr:
    if field.letter == "S":
        return digits * pl.lit(10 ** (9 - field.width), pl.Int32)
    return (digits - first_year) % 100 + first_year if field == Field("y", 2) else digits


def _names(field: Field) -> tuple[str, ...]:
    return WEEKDAYS if field.letter == "E" else MONTHS if field.letter == "M" and field.width > 2 else ()
