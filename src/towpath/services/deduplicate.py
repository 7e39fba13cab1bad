"""Removing repeated rows."""

from typing import Annotated, Literal

import polars as pl

from towpath.data.columns import find_all, visible
from towpath.data.values import JSON, as_text
from towpath.sdk import Column, Field, Rows, service


@service(
    raw=True,
    limitations=[
        "Values are compared exactly: Ann and ann differ, and so do 7 and 07. Use `clean` or `cast` first.",
        "Blank keys equal each other, so only one of the rows without a key is kept.",
        "Nested JSON is compared as it is written, with its spaces and the order of its keys.",
        "The distinct keys must fit in memory. It remembers nothing from one run to the next.",
    ],
    example={"keys": ["email"], "keep": "last"},
)
def deduplicate(
    rows: pl.LazyFrame,
    *,
    keys: Annotated[
        Annotated[list[Column], Field(min_length=1)] | None,
        Field(description="The columns that make two rows the same. Left out: all of them."),
    ] = None,
    keep: Annotated[Literal["first", "last"], Field(description="Which of the same rows stays.")] = "first",
) -> Rows:
    """Keep one of each set of rows that have the same keys, in their order."""
    schema = rows.collect_schema()
    names = schema.names()
    compared = [
        part
        for column in (find_all(keys, names) if keys else visible(names))
        for part in _comparable(pl.nth(names.index(column)), schema[column])
    ]
    position = pl.col("position")
    kept = (
        rows.select(part.alias(str(index)) for index, part in enumerate(compared))
        .with_row_index("position")
        .group_by(pl.exclude("position"))
        .agg(position.min() if keep == "first" else position.max())
        .select(position.sort())
        .collect(engine="streaming")
        .to_series()
    )
    yield pl.DataFrame(schema=schema)
    start = 0
    for batch in rows.collect_batches():
        first, end = kept.search_sorted(start), kept.search_sorted(start + batch.height)
        yield batch[kept[first:end] - start]
        start += batch.height


def _comparable(values: pl.Expr, dtype: pl.DataType) -> list[pl.Expr]:
    if dtype != JSON:
        return [values]
    # A string can be escaped in several ways, and is not the number that it spells.
    return [as_text(values, dtype), values.ext.storage().str.starts_with('"').fill_null(False)]
