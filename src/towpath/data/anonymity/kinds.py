"""Telling whether a column holds numbers, dates or categories, and putting its values in order."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from towpath.data import dates, numbers
from towpath.data.blanks import is_blank
from towpath.data.casting import text_of
from towpath.data.dates.reading import UNAMBIGUOUS

Kind = Literal["numbers", "dates", "categories"]


def ordered(distinct: pl.Series, *, as_text: bool, most_strays: int = 0) -> tuple[Kind, pl.DataFrame]:
    """Each `text` with its `place` on the scale and its `exact` number, in order. Text with no place comes first.

    A stray is a text such as NA or ? among numbers or dates.
    """
    text = distinct.alias("text")
    readers = {} if as_text else {"numbers": _as_numbers, "dates": _as_dates}
    for name, read in readers.items():
        place = read(text.str.strip_chars()).alias("place")
        if place.null_count() <= most_strays and place.count() > place.null_count():
            # A float cannot tell long numbers apart.
            values = pl.DataFrame([text, place, numbers.read(text).alias("exact")])
            return "numbers" if name == "numbers" else "dates", values.sort("place", "exact", "text")
    return "categories", text.sort().to_frame()


def _as_numbers(text: pl.Series) -> pl.Series:
    floats = text.cast(pl.Float64, strict=False)
    return floats.set(~floats.is_finite().fill_null(False), None)


def _as_dates(text: pl.Series) -> pl.Series:
    places = pl.repeat(None, text.len(), dtype=pl.Float64, eager=True)
    seconds = dates.to_datetime(dates.OFFSET.fill_null(0)).dt.epoch("s") + dates.NANOSECOND.fill_null(0) / 1e9
    unread = text.str.contains("[0-9]{4}").arg_true()
    for spelling in UNAMBIGUOUS:
        if unread.is_empty():
            break
        moments = spelling.read(text.gather(unread), dates.DATE | dates.TIME | dates.ZONE)
        read = moments.select(pl.when(dates.VALID).then(seconds)).to_series()
        places, unread = places.scatter(unread, read), unread.filter(read.is_null())
    return places


def filled_values(text: pl.Series) -> tuple[pl.Series, bool]:
    """The distinct values that are not blank, and whether there are blanks too."""
    distinct = text.unique()
    blank = is_blank(distinct)
    return distinct.filter(~blank), blank.any()


def positions_in(text: pl.Series, distinct: pl.Series) -> pl.Series:
    """Null for a value that is not among them."""
    return text.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.UInt32)


@dataclass(frozen=True)
class Ranked:
    """A sensitive column. Spellings of one value, such as 7 and 7.0, share a rank, since they are no diversity."""

    ranks: pl.Series
    filled: int
    """How many values there are besides blanks. It is also the rank of a blank."""
    kind: Kind


def ranked(column: pl.Series, *, as_text: bool) -> Ranked:
    # NaN is how pandas writes a blank, and JSON output has null for it.
    text = text_of(column.fill_nan(None) if column.dtype.is_float() else column)
    kind, values = ordered(filled_values(text)[0], as_text=as_text)
    if kind == "categories":
        rank = pl.col("text").str.strip_chars().str.normalize("NFC").rank("dense") - 1
    else:
        rank = pl.struct("place", "exact").rle_id()
    ranks = values.select(rank.cast(pl.UInt32)).to_series()
    filled = ranks.n_unique()
    return Ranked(
        ranks.extend_constant(filled, 1)[positions_in(text, values["text"]).fill_null(len(ranks))], filled, kind
    )
