"""A sorted, immutable set of 128-bit digests, each with a time, and a Bloom filter in front.

Its file is little-endian 64-bit words: the filter, then all high halves, all low halves and all times.
"""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from towpath.errors import StepError

Words = NDArray[np.uint64]
Mask = NDArray[np.bool_]

_KEYS_PER_WORD = 4
_BITS_PER_KEY = 6


@dataclass
class Digests:
    high: Words
    low: Words
    times: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, which: Mask | NDArray[np.intp]) -> "Digests":
        return Digests(self.high[which], self.low[which], self.times[which])

    @cached_property
    def bits(self) -> Words:
        """Those that each sets in its word of a filter."""
        bits, part = np.zeros_like(self.low), np.empty_like(self.low)
        for index in range(_BITS_PER_KEY):
            np.right_shift(self.low, 6 * index, out=part)
            part &= np.uint64(63)
            bits |= np.left_shift(np.uint64(1), part, out=part)
        return bits

    def places(self, words: int) -> NDArray[np.int64]:
        """They rise with the digests, so sorted digests pass through a filter from front to back."""
        return (((self.high >> 32) * np.uint64(words)) >> 32).view(np.int64)


def joined(parts: Sequence[Digests]) -> Digests:
    """Of parts that are sorted, which a stable sort makes use of."""
    whole = Digests(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("high", "low", "times")))
    return whole[np.argsort(whole.high, kind="stable")]


@dataclass(eq=False)
class Segment:
    digests: Digests
    filter: Words
    newest: int
    name: str | None = None
    """Of its file, once it has one."""

    @classmethod
    def of(cls, digests: Digests) -> "Segment":
        words = np.zeros(_filter_words(len(digests)), np.uint64)
        np.bitwise_or.at(words, digests.places(len(words)), digests.bits)
        return cls(Digests(digests.high, digests.low, digests.times), words, int(digests.times.max()))

    @classmethod
    def mapped(cls, path: Path, name: str, count: int, newest: int) -> "Segment":
        start = _filter_words(count)
        if not path.is_file() or path.stat().st_size != 8 * (start + 3 * count):
            raise StepError(f"A file of its state is missing or cut short: {path}. Restore it from a backup.")
        with path.open("rb") as file:
            words = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), "<u8")
        high, low, times = words[start:].reshape(3, count)
        return cls(Digests(high, low, times.view("<i8")), words[:start], newest, name)

    def write(self, file: BinaryIO) -> None:
        for words in (self.filter, self.digests.high, self.digests.low, self.digests.times.view(np.uint64)):
            file.write(words.astype("<u8", copy=False).data)

    def find(self, asked: Digests, since: int) -> NDArray[np.intp]:
        """The positions of the digests that it holds with a time of `since` or later."""
        own, found = self.digests, [np.empty(0, np.intp)]
        open_ = np.flatnonzero((self.filter[asked.places(len(self.filter))] & asked.bits) == asked.bits)
        at = np.searchsorted(own.high, asked.high[open_])
        while len(open_):  # Once more for each digest that shares its high half with the next.
            same = at < len(own)
            same[same] = own.high[at[same]] == asked.high[open_[same]]
            open_, at = open_[same], at[same]
            hit = (own.low[at] == asked.low[open_]) & (own.times[at] >= since)
            found.append(open_[hit])
            open_, at = open_[~hit], at[~hit] + 1
        return np.concatenate(found)


def _filter_words(count: int) -> int:
    return count // _KEYS_PER_WORD + 1
