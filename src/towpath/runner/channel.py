"""Batches on their way from one thread of a stage to another."""

import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import polars as pl

from towpath.sdk import Rows

_WAITING_BATCHES = 1
_BYTES_IN_MEMORY = 128 * 2**20


class Aborted(BaseException):
    """Another step of the stage has failed."""


class Overflow:
    """Keeps batches in memory up to a point, and the rest on disk."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        self._folder = folder
        self._bytes = self._files = 0

    def keep(self, batch: pl.DataFrame) -> pl.DataFrame | Path:
        if self._bytes < _BYTES_IN_MEMORY:
            self._bytes += int(batch.estimated_size())
            return batch
        self._files += 1
        batch.write_ipc(path := self._folder() / f"{self._files}.arrow")
        return path

    def release(self, kept: pl.DataFrame | Path) -> pl.DataFrame:
        if isinstance(kept, pl.DataFrame):
            self._bytes -= int(kept.estimated_size())
            return kept
        batch = pl.read_ipc(kept.read_bytes())
        kept.unlink()
        return batch

    def table(self, batches: Rows) -> pl.LazyFrame:
        kept = [self.keep(batch) for batch in batches]
        in_memory = pl.concat([each for each in kept if isinstance(each, pl.DataFrame)], rechunk=False).lazy()
        on_disk = [each for each in kept if isinstance(each, Path)]
        return pl.concat([in_memory, pl.scan_ipc(on_disk, glob=False)]) if on_disk else in_memory


class Channel:
    """A full channel makes its producer wait, unless it has an overflow.

    A step with several inputs may read them in any order. If two share a producer, waiting would be a deadlock.
    """

    def __init__(self, overflow: Overflow | None = None) -> None:
        self._overflow = overflow
        self._items: deque[pl.DataFrame | Path] = deque()
        self._changed = threading.Condition()
        self._ended = self._abandoned = self._aborted = False
        self.rows = 0
        self.waited = 0.0

    def put(self, batch: pl.DataFrame) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._overflow or len(self._items) < _WAITING_BATCHES or self._aborted)
            if self._aborted:
                raise Aborted
            self.rows += batch.height
            if not self._abandoned:
                self._items.append(self._overflow.keep(batch) if self._overflow else batch)
                self._changed.notify_all()

    def __iter__(self) -> Rows:
        while True:
            since = time.perf_counter()
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._ended or self._aborted)
                if self._aborted:
                    raise Aborted
                if not self._items:
                    self.waited += time.perf_counter() - since
                    return
                item = self._items.popleft()
                batch = self._overflow.release(item) if self._overflow else item
                self._changed.notify_all()
            self.waited += time.perf_counter() - since
            assert isinstance(batch, pl.DataFrame)
            yield batch

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def abandon(self) -> None:
        """The consumer wants no more."""
        with self._changed:
            self._abandoned = True
            self._items.clear()
            self._changed.notify_all()

    def abort(self) -> None:
        with self._changed:
            self._aborted = True
            self._changed.notify_all()
