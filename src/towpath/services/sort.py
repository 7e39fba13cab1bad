"""The service that puts rows in order."""

from typing import Annotated

import polars as pl

from towpath.data import columns, numbers
from towpath.data.evaluation import coercion
from towpath.data.evaluation.ordering import Census
from towpath.data.evaluation.program import Value
from towpath.data.evaluation.strings import is_blank
from towpath.sdk import Column, Field, StepError, service


@service(
    raw=True,
    column_use="named",
    limitations=[
        "It needs the whole table, and holds it in memory.",
        "Text is ordered by Unicode code point, so `Z` comes before `a`. Dates sort well only as ISO dates.",
        "A text column of numbers is ordered as numbers. One that mixes numbers and other text needs `as_text`.",
    ],
    example={"by": ["country", "amount"], "descending": ["amount"]},
)
def sort(
    rows: pl.LazyFrame,
    *,
    by: Annotated[list[Column], Field(min_length=1, description="The columns to order by, the first one first.")],
    descending: Annotated[
        bool | list[Column], Field(description="`true` to put the largest first, or the columns for which to do so.")
    ] = False,
    as_text: Annotated[
        list[Column], Field(description="Columns to order letter by letter, even where they hold numbers.")
    ] = [],  # noqa: B006
) -> pl.LazyFrame:
    """Order rows by some columns. Blanks come last, and equal rows keep their order."""
    schema = rows.collect_schema()
    keys = columns.find_all(by, schema.names())

    def among_keys(setting: str, names: list[str]) -> list[str]:
        found = columns.find_all(names, schema.names())
        if stray := next((name for name in found if name not in keys), None):
            raise StepError(f"'{stray}' is in `{setting}` but not in `by`. Add it there.")
        return found

    downward = among_keys("descending", descending) if isinstance(descending, list) else keys * descending
    lettered = among_keys("as_text", as_text)
    return rows.sort(
        [
            _key(rows, Value(pl.nth(schema.names().index(key)), schema[key], column=key), key in lettered)
            for key in keys
        ],
        descending=[key in downward for key in keys],
        nulls_last=True,
        maintain_order=True,
    )


def _key(rows: pl.LazyFrame, column: Value, as_text: bool) -> pl.Expr:
    if column.dtype.is_nested():
        raise StepError(f"The column '{column.column}' holds lists or objects, which have no order. Derive a field.")
    if not as_text and not coercion.is_text(column):
        return column.expr.fill_nan(None) if column.dtype.is_float() else column.expr
    text = coercion.text(column).expr
    if not as_text:
        census = Census()
        for batch in rows.select(text).collect_batches():
            census.add(batch.to_series(), numbers.read(batch.to_series()))
        if census.is_numeric(column.column, "list it in `as_text`"):
            return numbers.parse(text)
    return pl.when(~is_blank(text, coercion.TEXT)).then(text)
