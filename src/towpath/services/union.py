"""Putting tables one below the other."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated

import polars as pl

from towpath.data.columns import match, visible
from towpath.data.common_types import as_type, common_type
from towpath.sdk import ORIGIN, Field, Rows, Step, StepError, service


@service(
    raw=True,
    limitations=[
        "Repeated rows are kept. Follow it with `deduplicate` to remove them.",
        "A column whose type differs between the inputs becomes text or JSON values, unless all are integers.",
    ],
    example={"allow_missing_columns": True},
)
def union(
    *tables: Rows,
    allow_missing_columns: Annotated[
        bool, Field(description="Accept inputs with different columns, and leave blank what an input lacks.")
    ] = False,
    step: Step,
) -> Rows:
    """Put the rows of several inputs one below the other, matching columns by name."""
    firsts = [next(table) for table in tables]
    sources = _sources(firsts)
    if not allow_missing_columns:
        _require_all(sources, firsts, step.inputs)
    if any(ORIGIN in first.columns for first in firsts):
        sources[ORIGIN] = {index: ORIGIN for index, first in enumerate(firsts) if ORIGIN in first.columns}
    schema = {
        name: common_type(firsts[index].schema[column] for index, column in columns.items())
        for name, columns in sources.items()
    }
    for index, table in enumerate(tables):
        for batch in chain([firsts[index]], table):
            lacking = pl.repeat(None, batch.height, eager=True)
            yield pl.DataFrame(
                {
                    name: as_type(batch[sources[name][index]] if index in sources[name] else lacking, dtype)
                    for name, dtype in schema.items()
                }
            )


def _sources(firsts: list[pl.DataFrame]) -> dict[str, dict[int, str]]:
    """For each column of the result, what it is called in each input that has it."""
    sources: dict[str, dict[int, str]] = {}
    for index, first in enumerate(firsts):
        # An exact match goes first, for inputs that have both `id` and `ID`.
        free = [name for name in sources if name not in first.columns]
        for column in visible(first.columns):
            name = column if column in sources else match(column, free) or column
            sources.setdefault(name, {})[index] = column
            if name in free:
                free.remove(name)
    return sources


def _require_all(sources: dict[str, dict[int, str]], firsts: list[pl.DataFrame], inputs: Sequence[str]) -> None:
    for index, first in enumerate(firsts):
        lacking = [name for name, columns in sources.items() if index not in columns]
        # An empty JSON file has no columns to differ in.
        if not lacking or not visible(first.columns):
            continue
        # With nothing in common, one input may have no header, and then its "names" are someone's data.
        related = any(len(columns) > 1 for columns in sources.values())
        named = f"the column{'s' * (len(lacking) > 1)} {', '.join(map(repr, lacking[:10]))}"
        raise StepError(
            f"The input '{inputs[index]}' lacks {named if related else 'every column'} of the other inputs."
            " Make them alike with `rename` or `select`, or set `allow_missing_columns: true` to leave blanks."
        )
