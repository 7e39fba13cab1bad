"""The quick way to read a pattern of digits at fixed places, such as yyyy-MM-dd HH:mm:ss.

Values of one length form a grid of bytes, so each place in the pattern is a column of small numbers. Checking and
adding those takes a fraction of the time of a regular expression.
"""

from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from towpath.data.dates import fields as date_fields
from towpath.expressions.date_patterns import Pattern, Section


@dataclass(frozen=True)
class Grid:
    width: int
    places: tuple[pl.Expr, ...]
    numbers: tuple[pl.Expr, ...]
    valid: pl.Expr

    def read(self, text: pl.Series) -> pl.DataFrame:
        """A column of numbers for each letter, which mean something only where the column `valid` is true."""
        row = pl.Array(pl.UInt8, self.width)
        rows = text.cast(pl.Binary).bin.reinterpret(dtype=row)
        if rows.has_nulls():
            # Values of another length. No pattern fits this filler, since 255 occurs in no text.
            rows = rows.fill_null(pl.lit([255] * self.width, row))
        places = rows.explode().to_frame("bytes").select(self.places)
        return places.with_columns(self.numbers).with_columns(valid=self.valid)


@lru_cache(maxsize=64)
def grid_for(pattern: Pattern, first_year: int) -> Grid | None:
    """None if the pattern has names, optional or repeated fields, or fields of varying length."""
    checks: list[pl.Expr] = []
    numbers: dict[str, pl.Expr] = {}
    width = 0
    for token in pattern:
        if isinstance(token, str):
            checks += [_place(width + index) == byte for index, byte in enumerate(token.encode())]
            width += len(token.encode())
            continue
        if isinstance(token, Section) or token.letter in numbers or not date_fields.is_digits(token):
            return None
        if (length := date_fields.length(token)) is None:
            return None
        # Unsigned subtraction wraps, so a byte below "0" ends up above 9 too.
        digits = [_place(width + index) - pl.lit(ord("0"), pl.UInt8) for index in range(length)]
        checks += [digit <= 9 for digit in digits]
        number = digits[0].cast(pl.Int32)
        for digit in digits[1:]:
            number = number * 10 + digit.cast(pl.Int32)
        numbers[token.letter] = date_fields.meaning(token, number, first_year).alias(token.letter)
        if token.letter in date_fields.RANGES:
            checks.append(pl.col(token.letter).is_between(*date_fields.RANGES[token.letter]))
        width += length
    places = tuple(pl.col("bytes").gather_every(width, index).alias(str(index)) for index in range(width))
    return Grid(width, places, tuple(numbers.values()), pl.all_horizontal(checks))


def _place(index: int) -> pl.Expr:
    return pl.col(str(index))
