"""A table reduced to its distinct rows, which is all that the algorithms need, and which groups of them are safe."""

from dataclasses import dataclass, replace

import numpy as np

from towpath.data.anonymity.arrays import Array, combinations, distinct, run_starts
from towpath.data.anonymity.demand import ROUNDING, Demand
from towpath.data.anonymity.domain import Domain
from towpath.data.anonymity.kinds import Ranked


@dataclass(frozen=True)
class Cells:
    """Each cell stands for the rows that agree in all quasi-identifiers and sensitive columns, and in the person."""

    domains: list[Domain]
    codes: list[Array]
    sensitive: list[Ranked]
    ranks: list[Array]
    rows: Array
    persons: Array | None
    """None if each row is another person."""

    @property
    def counts_only_rows(self) -> bool:
        """Then any group of k rows is safe."""
        return not self.sensitive and self.persons is None

    def take(self, chosen: Array) -> "Cells":
        codes, ranks = [each[chosen] for each in self.codes], [each[chosen] for each in self.ranks]
        persons = None if self.persons is None else self.persons[chosen]
        return replace(self, codes=codes, ranks=ranks, rows=self.rows[chosen], persons=persons)

    def distributions(self) -> list[Array]:
        """For each sensitive column, the share of the rows that has each rank."""
        return [
            np.bincount(ranks, self.rows, column.filled + 1) / self.rows.sum()
            for column, ranks in zip(self.sensitive, self.ranks, strict=True)
        ]

    def safe(self, groups: Array, count: int, demand: Demand, distributions: list[Array]) -> Array:
        """Whether each group could be a class, in a table with these distributions."""
        sizes = np.bincount(groups, self.rows, count)
        safe: Array = sizes >= (demand.k or 1)
        if self.persons is not None:
            bound = int(self.persons.max(initial=0)) + 1
            pairs, _ = distinct(groups * bound + self.persons, count * bound)
            safe &= np.bincount(pairs // bound, minlength=count) >= (demand.k or 1)
        for column, ranks, overall in zip(self.sensitive, self.ranks, distributions, strict=True):
            pairs, index = distinct(groups * len(overall) + ranks, count * len(overall))
            group, rank = np.divmod(pairs, len(overall))
            if demand.l is not None:
                safe &= np.bincount(group, rank < column.filled, count) >= demand.l
            if demand.t is not None:
                rows = np.bincount(index, self.rows)
                distance = _equal_distance if column.kind == "categories" else _ordered_distance
                # Staying clear of t itself lets a checker that rounds otherwise agree.
                limit = max(demand.t - ROUNDING, ROUNDING / 10)
                safe &= np.bincount(group, distance(group, rank, rows, sizes[group], overall), count) <= limit
        return safe


def condense(
    columns: list[tuple[Domain, Array]], sensitive: list[Ranked], persons: Array | None
) -> tuple[Cells, Array]:
    """The cells, and each row's cell."""
    ranks = [column.ranks.to_numpy() for column in sensitive]
    bounded = [(codes, len(domain)) for domain, codes in columns]
    bounded += [(each, column.filled + 1) for each, column in zip(ranks, sensitive, strict=True)]
    bounded += [] if persons is None else [(persons, len(persons))]
    cell_of_row, count = combinations(bounded)
    example = np.empty(count, np.intp)
    example[cell_of_row] = np.arange(len(cell_of_row))
    cells = Cells(
        [domain for domain, _ in columns],
        [codes[example] for _, codes in columns],
        sensitive,
        [each[example] for each in ranks],
        np.bincount(cell_of_row).astype(float),
        None if persons is None else persons[example],
    )
    return cells, cell_of_row


def _equal_distance(group: Array, rank: Array, rows: Array, size: Array, overall: Array) -> Array:
    """What each value of a group adds to the group's distance, where any two values are equally far apart."""
    excess: Array = np.maximum(rows / size - overall[rank], 0)
    return excess


def _ordered_distance(group: Array, rank: Array, rows: Array, size: Array, overall: Array) -> Array:
    """The same for values in order: the area between the two cumulative shares, up to the group's next value."""
    present = overall > 0
    curve, start = np.cumsum(overall[present]), (np.cumsum(present) - 1)[rank]
    below = np.concatenate([[0], np.cumsum(curve)])
    firsts, so_far = run_starts(group), np.cumsum(rows)
    level = (so_far - np.repeat((so_far - rows)[firsts], np.diff(firsts, append=len(group)))) / size
    stop = np.roll(start, -1)
    stop[firsts - 1] = len(curve)
    crossing = np.clip(np.searchsorted(curve, level), start, stop)
    area: Array = level * (2 * crossing - start - stop) + below[start] + below[stop] - 2 * below[crossing]
    area[firsts] += below[start[firsts]]
    return area / max(len(curve) - 1, 1)
