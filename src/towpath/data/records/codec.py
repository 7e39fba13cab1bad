"""What each layout provides: it finds the records in bytes and the cells in a record, and puts them together again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from towpath.definitions.format import Format, Record

Offsets = NDArray[np.int64]


class BrokenFile(Exception):
    """No record after this point can be trusted. The text holds no value, and follows the file's name."""


def too_long(position: int, format: Format) -> BrokenFile:
    return BrokenFile(
        f"record {position:,} is longer than {format.max_record_bytes:,} bytes. Check the format's layout, line ends"
        " and encoding, or raise its `max_record_bytes`"
    )


def cut_short(position: int, advice: str = "Fetch the file again") -> BrokenFile:
    return BrokenFile(f"it ends in the middle of record {position:,}. {advice}")


@dataclass(frozen=True)
class Block:
    """Whole records, each with its line end."""

    data: bytes
    bounds: Offsets
    """Where each starts in `data`, and where the last one ends."""
    positions: Offsets

    def __len__(self) -> int:
        return len(self.positions)

    def part(self, start: int, stop: int) -> "Block":
        return Block(self.data, self.bounds[start : stop + 1], self.positions[start:stop])

    def parts(self, most: int) -> Iterator["Block"]:
        """Of equal size."""
        edges = np.linspace(0, len(self), -(-len(self) // most) + 1, dtype=np.int64)
        return (self.part(start, stop) for start, stop in pairwise(edges.tolist()))

    @property
    def content(self) -> memoryview:
        return memoryview(self.data)[self.bounds[0] : self.bounds[-1]]

    def record(self, index: int) -> bytes:
        return self.data[self.bounds[index] : self.bounds[index + 1]]

    @staticmethod
    def of(records: list[bytes], positions: Offsets) -> "Block":
        return Block(b"".join(records), np.cumsum([0, *map(len, records)], dtype=np.int64), positions)


class Faults:
    """What is wrong with some rows. Only the first fault of each row counts."""

    def __init__(self, height: int) -> None:
        self.good = np.ones(height, dtype=np.bool_)
        self.found: list[tuple[Offsets, str | None, str]] = []

    def add(self, bad: pl.Series, column: str | None, reason: str) -> None:
        if bad.any():
            self.add_at(bad.arg_true().to_numpy().astype(np.int64), column, reason)

    def add_at(self, rows: Offsets, column: str | None, reason: str) -> None:
        if len(rows := rows[self.good[rows]]):
            self.good[rows] = False
            self.found.append((rows, column, reason))

    def add_each(self, faults: Mapping[tuple[str | None, str], list[int]]) -> None:
        for (column, reason), rows in faults.items():
            self.add_at(np.array(rows, dtype=np.int64), column, reason)

    def in_order(self) -> list[tuple[Offsets, str | None, str]]:
        return sorted(self.found, key=lambda fault: fault[0][0])


@dataclass
class Cells:
    """The records of one type in a block, as text."""

    rows: Offsets
    """Their indexes in the block."""
    texts: dict[int, pl.Series]
    """By the index of each field that is no filler and has no fixed value."""
    faults: Faults


class Codec(Protocol):
    def blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        """None of them is empty."""

    def split(self, block: Block, types: Mapping[str, Record], faults: Faults) -> dict[str, Cells]:
        """A record that is of none of the types gets a fault."""

    def raw_text(self, record: bytes) -> str: ...

    def assemble(self, record: Record, texts: list[pl.Series], faults: Faults) -> pl.Series:
        """From a text for each field to whole records, in whatever form `join` takes."""

    def join(self, records: pl.Series) -> bytes: ...


def codec_of(format: Format) -> Codec:
    if format.layout == "ber":
        from towpath.data.records.ber import Ber

        return Ber(format)
    from towpath.data.records.delimited import Delimited
    from towpath.data.records.fixed import Fixed

    return Fixed(format) if format.layout == "fixed" else Delimited(format)
