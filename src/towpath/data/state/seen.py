"""The keys that earlier records had.

Each file adds a segment, and small segments of like size are merged. A full one is never written again, so the work
and the memory for one file have a bound, and it goes as a whole when its newest key expires.
"""

import secrets
from collections import defaultdict

import msgspec
import numpy as np
import polars as pl
import polars_hash

from towpath.data.state.segments import Digests, Segment, joined
from towpath.errors import StepError
from towpath.sdk.step import Memory

FULL = 2_000_000
MOST_SEGMENTS = 1000
_MERGED_AT_ONCE = 8


class Manifest(msgspec.Struct):
    identity: str | None = None
    seed: int = msgspec.field(default_factory=lambda: secrets.randbits(53))
    since: int = -(2**53)
    """Keys with an earlier time are forgotten."""
    segments: list[tuple[str, int, int]] = []
    """The file, the count and the newest time of each."""
    kept_until: int = 0
    """If the step is gone by then, so are its keys."""


def digests_of(texts: pl.Series, times: pl.Series, seed: int) -> Digests:
    digest = polars_hash.col("key").nchash.xxh3_128(seed=seed)
    hashed = texts.to_frame("key").select(digest)
    halves = hashed.select(high=pl.first() // 2**64, low=pl.first() % 2**64).cast(pl.UInt64)
    return Digests(halves["high"].to_numpy(), halves["low"].to_numpy(), times.to_numpy())


class SeenKeys:
    def __init__(self, memory: Memory) -> None:
        self._memory, self.manifest = memory, msgspec.convert(memory.value or {}, Manifest)
        self._segments = [Segment.mapped(memory.path(each[0]), *each) for each in self.manifest.segments]

    def __len__(self) -> int:
        """With those that have expired and are not removed yet."""
        return sum(len(each.digests) for each in self._segments)

    def forget_before(self, time: int) -> None:
        self.manifest.since = max(self.manifest.since, time)
        self._segments = [each for each in self._segments if each.newest >= self.manifest.since]

    def check_and_add(self, texts: pl.Series, times: pl.Series) -> pl.Series:
        """True for each key that has come before, also earlier among these."""
        if texts.is_empty():
            return pl.Series(dtype=pl.Boolean)
        digests = digests_of(texts, times, self.manifest.seed)
        order = np.argsort(digests.high)
        asked, seen = digests[order], np.zeros(len(order), np.bool_)
        if (asked.high[1:] == asked.high[:-1]).any():
            seen = ~pl.DataFrame({"high": digests.high, "low": digests.low}).to_struct().is_first_distinct().to_numpy()
            seen = seen[order]
        for segment in self._segments:
            seen[segment.find(asked, self.manifest.since)] = True
        self._add(asked[~seen] if seen.any() else asked)
        result = np.empty_like(seen)
        result[order] = seen
        return pl.Series(result)

    def save(self) -> None:
        if len(unwritten := [each for each in self._segments if not each.name]) > 1:
            self._merge(unwritten)
        if len(self._segments) > MOST_SEGMENTS:
            raise StepError(f"It can remember about {MOST_SEGMENTS * FULL:,} keys. Shorten `within`.")
        self.manifest.segments = [
            (each.name or self._write(each), len(each.digests), each.newest) for each in self._segments
        ]
        self._memory.save(self.manifest, [name for name, _, _ in self.manifest.segments])

    def _add(self, digests: Digests) -> None:
        if not len(digests):
            return
        segment = Segment.of(digests)
        if len(digests) >= FULL:
            name = self._write(segment)
            segment = Segment.mapped(self._memory.path(name), name, len(digests), segment.newest)
        self._segments.append(segment)
        tiers = defaultdict(list)
        for each in (each for each in self._segments if len(each.digests) < FULL):
            tiers[len(each.digests).bit_length() // 3].append(each)
        for tier in tiers.values():
            if len(tier) >= _MERGED_AT_ONCE or sum(len(each.digests) for each in tier) >= FULL:
                self._merge(tier)
                return

    def _merge(self, parts: list[Segment]) -> None:
        self._segments = [each for each in self._segments if each not in parts]
        merged = joined([each.digests for each in parts])
        kept = merged.times >= self.manifest.since
        self._add(merged if kept.all() else merged[kept])

    def _write(self, segment: Segment) -> str:
        with self._memory.create() as (name, file):
            segment.write(file)
        return name
