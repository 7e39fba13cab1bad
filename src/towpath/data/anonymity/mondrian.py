"""Mondrian: cut the table in two along one column, and each part again, for as long as both sides stay safe.

Thousands of parts are cut together, in the same few NumPy calls.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from towpath.data.anonymity.arrays import Array, distinct, run_starts, sorting_order
from towpath.data.anonymity.cells import Cells
from towpath.data.anonymity.demand import Demand
from towpath.data.anonymity.domain import Domain

_DEEPEST = 200
"""l or t may allow only thin slices to be cut off, one at a time. To stop early is always safe."""
_BLOCK_CELLS = 100_000
_NO_CUT = -1.0


@dataclass(frozen=True)
class _Cuts:
    """Ways to cut each part along one column."""

    positions: Array
    """Each cell's position in the order in which the values are cut."""
    lasts: list[Array]
    """For each way and part, the last position of the first side."""
    gains: list[Array]
    """For each way and part, how much less information is lost after the cut."""


@dataclass(frozen=True)
class _Block:
    """Parts of one depth that are yet to be cut."""

    cells: Cells
    indexes: Array
    """Of its cells, among those of the whole table."""
    parts: Array
    count: int
    depth: int


def partition(cells: Cells, demand: Demand) -> tuple[Array, int]:
    """Each cell's class, and the number of classes. The table as a whole must be safe."""
    distributions = cells.distributions()
    classes, finished = np.empty(len(cells.rows), np.intp), 0
    blocks = [_Block(cells, np.arange(len(classes)), np.zeros(len(classes), np.intp), 1, 0)]
    while blocks:
        block = blocks.pop()
        is_cut, sides = _cut(block.cells, block.parts, block.count, demand, distributions)
        halves = 2 * block.parts + (sides & is_cut[block.parts])
        sizes = np.bincount(halves, block.cells.rows, 2 * block.count)
        goes_on = np.repeat(is_cut, 2) & (sizes >= 2 * (demand.k or 1)) & (block.depth < _DEEPEST)
        if (ends := (sizes > 0) & ~goes_on).any():
            classes[block.indexes] = (np.cumsum(ends) + (finished - 1))[halves]
            finished += int(ends.sum())
        blocks += _next_blocks(block, halves, goes_on)
    return classes, finished


def _next_blocks(block: _Block, halves: Array, goes_on: Array) -> Iterator[_Block]:
    """The halves that may be cut again: in two blocks while they are too large for the processor's cache."""
    groups = [goes_on]
    if len(halves) > _BLOCK_CELLS:
        is_early = np.cumsum(goes_on) <= goes_on.sum() // 2
        groups = [goes_on & is_early, goes_on & ~is_early]
    for group in filter(np.any, groups):
        chosen = np.flatnonzero(group[halves])
        parts = (np.cumsum(group) - 1)[halves[chosen]]
        yield _Block(block.cells.take(chosen), block.indexes[chosen], parts, int(group.sum()), block.depth + 1)


def _cut(cells: Cells, parts: Array, count: int, demand: Demand, distributions: list[Array]) -> tuple[Array, Array]:
    """Which parts are cut, and each cell's side. A part takes the safe cut that gains most."""
    columns = [
        _propose(domain, codes, cells.rows, parts, count, demand.k or 1, with_middle=not cells.counts_only_rows)
        for domain, codes in zip(cells.domains, cells.codes, strict=True)
    ]
    positions = np.stack([each.positions for each in columns])
    lasts = np.stack([last for each in columns for last in each.lasts])
    gains = np.stack([gain for each in columns for gain in each.gains])
    ways_per_column, every_part = len(gains) // len(columns), np.arange(count)
    is_cut, sides, trying = np.zeros(count, bool), np.zeros(len(parts), bool), np.arange(len(parts))
    while True:
        best = gains.argmax(axis=0)
        pending = ~is_cut & (gains[best, every_part] > _NO_CUT)
        trying = trying[pending[parts[trying]]]
        if not len(trying):
            return is_cut, sides
        part = parts[trying]
        sides[trying] = positions[(best // ways_per_column)[part], trying] > lasts[best, every_part][part]
        if cells.counts_only_rows:
            return pending, sides
        safe = cells.take(trying).safe(2 * part + sides[trying], 2 * count, demand, distributions)
        is_cut |= safe[::2] & safe[1::2]
        gains[best, every_part] = _NO_CUT


def _propose(domain: Domain, codes: Array, rows: Array, parts: Array, count: int, k: int, with_middle: bool) -> _Cuts:
    """The cut that gains most and leaves k rows on each side. The middle one is likelier to keep l and t."""
    pairs, positions = distinct(parts * len(domain) + codes, count * len(domain))
    part = pairs // len(domain)
    weights, starts = np.bincount(positions, rows), run_starts(part)
    lengths = np.diff(starts, append=len(part))
    here = np.arange(len(part))
    if domain.listed == len(domain):
        # Any set can be listed, so frequent values go first, where they can be cut off to stand alone.
        heaviest = int(weights.max())
        order = sorting_order(part * (heaviest + 1) + (heaviest - weights.astype(np.int64)), count * (heaviest + 1))
        moved = np.empty_like(order)
        moved[order] = here
        weights, positions = weights[order], moved[positions]
        share = np.arange(len(domain) + 1) / len(domain)
        share[1] = 0
        on_left = here + 1 - starts[part]
        left_cost, right_cost, cost = share[on_left], share[lengths[part] - on_left], share[lengths]
    else:
        place = domain.places[pairs - part * len(domain)]
        lowest, highest = place[starts], place[starts + lengths - 1]
        left_cost, right_cost = np.minimum(place - lowest[part], 1), np.minimum(highest[part] - np.roll(place, -1), 1)
        cost = np.minimum(highest - lowest, 1)
    so_far, sizes = np.cumsum(weights), np.add.reduceat(weights, starts)
    left = so_far - (so_far[starts] - weights[starts])[part]
    right = sizes[part] - left
    smaller = np.minimum(left, right)
    gain = np.where(smaller >= k, (sizes * cost)[part] - left * left_cost - right * right_cost, _NO_CUT)

    def highest_of(score: Array) -> Array:
        top = np.flatnonzero(score == np.maximum.reduceat(score, starts)[part])
        return top[run_starts(part[top])]

    best = highest_of(gain)
    if not with_middle:
        return _Cuts(positions, [best], [gain[best]])
    middle = highest_of(smaller)
    return _Cuts(positions, [best, middle], [gain[best], np.where(middle == best, _NO_CUT, gain[middle])])
