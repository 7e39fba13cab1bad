"""Dates and times between reading and writing: the local day, the local time and the offset, each in a column.

Polars' own parser is not used. It moves values with an offset to UTC, which changes the day, reads `24` as a
four-digit year, and takes `2024111` for a date.
"""

from collections.abc import Iterable

import polars as pl

from towpath.errors import StepError
from towpath.expressions.date_patterns import Field

VALID = pl.col("valid")
"""Whether the value is a date or time at all. Where it is, a null in another column is a part that the value lacks."""

DAY = pl.col("day")
"""Days since 1970."""

SECOND = pl.col("second")
"""Seconds since midnight."""

NANOSECOND = pl.col("nanosecond")
OFFSET = pl.col("offset")
"""Seconds ahead of UTC."""

LARGE_BATCH = 5_000
"""From this many rows on, the methods that cost more to set up and less for each row are quicker."""

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Parts = frozenset[str]
DATE = frozenset({"year", "month", "day"})
TIME = frozenset({"time of day"})
ZONE = frozenset({"offset"})

_NEEDED_BY = (
    {"y": frozenset({"year"}), "M": frozenset({"month"}), "Q": frozenset({"month"}), "d": frozenset({"day"})}
    | dict.fromkeys("DEYw", DATE)
    | dict.fromkeys("HhKkamsS", TIME)
    | dict.fromkeys("XxZ", ZONE)
)


def parts_of(fields: Iterable[Field]) -> Parts:
    """What a value must have for these fields to be written."""
    return frozenset(part for field in fields for part in _NEEDED_BY[field.letter])


def parts_of_type(dtype: pl.DataType) -> Parts:
    """What a typed column has. It is empty for a type that holds no dates or times."""
    if isinstance(dtype, pl.Datetime):
        return DATE | TIME | (ZONE if dtype.time_zone else frozenset())
    return DATE if dtype == pl.Date else TIME if dtype == pl.Time else frozenset()


def from_typed(values: pl.Series) -> pl.DataFrame:
    value, has = pl.col("value"), parts_of_type(values.dtype)
    local = value.dt.replace_time_zone(None) if has >= ZONE else value
    lacking = pl.lit(None, pl.Int32)
    since_midnight = local.dt.time().cast(pl.Int64) if has >= TIME else lacking.cast(pl.Int64)
    return values.to_frame("value").select(
        valid=(local.dt.year().is_between(1, 9999) if has >= DATE else value.is_not_null()).fill_null(False),
        day=local.dt.date().cast(pl.Int32) if has >= DATE else lacking,
        second=(since_midnight // 10**9).cast(pl.Int32),
        nanosecond=(since_midnight % 10**9).cast(pl.Int32),
        offset=(local.dt.epoch("s") - value.dt.epoch("s")).cast(pl.Int32) if has >= ZONE else lacking,
    )


def to_datetime(offset: pl.Expr) -> pl.Expr:
    """The time in UTC, to the whole second."""
    return ((DAY.cast(pl.Int64) * 86_400 + SECOND.fill_null(0) - offset) * 10**6).cast(pl.Datetime("us"))


def in_zone(moments: pl.DataFrame, zone: str) -> pl.DataFrame:
    """The same instants on the clocks of another time zone. A value without an offset loses its day and time."""
    instants = moments.select(to_datetime(OFFSET).dt.replace_time_zone("UTC")).to_series()
    try:
        moved = instants.dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise StepError(f"'{zone}' is not a time zone. Use a name such as UTC or Europe/Brussels.") from None
    return from_typed(moved).with_columns(
        moments["nanosecond"], valid=pl.lit(moments["valid"]) & (VALID | DAY.is_null())
    )
