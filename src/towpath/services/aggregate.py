"""The service that sums up groups of rows."""

from itertools import chain
from typing import Annotated

import polars as pl

from towpath.data import columns as names
from towpath.data.evaluation import Fault, evaluate, reject
from towpath.data.evaluation.grouping import Reductions, plain, too_large
from towpath.data.one_pass import one_pass
from towpath.data.values import JSON
from towpath.sdk import ORIGIN, Aggregation, Column, Expression, Field, Rows, Step, StepError, service

_POSITION = "position"


@service(
    raw=True,
    column_use="keeps_named",
    limitations=[
        "Groups come in the order of their first row. Keys are compared as they are: `1.0` and `1` are two groups.",
        "Memory grows with the number of groups; for median() and count(distinct …), with the number of rows.",
        "Every function but count(*) skips nulls, first() and last() too. The sum of no values is null.",
        "A row that one expression cannot use is a bad row for all of them.",
    ],
    example={"by": ["country"], "columns": {"total": "sum(amount)", "n": "count(*)"}},
)
def aggregate(
    rows: Rows,
    *,
    by: Annotated[
        list[Column], Field(description="The columns to group by. Without any, all rows are one group.")
    ] = [],  # noqa: B006
    columns: Annotated[
        dict[str, Aggregation],
        Field(min_length=1, description="An expression for each column of the result, such as `sum(amount)`."),
    ],
    step: Step,
) -> pl.DataFrame:
    """Make one row for each group, with counts, sums, averages and the like."""
    first = next(rows)
    keys = names.find_all(by, first.columns)
    if taken := next((name for name in columns if name == ORIGIN or names.match(name, keys)), None):
        raise StepError(f"The result would have two columns named '{taken}'. Rename the one in `columns`.")
    reductions = Reductions(first.schema, keys)
    results = {name: reductions.extract(expression) for name, expression in columns.items()}

    with one_pass(_inputs(chain([first], rows), keys, reductions, step)) as inputs:
        groups = _reduce(inputs, len(keys), reductions)
    key_columns = [groups[f"key {number}"].alias(key) for number, key in enumerate(keys)]
    key_columns = [each.ext.to(JSON) if first.schema[each.name] == JSON else each for each in key_columns]
    reduced = pl.DataFrame([*key_columns, *(reduction.result(groups) for reduction in reductions)])
    return pl.DataFrame([*key_columns, *(_finish(name, each, reduced) for name, each in results.items())])


def _inputs(batches: Rows, keys: list[str], reductions: Reductions, step: Step) -> Rows:
    """The keys and arguments of the good rows."""
    position = 0
    for batch in batches:
        series = [plain(batch.get_column(key)).alias(f"key {number}") for number, key in enumerate(keys)]
        faults: list[Fault] = []
        for reduction in reductions:
            values, own = reduction.input(batch)
            series.append(values)
            faults += own
        inputs = pl.DataFrame([*series, pl.int_range(position, position + batch.height, eager=True).alias(_POSITION)])
        if faults:
            inputs = inputs.filter(reject(step, batch, faults))
        yield inputs.hstack([key for each in reductions for key in each.order_keys(inputs)])
        position += batch.height


def _reduce(inputs: pl.LazyFrame, key_count: int, reductions: Reductions) -> pl.DataFrame:
    reduced = [expr for reduction in reductions for expr in reduction.reduce()]
    if key_count:
        keys = [f"key {number}" for number in range(key_count)]
        groups = inputs.group_by(keys).agg(pl.col(_POSITION).min(), *reduced).sort(_POSITION)
    else:
        groups = inputs.select(reduced)
    try:
        return groups.collect(engine="streaming")
    except pl.exceptions.ComputeError as error:
        if "overflow" in str(error):
            raise too_large() from None
        raise


def _finish(name: str, expression: Expression, groups: pl.DataFrame) -> pl.Series:
    outcome = evaluate(expression, groups)
    if outcome.faults:
        raise StepError(f"'{name}' cannot be worked out for some group: {outcome.faults[0].reason}.")
    return outcome.values.alias(name)
