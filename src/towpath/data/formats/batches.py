"""The size and numbering of batches, and a place on disk for those that must wait."""

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

from towpath.sdk import ORIGIN, Rows

BATCH_ROWS = 200_000
BATCH_CELLS = 4_000_000
BATCH_BYTES = 32 << 20
_SIZE_BYTES = 8
_UNCOMPRESSED_BYTES = 256 << 20
"""So much of a backlog seldom leaves the page cache. Compression pays only for what reaches the disk."""


def rows_per_batch(columns: int, row_bytes: float = 0) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(columns, 1), int(BATCH_BYTES / max(row_bytes, 1))))


def bounded(batch: pl.DataFrame) -> Rows:
    """The batch itself, or equal slices of it if it is too large."""
    most = rows_per_batch(batch.width, _written_size(batch) / max(batch.height, 1))
    if batch.height <= most:
        yield batch
    else:
        slices = -(-batch.height // most)
        yield from batch.iter_slices(-(-batch.height // slices))


def _written_size(batch: pl.DataFrame) -> float:
    """A category is held once, however many rows have it."""
    labels = (batch.to_series(at).alias("label") for at, dtype in enumerate(batch.dtypes) if dtype == pl.Categorical)
    return batch.estimated_size() + sum(int(each.cat.len_bytes().cast(pl.Int64).sum()) for each in labels)


def gathered(batches: Rows) -> Rows:
    """Small batches joined, since each costs every step a fixed time."""
    waiting, rows, size = [], 0, 0.0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + batch.height, size + batch.estimated_size()
        if rows >= rows_per_batch(batch.width) // 2 or size >= BATCH_BYTES // 4:
            yield pl.concat(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pl.concat(waiting)


def origins(positions: Sequence[int]) -> pl.Series:
    if isinstance(positions, range):
        return pl.int_range(positions.start, positions.stop, dtype=pl.UInt64, eager=True).alias(ORIGIN)
    return pl.Series(ORIGIN, positions, pl.UInt64)


def without_values(rows: pl.DataFrame, names: Sequence[str], unused: Collection[str]) -> pl.DataFrame:
    """The named columns and `ORIGIN`. The unused ones, which `rows` may lack, keep only their name and place."""
    if not unused and rows.width == len(names) + 1:
        return rows
    nulls = pl.repeat(None, rows.height, eager=True)
    return pl.DataFrame({name: nulls if name in unused else rows.get_column(name) for name in (*names, ORIGIN)})


def store(batch: pl.DataFrame, file: BinaryIO, *, compressed: bool = False) -> None:
    """Append it after its size. Polars writes to the file itself, at a third of the cost of a buffer in between."""
    start = file.tell()
    file.write(bytes(_SIZE_BYTES))
    file.flush()
    batch.write_ipc_stream(file, compression="lz4" if compressed else "uncompressed")
    size = file.seek(0, os.SEEK_END) - start - _SIZE_BYTES
    os.pwrite(file.fileno(), size.to_bytes(_SIZE_BYTES), start)


def stored(file: BinaryIO) -> Rows:
    file.seek(0)
    while size := file.read(_SIZE_BYTES):
        yield pl.read_ipc_stream(file.read(int.from_bytes(size)))


class Backlog:
    """Batches that wait until the last one has shown what the columns' types are. Only the first stays in memory."""

    def __init__(self, scratch: Callable[[], Path | None]) -> None:
        self._scratch = scratch
        self._first: pl.DataFrame | None = None
        self._file: BinaryIO | None = None
        self._count = 0

    def add(self, batch: pl.DataFrame) -> None:
        self._count += 1
        if self._first is None:
            self._first = batch
            return
        self._file = self._file or tempfile.TemporaryFile(dir=self._scratch())  # noqa: SIM115
        store(batch, self._file, compressed=self._file.tell() > _UNCOMPRESSED_BYTES)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Rows:
        if self._first is not None:
            yield self._first
        if self._file:
            yield from stored(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()
