"""Grouping whole numbers with NumPy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def distinct(keys: Array, bound: int) -> tuple[Array, Array]:
    """The distinct keys in order, and each key's index among them. All keys are from 0 to below `bound`."""
    if bound <= 4 * len(keys):
        present = np.zeros(bound, bool)
        present[keys] = True
        found = np.flatnonzero(present)
        index = np.empty(bound, np.intp)
        index[found] = np.arange(len(found))
        return found, index[keys]
    order = sorting_order(keys, bound)
    in_order = keys[order]
    starts = run_starts(in_order)
    index = np.empty(len(keys), np.intp)
    index[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
    return in_order[starts], index


def sorting_order(keys: Array, bound: int) -> Array:
    """A stable argsort. Sorting keys that carry their position is several times quicker, where both fit a number."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed: Array = keys << bits | np.arange(len(keys))
    packed.sort()
    return packed & (1 << bits) - 1


def run_starts(keys: Array) -> Array:
    """Where each run of equal keys starts."""
    differs = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=differs[1:])
    return np.flatnonzero(differs)


def combinations(columns: Iterable[tuple[Array, int]]) -> tuple[Array, int]:
    """Number the distinct combinations of some columns, each given with its bound: each row's number, and how many."""
    remaining = iter(columns)
    first, bound = next(remaining)
    keys = first.astype(np.int64)
    for codes, size in remaining:
        if (bound * size).bit_length() > 62:
            found, keys = distinct(keys, bound)
            bound = len(found)
        keys *= size
        keys += codes
        bound *= size
    found, index = distinct(keys, bound)
    return index, len(found)


def extremes(groups: Array, count: int, codes: Array) -> tuple[Array, Array]:
    """The lowest and highest code of each group. Both are -1 for a group without any."""
    codes = codes.astype(np.int64)
    low, high = np.full(count, np.iinfo(np.int64).max), np.full(count, -1)
    np.minimum.at(low, groups, codes)
    np.maximum.at(high, groups, codes)
    return np.minimum(low, high), high
