"""Full-domain generalisation: one level of its hierarchy for each whole column, and unsafe classes left out."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from towpath.data.anonymity.arrays import Array, combinations, extremes
from towpath.data.anonymity.cells import Cells
from towpath.data.anonymity.demand import Demand
from towpath.data.anonymity.domain import Domain
from towpath.data.anonymity.hierarchies import Hierarchy
from towpath.errors import StepError

_MOST_CHOICES = 200_000


@dataclass(frozen=True)
class Level:
    """One level of a column's hierarchy. Each array has an entry for each code of the column's domain."""

    labels: pl.Series
    groups: Array
    count: int
    penalties: Array


@dataclass(frozen=True)
class Choice:
    levels: list[int]
    kept: Array
    """Whether each cell is released."""
    loss: float


def levels_of(domain: Domain, hierarchy: Hierarchy | None) -> list[Level]:
    """Without a hierarchy, a column is either released as it is or hidden."""
    if hierarchy is None:
        wider = [pl.repeat("*", len(domain), eager=True)]
    else:
        rows = hierarchy.rows_of(domain.values, as_numbers=domain.kind == "numbers")
        wider = [level.gather(rows) for level in hierarchy.levels.get_columns()[1:]]
        # Blanks without a row of their own stay blank, until one label stands for everything.
        if wider[-1].drop_nulls().n_unique() == 1:
            wider[-1] = wider[-1].fill_null(strategy="backward")
    return [_level(domain, labels) for labels in (domain.values, *wider)]


def _level(domain: Domain, labels: pl.Series) -> Level:
    groups = labels.rank("dense").fill_null(0).to_numpy()
    count, codes = int(groups.max()) + 1, np.arange(len(domain))
    ranged = slice(len(domain) if domain.kind == "categories" else domain.listed, None)
    listed = np.bincount(groups[: ranged.start], minlength=count)
    penalties = domain.penalty(listed, *extremes(groups[ranged], count, codes[ranged]))
    return Level(labels, groups.astype(np.min_scalar_type(count)), count, penalties[groups])


def search(cells: Cells, columns: list[list[Level]], demand: Demand, most_suppressed: int) -> Choice | None:
    """The safe choice of levels that loses least, if there is any.

    Few choices are tried. One that is unsafe rules out all narrower ones, and one that is safe rules out all that
    lose more even before any row is suppressed.
    """
    shape = [len(levels) for levels in columns]
    if math.prod(shape) > _MOST_CHOICES:
        raise StepError(
            f"The hierarchies allow {math.prod(shape):,} combinations of levels, and at most {_MOST_CHOICES:,} can be"
            " searched. Use fewer levels or quasi-identifiers, or `method: mondrian`."
        )
    lattice = _Lattice(cells, columns, demand, most_suppressed)
    choices = np.indices(shape, np.int16).reshape(len(shape), -1)
    least_loss = lattice.least_loss(choices)
    order = np.lexsort((choices.sum(axis=0), least_loss))
    choices, least_loss = choices[:, order], least_loss[order]
    best, index = None, len(order) - 1
    while len(least_loss):
        tried = choices[:, index]
        choice = lattice.attempt(tried.tolist())
        remaining = (choices > tried[:, None] if choice is None else choices != tried[:, None]).any(axis=0)
        if choice and (best is None or (choice.loss, sum(choice.levels)) < (best.loss, sum(best.levels))):
            best = choice
            remaining &= least_loss <= best.loss + 1e-12
        choices, least_loss = choices[:, remaining], least_loss[remaining]
        # After a success the answer may lie much lower. After a failure, the widest choice rules out the most.
        index = len(least_loss) - 1 if choice is None else len(least_loss) // 2
    return best


class _Lattice:
    def __init__(self, cells: Cells, columns: list[list[Level]], demand: Demand, most_suppressed: int) -> None:
        self._cells, self._columns, self._demand = cells, columns, demand
        self._total = float(cells.rows.sum())
        self._fewest_kept = max(self._total - most_suppressed, 1)
        self._distributions = cells.distributions()
        self._groups = [
            [(level.groups[codes], level.count) for level in levels]
            for levels, codes in zip(columns, cells.codes, strict=True)
        ]
        self._losses = [
            np.array([(level.penalties[codes] * cells.rows).sum() for level in levels]) / self._total / len(columns)
            for levels, codes in zip(columns, cells.codes, strict=True)
        ]

    def least_loss(self, choices: Array) -> Array:
        return np.asarray(sum(losses[levels] for losses, levels in zip(self._losses, choices, strict=True)))

    def attempt(self, levels: list[int]) -> Choice | None:
        cells = self._cells
        classes, count = combinations(groups[level] for groups, level in zip(self._groups, levels, strict=True))
        sizes = np.bincount(classes, cells.rows, count)
        if sizes[sizes >= (self._demand.k or 1)].sum() < self._fewest_kept:
            return None
        kept = cells.safe(classes, count, self._demand, self._distributions)
        before = self._total
        while (rows := sizes[kept].sum()) >= self._fewest_kept:
            if self._demand.t is None or rows == before:
                return Choice(levels, kept[classes], self._loss(levels, cells.take(np.flatnonzero(~kept[classes]))))
            # t is measured against the rows that are released, and leaving some out has just changed those.
            chosen, before = np.flatnonzero(kept[classes]), rows
            released = cells.take(chosen)
            kept = released.safe(classes[chosen], count, self._demand, released.distributions())
        return None

    def _loss(self, levels: list[int], suppressed: Cells) -> float:
        counted = sum(
            column[level].penalties[codes]
            for column, level, codes in zip(self._columns, levels, suppressed.codes, strict=True)
        )
        rest = (suppressed.rows * (1 - counted / len(levels))).sum() / self._total
        return float(self.least_loss(np.array(levels)) + rest)
