"""Measuring the protection of a table from its cells alone, as its recipient could."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from towpath.data.anonymity.demand import ROUNDING, Demand
from towpath.data.anonymity.kinds import Ranked, ranked
from towpath.data.anonymity.persons import PERSON
from towpath.data.casting import cells, text_of
from towpath.data.values import JSON

_MOST_BUCKETS = 20
_CLASS, _RANK, _ROWS = pl.col("class"), pl.col("rank"), pl.col("rows")


@dataclass(frozen=True)
class Protection:
    sizes: pl.Series
    """The number of people in each class."""
    l: int | None  # noqa: E741
    t: float | None

    @property
    def k(self) -> int:
        return int(self.sizes.sort()[0]) if self.sizes.len() else 0

    def shortfalls(self, demand: Demand) -> list[str]:
        found = []
        if demand.k is not None and self.k < demand.k:
            exposed = int(self.sizes.filter(self.sizes < demand.k).sum())
            found.append(f"k is {self.k:,}, below {demand.k:,} (rows in smaller classes: {exposed:,})")
        if demand.l is not None and (self.l or 0) < demand.l:
            found.append(f"l is {self.l or 0:,}, below {demand.l:,}")
        if demand.t is not None and self.t is not None and self.t > demand.t + ROUNDING:
            found.append(f"t is {self.t:g}, above {demand.t:g}")
        return found

    def attributes(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "l": self.l,
            "t": self.t,
            "classes": self.sizes.len(),
            "unique_rows": int((self.sizes == 1).sum()),
            "class_sizes": self._buckets(),
        }

    def _buckets(self) -> list[dict[str, int]]:
        """They widen by a constant factor, since most classes are close to k and a few are huge."""
        sizes, buckets = self.sizes.sort(), list[dict[str, int]]()
        start, end = (sizes[0], sizes[-1] + 1) if sizes.len() else (0, 0)
        while start < end:
            stop = max(start + 1, round(start * (end / start) ** (1 / (_MOST_BUCKETS - len(buckets)))))
            inside = sizes[sizes.search_sorted(start, "left") : sizes.search_sorted(stop, "left")]
            buckets.append({"from": start, "to": stop - 1, "classes": inside.len(), "rows": int(inside.sum())})
            start = stop
        return buckets


def recount(rows: pl.DataFrame, demand: Demand) -> Protection:
    keys = pl.DataFrame({f"key {n}": _comparable(cells(rows, name)) for n, name in enumerate(demand.quasi_identifiers)})
    people = keys.with_columns(rows[PERSON]).unique() if PERSON in rows.columns else keys
    if not demand.sensitive or rows.is_empty():
        return Protection(_sizes(people, keys.columns), None, None)
    classes = keys.with_row_index("class").select(_CLASS.first().over(keys.columns))
    diversities, distances = [], []
    for name in demand.sensitive:
        column = ranked(cells(rows, name), as_text=name in demand.as_text)
        counts = classes.with_columns(rank=column.ranks).group_by(_CLASS, _RANK).agg(rows=pl.len().cast(pl.Int64))
        diversities.append(counts.group_by(_CLASS).agg((_RANK.lt(column.filled)).sum()).select(_RANK.min()).item())
        distances.append(_largest_distance(counts, column))
    sizes = _sizes(classes, ["class"]) if people is keys else _sizes(people, keys.columns)
    return Protection(sizes, min(diversities), round(max(0.0, *distances), 10))


def _sizes(people: pl.DataFrame, by: list[str]) -> pl.Series:
    return people.group_by(by).len()["len"].cast(pl.Int64)


def _comparable(column: pl.Series) -> pl.Series:
    """Whatever a recipient could tell apart stays apart: 7 and 07, and in JSON 7 and "7"."""
    return column.ext.storage() if column.dtype == JSON else text_of(column)


def _largest_distance(counts: pl.DataFrame, column: Ranked) -> float:
    """The earth mover's distance between a class and the whole table."""
    overall = counts.group_by(_RANK).agg(_ROWS.sum()).sort(_RANK).select(_ROWS / _ROWS.sum()).to_series()
    if overall.len() == 1:
        return 0.0
    if column.kind == "categories":
        excess = _ROWS / _ROWS.sum().over(_CLASS) - pl.lit(overall).gather(_RANK)
        parts = counts.select(_CLASS, part=excess.clip(lower_bound=0))
    else:
        parts = _areas_between_curves(counts.sort(_CLASS, _RANK), overall.cum_sum())
    return float(parts.group_by(_CLASS).agg(pl.col("part").sum()).select(pl.col("part").max()).item())


def _areas_between_curves(counts: pl.DataFrame, curve: pl.Series) -> pl.DataFrame:
    """A class's cumulative share is level from each of its values to its next, and the table's crosses that once."""
    steps = counts.select(
        _CLASS,
        level=_ROWS.cum_sum().over(_CLASS) / _ROWS.sum().over(_CLASS),
        start=_RANK.cast(pl.Int64),
        stop=pl.when(_CLASS.shift(-1) == _CLASS).then(_RANK.shift(-1)).otherwise(curve.len()).cast(pl.Int64),
        opens=_CLASS.ne_missing(_CLASS.shift(1)),
    )
    level, start, stop, crossing = map(pl.col, ("level", "start", "stop", "crossing"))
    below = pl.lit(pl.concat([pl.Series([0.0]), curve.cum_sum()])).gather
    area = level * (2 * crossing - start - stop) + below(start) + below(stop) - 2 * below(crossing)
    return steps.with_columns(
        crossing=pl.lit(curve.search_sorted(steps["level"])).cast(pl.Int64).clip(start, stop)
    ).select(_CLASS, part=(area + pl.when("opens").then(below(start)).otherwise(0)) / (curve.len() - 1))
