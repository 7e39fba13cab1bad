"""The quick way to read a pattern of digits at fixed places, such as yyyy-MM-dd HH:mm:ss.

Values of one length form a grid of bytes, so each place in the pattern is a column of small numbers. Checking and
adding those takes a fraction of the time of a regular expression.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from towpath.data.dates import VALID
from towpath.data.dates import fields as date_fields
from towpath.expressions.date_patterns import Pattern, Section

_SIXTY = "ms"
"""The letters whose range is that of their digits, from 00 to 59."""


@dataclass(frozen=True)
class Grid:
    lowest: bytes
    spans: bytes
    """For each place, how far its byte may lie above the lowest."""
    numbers: dict[str, pl.Expr]

    def read(self, text: pl.Series, letters: Collection[str]) -> pl.DataFrame:
        """A column of numbers for each letter, which mean something only where the column `valid` is true."""
        width = len(self.lowest)
        rows = text.cast(pl.Binary).bin.reinterpret(dtype=(row := pl.Array(pl.UInt8, width)))
        if rows.has_nulls():
            # Values of another length. No pattern fits this filler, since 255 occurs in no text.
            rows = rows.fill_null(pl.lit([255] * width, row))
        # Unsigned subtraction wraps, so a byte below "0" ends up above 9 too.
        digits = rows.explode() - _repeated(self.lowest, len(rows))
        misfits, valid = digits > _repeated(self.spans, len(rows)), pl.repeat(True, len(rows), eager=True)
        if misfits.any():
            valid.scatter(misfits.arg_true() // width, False)
        ranged = [letter for letter in self.numbers if letter in date_fields.RANGES and letter not in _SIXTY]
        numbers = digits.to_frame("digits").select(
            *(self.numbers[letter] for letter in {*letters, *ranged} if letter in self.numbers),
            valid=pl.lit(valid),
        )
        checks = (pl.col(letter).is_between(*date_fields.RANGES[letter]) for letter in ranged)
        lacking = {letter: pl.lit(None, pl.Int32) for letter in letters if letter not in self.numbers}
        return numbers.with_columns(pl.all_horizontal(VALID, *checks), **lacking).select(VALID, *letters)


@lru_cache(maxsize=64)
def grid_for(pattern: Pattern, first_year: int) -> Grid | None:
    """None if the pattern has names, optional or repeated fields, or fields of varying length."""
    lowest, spans, places = b"", b"", {}
    for token in pattern:
        if isinstance(token, str):
            lowest, spans = lowest + token.encode(), spans + bytes(len(token.encode()))
            continue
        if isinstance(token, Section) or not date_fields.is_digits(token) or not (length := date_fields.length(token)):
            return None
        if token.letter in places:
            return None
        places[token.letter] = token, range(len(lowest), len(lowest) + length)
        lowest, spans = lowest + b"0" * length, spans + bytes([5, 9] if token.letter in _SIXTY else [9] * length)
    numbers = {}
    for letter, (token, own) in places.items():
        number, *later = (pl.col("digits").gather_every(len(lowest), place).cast(pl.Int32) for place in own)
        for digit in later:
            number = number * 10 + digit
        numbers[letter] = date_fields.meaning(token, number, first_year).alias(letter)
    return Grid(lowest, spans, numbers)


def _repeated(codes: bytes, times: int) -> pl.Series:
    return _at_least(codes, 1 << times.bit_length()).head(len(codes) * times)


@lru_cache(maxsize=8)
def _at_least(codes: bytes, times: int) -> pl.Series:
    return pl.Series([codes * times]).cast(pl.List(pl.UInt8)).explode()
