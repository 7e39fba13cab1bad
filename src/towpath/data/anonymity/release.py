"""From a table to its anonymised rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from towpath.data.anonymity import full_domain, labels, mondrian
from towpath.data.anonymity.arrays import Array
from towpath.data.anonymity.cells import Cells, condense
from towpath.data.anonymity.demand import Demand
from towpath.data.anonymity.domain import Domain, encode
from towpath.data.anonymity.hierarchies import Hierarchy
from towpath.data.anonymity.kinds import ranked
from towpath.data.anonymity.persons import PERSON
from towpath.data.casting import cells as column_of
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Step

_NEARLY_ORDERED = r"^\s*([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}|[+-]?[0-9][0-9., ]*$)"


@dataclass(frozen=True)
class Release:
    rows: pl.DataFrame
    suppressed: int
    information_loss: float


def by_mondrian(rows: pl.DataFrame, demand: Demand, step: Step) -> Release:
    cells, cell_of_row = _condense(rows, _encode(rows, demand), demand, step)
    classes, count = mondrian.partition(cells, demand)
    described = [
        labels.describe(domain, codes, classes, count) for domain, codes in zip(cells.domains, cells.codes, strict=True)
    ]
    loss = (sum(penalties for _, penalties in described) * np.bincount(classes, cells.rows)).sum()
    order = np.random.default_rng().permutation(rows.height)
    class_of_row = pl.Series(classes.astype(np.uint32)[cell_of_row[order]])
    generalised = [each.gather(class_of_row) for each, _ in described]
    return Release(_assemble(rows, order, generalised, demand), 0, float(loss) / rows.height / len(described))


def by_hierarchies(
    rows: pl.DataFrame, demand: Demand, hierarchies: Mapping[str, Hierarchy], suppression_limit: float, step: Step
) -> Release:
    columns = _encode(rows, demand)
    while (known := _reject_unknown(rows, columns, demand, hierarchies, step)) is not None:
        rows, columns = known, _encode(known, demand)
    cells, cell_of_row = _condense(rows, columns, demand, step)
    named = dict(zip(demand.quasi_identifiers, cells.domains, strict=True))
    levels = [full_domain.levels_of(domain, hierarchies.get(name)) for name, domain in named.items()]
    most_suppressed = int(round(suppression_limit * rows.height, 6))
    choice = full_domain.search(cells, levels, demand, most_suppressed)
    if choice is None:
        raise StepError(
            f"No levels of the hierarchies reach {demand} with at most {most_suppressed:,} of {rows.height:,} rows"
            " suppressed. End each hierarchy with one label for all values, such as *, or raise `suppression_limit`."
        )
    chosen = [column[level] for column, level in zip(levels, choice.levels, strict=True)]
    told = (f"'{name}' {n} of {len(each) - 1}" for name, n, each in zip(named, choice.levels, levels, strict=True))
    step.log(f"Levels of generalisation: {', '.join(told)}.")
    order = np.random.default_rng().permutation(np.flatnonzero(choice.kept[cell_of_row]))
    generalised = [level.labels.gather(codes[order]) for level, (_, codes) in zip(chosen, columns, strict=True)]
    return Release(_assemble(rows, order, generalised, demand), rows.height - len(order), choice.loss)


def _encode(rows: pl.DataFrame, demand: Demand) -> list[tuple[Domain, Array]]:
    if rows.height < (demand.k or 1):
        raise StepError(f"k = {demand.k} needs at least that many rows, and the step got {rows.height:,}.")
    if PERSON in rows.columns and (people := rows[PERSON].n_unique()) < (demand.k or 1):
        raise StepError(f"k = {demand.k} needs at least that many people, and the rows are about {people:,}.")
    return [encode(column_of(rows, name), as_text=name in demand.as_text) for name in demand.quasi_identifiers]


def _condense(
    rows: pl.DataFrame, columns: list[tuple[Domain, Array]], demand: Demand, step: Step
) -> tuple[Cells, Array]:
    guarded = demand.sensitive if demand.l is not None or demand.t is not None else []
    sensitive = {name: ranked(column_of(rows, name), as_text=name in demand.as_text) for name in guarded}
    for name, column in sensitive.items():
        if column.filled < (demand.l or 0):
            raise StepError(
                f"l = {demand.l} cannot be reached: the number of different values in the whole of '{name}' is"
                f" {column.filled:,}, and blanks do not count. Lower `l`."
            )
    domains = {name: domain for name, (domain, _) in zip(demand.quasi_identifiers, columns, strict=True)}
    kinds = {name: each.kind for name, each in domains.items()} | {name: each.kind for name, each in sensitive.items()}
    step.log("Columns are taken as: " + ", ".join(f"'{name}' {kind}" for name, kind in kinds.items()) + ".")
    for name, domain in domains.items():
        unordered = domain.kind == "categories" and name not in demand.as_text
        if unordered and domain.values.str.contains(_NEARLY_ORDERED).sum() * 2 > len(domain):
            step.log(
                f"'{name}' is taken as categories, though much of it looks like numbers or dates. For ranges, write"
                " dates as yyyy-MM-dd with `format_dates`, set `decimal` for decimal commas, and clean other text.",
                level="warning",
            )
    persons = rows[PERSON].rank("dense").to_numpy().astype(np.int64) - 1 if PERSON in rows.columns else None
    return condense(columns, list(sensitive.values()), persons)


def _reject_unknown(
    rows: pl.DataFrame,
    columns: list[tuple[Domain, Array]],
    demand: Demand,
    hierarchies: Mapping[str, Hierarchy],
    step: Step,
) -> pl.DataFrame | None:
    """The rows that remain after the first column that has values outside its hierarchy; None if none has."""
    for name, (domain, codes) in zip(demand.quasi_identifiers, columns, strict=True):
        if hierarchy := hierarchies.get(name):
            found = hierarchy.rows_of(domain.values, as_numbers=domain.kind == "numbers")
            unknown = found.is_null() & domain.values.is_not_null()
            if unknown.any():
                reason = (
                    f"the value is missing from the column's hierarchy, which lacks {unknown.sum():,} in all."
                    " Add a row there for each, with the value in its first cell"
                )
                return step.reject(rows, unknown.gather(codes), column=name, reason=reason)
    return None


def _assemble(rows: pl.DataFrame, order: Array, generalised: list[pl.Series], demand: Demand) -> pl.DataFrame:
    """Without ORIGIN, which would tell each row's place in the input."""
    replaced, positions = dict(zip(demand.quasi_identifiers, generalised, strict=True)), pl.Series(order)
    return pl.DataFrame(
        {
            column.name: replaced[column.name] if column.name in replaced else _reordered(column, positions)
            for column in rows
            if column.name != ORIGIN
        }
    )


def _reordered(column: pl.Series, positions: pl.Series) -> pl.Series:
    """Arrow and Parquet would write a dictionary too, which has the input's order and the suppressed values."""
    moved = column.gather(positions)
    return moved.cast(pl.String) if isinstance(column.dtype, pl.Categorical | pl.Enum) else moved
