"""Which session each record belongs to, and which sessions are closed.

Each record is judged by those before it alone, so it makes no difference where one file ends and the next begins.
"""

from dataclasses import dataclass

import polars as pl

KEYS = pl.Schema({"key": pl.String(), "newest": pl.Int64(), "ended": pl.Int64(), "open": pl.Int64()})
"""For each key that has not timed out: the time of its newest record and of its last closing one, and its session."""


@dataclass
class Assignment:
    records: pl.DataFrame
    """For each record, its `session`, and `closed_by` if it is late or closes that."""
    keys: pl.DataFrame
    clock: int


def assign(records: pl.DataFrame, keys: pl.DataFrame, *, clock: int, now: int, timeout: int, first: int) -> Assignment:
    """`records` has `key`, `time` and `closes`. A session takes the number of its first record, from `first` on."""
    time, closes, number = pl.col("time"), pl.col("closes"), pl.col("number")
    numbered = records.with_columns(
        number=pl.int_range(first, first + pl.len()), clock=time.cum_max().clip(upper_bound=now).clip(lower_bound=clock)
    )
    clock = int(numbered["clock"].to_numpy().max(initial=clock))
    judged = (
        numbered.join(keys, on="key", how="left")
        .sort("key", "number")
        .with_columns(ended=pl.max_horizontal("ended", _highest(pl.when(closes).then(time))))
        .with_columns(late=time < pl.max_horizontal("ended", pl.col("clock") - timeout))
    )
    is_first, is_last = (pl.col("key").ne_missing(pl.col("key").shift(n)) for n in (1, -1))
    was_closed = pl.when(is_first).then(pl.col("open").is_null()).otherwise(closes.shift())
    newest_before = pl.when(is_first).then("newest").otherwise(pl.col("reached").shift())
    starts = was_closed | (pl.col("clock") - newest_before > timeout)
    timely = (
        judged.filter(~pl.col("late"))
        .with_columns(reached=pl.max_horizontal("newest", _highest(time)))
        .with_columns(session=pl.when(starts).then(number).when(is_first).then("open").forward_fill())
    )
    touched = timely.filter(is_last).select(
        "key", newest="reached", ended="ended", open=pl.when(~closes).then("session")
    )
    outcomes = pl.concat(
        [
            timely.select(number, "session", closed_by=pl.when(closes).then(pl.lit("condition"))),
            judged.filter("late").select(number, session=number, closed_by=pl.lit("late")),
        ]
    )
    keys = pl.concat([keys.join(touched, on="key", how="anti"), touched]).filter(pl.col("newest") >= clock - timeout)
    return Assignment(outcomes.sort("number").drop("number"), keys, clock)


def _highest(times: pl.Expr) -> pl.Expr:
    """So far, among those of the same key. The records are sorted by key, so one pass does for all keys."""
    offset = pl.col("key").rle_id().cast(pl.Int128) * 2**62
    highest = (offset + times.fill_null(-(2**60))).cum_max() - offset
    return highest.cast(pl.Int64)
