"""Counting rows."""

import polars as pl

from towpath.sdk import service


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "The number is `${steps.ID.rows_out}`, which every step has. To get counts as rows, use `aggregate`.",
    ],
)
def count(rows: pl.DataFrame) -> pl.DataFrame:
    """Count the rows that pass, and change nothing."""
    return rows
