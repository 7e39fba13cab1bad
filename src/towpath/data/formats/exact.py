"""Parquet that gives any table back as it was, JSON values and all. Rows travel between nodes in it."""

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
    def write_file(rows: pl.LazyFrame, size: int) -> None:
        # Each hop reads it once, so statistics would be wasted.
        rows.sink_parquet(target.file, row_group_size=size, statistics=False, compression_level=1)

    sink(map(_storable, batches), write_file)


def _storable(batch: pl.DataFrame) -> pl.DataFrame:
    if not batch.width:
        return pl.DataFrame({_PLACEHOLDER: pl.repeat(False, batch.height, eager=True)})
    return batch.cast({pl.Int128: pl.Decimal(38, 0)}) if pl.Int128 in batch.dtypes else batch


FORMAT = Format("exact", "record", read, write)
