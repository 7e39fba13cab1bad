"""The size and numbering of batches, and a place on disk for those that must wait."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from towpath.sdk import ORIGIN, Rows

BATCH_ROWS = 200_000
BATCH_CELLS = 4_000_000
BATCH_BYTES = 32 << 20


def rows_per_batch(columns: int, row_bytes: float = 0) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(columns, 1), int(BATCH_BYTES / max(row_bytes, 1))))


def bounded(batch: pl.DataFrame) -> Rows:
    """The batch itself, or equal slices of it if it is too large."""
    most = rows_per_batch(batch.width, batch.estimated_size() / max(batch.height, 1))
    if batch.height <= most:
        yield batch
    else:
        slices = -(-batch.height // most)
        yield from batch.iter_slices(-(-batch.height // slices))


def origins(positions: Sequence[int]) -> pl.Series:
    if isinstance(positions, range):
        return pl.int_range(positions.start, positions.stop, dtype=pl.UInt64, eager=True).alias(ORIGIN)
    return pl.Series(ORIGIN, positions, pl.UInt64)


class Backlog:
    """Batches that wait until the last one has shown what the columns' types are. Only the first stays in memory."""

    def __init__(self, scratch: Callable[[], Path | None]) -> None:
        self._scratch = scratch
        self._first: pl.DataFrame | None = None
        self._file: io.BufferedRandom | None = None
        self._sizes: list[int] = []

    def add(self, batch: pl.DataFrame) -> None:
        if self._first is None:
            self._first = batch
            return
        self._file = self._file or tempfile.TemporaryFile(dir=self._scratch())  # noqa: SIM115
        self._sizes.append(self._file.write(batch.write_ipc_stream(None, compression="lz4").getbuffer()))

    def __len__(self) -> int:
        return len(self._sizes) + (self._first is not None)

    def __iter__(self) -> Rows:
        if self._first is not None:
            yield self._first
        if self._file:
            self._file.seek(0)
            for size in self._sizes:
                yield pl.read_ipc_stream(self._file.read(size))

    def close(self) -> None:
        if self._file:
            self._file.close()
