"""Services that keep, compute or send on rows by SQL expressions."""

from typing import Annotated

import polars as pl

from towpath.data import columns as names
from towpath.data.evaluation import Fault, evaluate, reject
from towpath.data.evaluation.faults import within
from towpath.sdk import ORIGIN, Condition, Expression, Field, PortsFrom, Step, StepError, service

OTHER = "other"


@service(
    name="filter",
    rowwise=True,
    raw=True,
    column_use="named",
    limitations=[
        "A row is left out when the condition is null, as it is for a blank cell: `amount <> 0` drops blank amounts.",
        "Text that is compared with a number must be a number; any other text makes the row a bad row.",
    ],
    example={"where": "amount > 0 and country in ('BE', 'NL')"},
)
def filter_rows(
    rows: pl.DataFrame,
    *,
    where: Annotated[Condition, Field(description="The condition that a row must meet to be kept.")],
    step: Step,
) -> pl.DataFrame:
    """Keep the rows that meet a condition."""
    outcome = evaluate(where, rows, condition=True)
    return rows.filter(outcome.values & reject(step, rows, outcome.faults) if outcome.faults else outcome.values)


@service(
    rowwise=True,
    raw=True,
    column_use="named",
    limitations=[
        "An expression sees one row. For totals use `aggregate`, and for windows `sql`.",
        "Numbers have at most 20 digits before the point and 18 after it; products and quotients are rounded to that.",
    ],
    example={"columns": {"email": "lower(trim(email))", "gross": "round(amount * 1.21, 2)"}},
)
def derive(
    rows: pl.DataFrame,
    *,
    columns: Annotated[
        dict[str, Expression],
        Field(
            min_length=1,
            description="An expression for each column. Later ones see earlier ones; an existing column is replaced.",
        ),
    ],
    step: Step,
) -> pl.DataFrame:
    """Add or replace columns, each computed from its row."""
    result = rows
    faults: list[Fault] = []
    for name, expression in columns.items():
        if name == ORIGIN:
            raise StepError(f"The name '{name}' is reserved. Choose another.")
        outcome = evaluate(expression, result)
        result = result.with_columns(outcome.values.alias(names.match(name, result.columns) or name))
        faults += outcome.faults
    # Rejected rows are stored as they arrived, so that they can be replayed.
    return result.filter(reject(step, rows, faults)) if faults else result


@service(
    rowwise=True,
    raw=True,
    outputs=PortsFrom("routes", [OTHER]),
    column_use="named",
    limitations=[
        "Each row goes to one port only: that of the first condition that is true, or else `other`.",
        "Rows at a port that no step takes fail the run, unless the port is in `discard`.",
    ],
    example={"routes": {"high": "amount > 100", "low": "amount > 0"}, "discard": ["other"]},
)
def route(
    rows: pl.DataFrame,
    *,
    routes: Annotated[
        dict[str, Condition], Field(min_length=1, description="A condition for each port, tried in this order.")
    ],
    discard: Annotated[list[str], Field(description="The ports whose rows may be dropped.")] = [],  # noqa: B006
    step: Step,
) -> dict[str, pl.DataFrame]:
    """Send each row to the port of the first condition that it meets."""
    if OTHER in routes:
        raise StepError(f"The port '{OTHER}' takes the rows that meet no condition. Give the route another name.")
    left = pl.repeat(True, rows.height, eager=True)
    taken: dict[str, pl.Series] = {}
    faults: list[Fault] = []
    for port, condition in routes.items():
        outcome = evaluate(condition, rows, condition=True)
        faults += within(outcome.faults, left)
        taken[port] = left & outcome.values.fill_null(False)
        left &= ~taken[port]
    good = reject(step, rows, faults)
    return {port: rows.filter(chosen & good) for port, chosen in (taken | {OTHER: left}).items()}
