"""The service that checks rows against rules."""

from typing import Annotated

import polars as pl

from towpath.data import columns
from towpath.data.evaluation import Fault, evaluate, reject
from towpath.data.evaluation.faults import faults_where
from towpath.data.evaluation.strings import is_blank
from towpath.sdk import Column, Condition, Field, Step, StepError, service


@service(
    rowwise=True,
    raw=True,
    column_use="named",
    limitations=[
        "A rule must be true. A blank makes most rules null, which fails: write `age is null or age >= 0` to allow it.",
        "A row is reported once, for the first check that it fails; `required` comes before `rules`.",
        "It sees one row at a time, so it cannot check that values are unique; see `deduplicate`.",
    ],
    example={"required": ["id", "email"], "rules": {"positive": "amount >= 0", "email": "email like '%_@_%'"}},
)
def validate(
    rows: pl.DataFrame,
    *,
    rules: Annotated[
        dict[str, Condition], Field(description="Conditions that each row must meet, by the name to report.")
    ] = {},  # noqa: B006
    required: Annotated[list[Column], Field(description="Columns that must not be blank or only spaces.")] = [],  # noqa: B006
    step: Step,
) -> pl.DataFrame:
    """Check each row. One that breaks a rule fails the run, or is set aside with `on_error: reject`."""
    if not rules and not required:
        raise StepError("There is nothing to check. Set `rules`, `required` or both.")
    faults: list[Fault] = []
    for name in columns.find_all(required, rows.columns):
        values = rows.get_column(name)
        blank = values.to_frame().select(is_blank(pl.first(), values.dtype)).to_series()
        faults += faults_where(blank, "it is blank, but required", name)
    for name, rule in rules.items():
        outcome = evaluate(rule, rows, condition=True)
        faults += outcome.faults
        faults += faults_where(~outcome.values, f"it breaks the rule '{name}'", outcome.column)
        unknown = f"the rule '{name}' is not met, as a value is blank; add `… is null or` to it to allow that"
        faults += faults_where(outcome.values.is_null(), unknown, outcome.column)
    return rows.filter(reject(step, rows, faults)) if faults else rows
