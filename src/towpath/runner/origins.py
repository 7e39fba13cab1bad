"""Where rows came from. An origin is one number: a source's index above a position in that source."""

import threading

import polars as pl

from towpath.sdk import ORIGIN

_POSITION_BITS = 40


class Origins:
    def __init__(self) -> None:
        self.sources: list[tuple[str, str]] = []
        self._lock = threading.Lock()

    def register(self, *sources: tuple[str, str]) -> int:
        with self._lock:
            first = len(self.sources)
            self.sources += sources
        return first << _POSITION_BITS

    def source(self, origin: int) -> tuple[str, str, int]:
        return *self.sources[origin >> _POSITION_BITS], origin & (2**_POSITION_BITS - 1)

    def describe(self, origin: int | None) -> str:
        if origin is None:
            return "a row"
        name, unit, position = self.source(origin)
        return f"{unit} {position:,} of {name}" if position else f"a {unit} of {name}"

    def spelled_out(self, origins: pl.Series) -> pl.DataFrame:
        index = origins // 2**_POSITION_BITS
        names = pl.Series("source", [name for name, _ in self.sources], pl.String)
        return pl.DataFrame([names.gather(index), (origins % 2**_POSITION_BITS).alias("position")])


def numbered(rows: pl.DataFrame, first: int) -> pl.DataFrame:
    return rows.with_columns(pl.int_range(first, first + rows.height, dtype=pl.UInt64, eager=True).alias(ORIGIN))
