"""The order of rows by several keys, found by sorting integers.

Polars sorts those ten times as fast as text or several columns, whose every comparison misses the processor's cache.
"""

from collections.abc import Sequence
from itertools import takewhile

import polars as pl

_RANK_BITS = 32
_HEAD_BYTES = 16
_OFTEN = 50
"""Where a text comes this many times on average, looking its rank up is quicker than sorting all rows."""


def positions_in_order(keys: Sequence[pl.Series], descending: Sequence[bool]) -> pl.Series:
    """Nulls come last either way, and equal rows keep their order."""
    keys = [key.alias("key") for key in keys]  # Polars takes some names for patterns.
    if len(keys) == 1 and keys[0].dtype != pl.String:
        return _sorted_by(keys[0], descending=descending[0], nulls_last=True)
    combined, *later = map(_directed_ranks, keys, descending)
    for count, ranks in enumerate(later):
        combined = (_ranks(combined) if count else combined).cast(pl.UInt64) * 2**_RANK_BITS + ranks
    return _sorted_by(combined)


def _sorted_by(*columns: pl.Series, descending: bool = False, nulls_last: bool = False) -> pl.Series:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    order = pl.arg_sort_by(frame.columns, descending=descending, nulls_last=nulls_last, maintain_order=True)
    return frame.select(order).to_series()


def _directed_ranks(values: pl.Series, descending: bool) -> pl.Series:
    ranks = _ranks(values)
    return (len(values) - ranks if descending else ranks).fill_null(len(values) + 1)


def _ranks(values: pl.Series) -> pl.Series:
    """Numbers up to the count of the values, which compare as those do. Null stays null."""
    if not values.count():
        return pl.repeat(None, len(values), dtype=pl.UInt32, eager=True)
    if values.dtype != pl.String:
        return values.rank("dense")
    if _OFTEN * int(values.approx_n_unique() or 1) < len(values):  # type: ignore[arg-type]
        distinct = values.unique()
        return values.replace_strict(distinct, _ranks(distinct), return_dtype=pl.UInt32)
    heads = _heads(values)
    order = _sorted_by(heads, values)
    # Neighbours need their text compared only where their heads are equal.
    heads = heads.gather(order)
    is_new = heads.ne_missing(heads.shift())
    alike = (~is_new).arg_true()
    alike = alike.filter(alike > 0)
    is_new.scatter(alike, values.gather(order.gather(alike)).ne_missing(values.gather(order.gather(alike - 1))))
    ranks = pl.zeros(len(values), pl.UInt32, eager=True).scatter(order, is_new.cum_sum())
    return ranks.set(values.is_null(), None) if values.has_nulls() else ranks


def _heads(text: pl.Series) -> pl.Series:
    """The first bytes after those that all values share, as a number."""
    pairs = zip(str(text.min()).encode(), str(text.max()).encode(), strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    padded = pl.first().cast(pl.Binary).bin.slice(shared, _HEAD_BYTES) + pl.lit(bytes(_HEAD_BYTES))
    number = padded.bin.head(_HEAD_BYTES).bin.reinterpret(dtype=pl.UInt128, endianness="big")
    return text.to_frame().select(number).to_series()
