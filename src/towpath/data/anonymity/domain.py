"""A quasi-identifier as numbers, and what it costs to generalise it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from towpath.data.anonymity.arrays import Array
from towpath.data.anonymity.kinds import Kind, filled_values, ordered, positions_in
from towpath.data.casting import text_of

MOST_LISTED = 64
"""A set of listed values is one 64-bit mask."""
_MOST_STRAYS = 5


@dataclass(frozen=True)
class Domain:
    """The distinct values of a column. A value's code is its index."""

    kind: Kind
    values: pl.Series
    """As they were written. Null, for all blanks, is first; then comes text, and then numbers or dates."""
    listed: int
    """A label names the values below this code one by one, and gives the others as a range."""
    places: Array
    """From 0 to 1 for numbers and dates, and -1 for what is neither, so that such values are split off early."""

    def __len__(self) -> int:
        return self.values.len()

    @property
    def blanks(self) -> int:
        return self.values.null_count()

    def penalty(self, listed: Array, low: Array, high: Array) -> Array:
        """The normalised certainty penalty of labels with so many listed values, and a range unless `high` is -1."""
        ranged = np.where(high < 0, 0, high - low + 1)
        if self.kind == "categories":
            share = (listed + ranged) / len(self)
        else:
            share = np.minimum(self.places[high] - self.places[low] + listed / len(self), 1)
        return np.where(listed + ranged > 1, share, 0)


def encode(column: pl.Series, *, as_text: bool) -> tuple[Domain, Array]:
    """The column's domain, and each row's code."""
    text = text_of(column)
    filled, has_blanks = filled_values(text)
    kind, found = ordered(filled, as_text=as_text, most_strays=_MOST_STRAYS)
    values = pl.concat([pl.Series("text", [None] * has_blanks, pl.String), found["text"]])
    places = np.full(len(values), -1.0)
    if kind == "categories":
        listed = len(values) if len(values) <= MOST_LISTED else int(has_blanks)
        places[listed:] = np.arange(len(values) - listed) / len(values)
    else:
        listed = has_blanks + found["place"].null_count()
        halves = found["place"].drop_nulls().to_numpy() / 2  # The span of two floats may be no float.
        places[listed:] = (halves - halves[0]) / ((halves[-1] - halves[0]) or 1)
    codes = (positions_in(text, found["text"]) + int(has_blanks)).fill_null(0).to_numpy()
    return Domain(kind, values, listed, places), codes.astype(np.min_scalar_type(len(values)))
