"""Parquet that gives any table back as it was, JSON values and all. Rows travel between nodes in it."""

from collections import deque
from itertools import chain, islice
from typing import Any

import polars as pl

from towpath.data.formats import parquet
from towpath.data.formats.columnar_writing import sink
from towpath.data.formats.contract import Format, ReadSettings, Source, Target, WriteSettings
from towpath.sdk import Rows

_PLACEHOLDER = "__towpath_no_columns"
"""Parquet needs a column, and the JSON [] has none."""


def read(source: Source, settings: ReadSettings) -> Rows:
    return (batch.drop(_PLACEHOLDER, strict=False) for batch in parquet.read(source, settings))


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    # Each hop reads it once, so statistics would be wasted.
    options: dict[str, Any] = {"statistics": False, "compression_level": 1}
    head = deque(islice(batches := map(_storable, batches), 2))
    if len(head) == 1:  # Starting a streaming writer takes longer than writing a small table.
        head[0].write_parquet(target.file, **options)
        return
    # Polars encodes several row groups at once, so each has to be small.
    every = chain((head.popleft() for _ in range(2)), batches)
    sink(every, lambda rows, size: rows.sink_parquet(target.file, row_group_size=size // 4 + 1, **options))


def _storable(batch: pl.DataFrame) -> pl.DataFrame:
    if not batch.width:
        return pl.DataFrame({_PLACEHOLDER: pl.repeat(False, batch.height, eager=True)})
    return batch.cast({pl.Int128: pl.Decimal(38, 0)}) if pl.Int128 in batch.dtypes else batch


EXTENSIONS = (".exact",)
FORMAT = Format("exact", "record", read, write)
