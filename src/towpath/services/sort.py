"""The service that puts rows in order."""

from typing import Annotated

import polars as pl

from towpath.data import columns
from towpath.data.blanks import is_blank
from towpath.data.casting import cells, text_of
from towpath.data.evaluation import coercion
from towpath.data.evaluation.ordering import Census
from towpath.data.evaluation.program import Value
from towpath.data.formats.batches import BATCH_ROWS, rows_per_batch
from towpath.data.sorting import positions_in_order
from towpath.sdk import Column, Field, Rows, StepError, service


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
    rows: pl.DataFrame,
    *,
    by: Annotated[list[Column], Field(min_length=1, description="The columns to order by, the first one first.")],
    descending: Annotated[
        bool | list[Column], Field(description="`true` to put the largest first, or the columns for which to do so.")
    ] = False,
    as_text: Annotated[
        list[Column], Field(description="Columns to order letter by letter, even where they hold numbers.")
    ] = [],  # noqa: B006
) -> Rows:
    """Order rows by some columns. Blanks come last, and equal rows keep their order."""
    keys = columns.find_all(by, rows.columns)

    def among_keys(setting: str, names: list[str]) -> list[str]:
        found = columns.find_all(names, rows.columns)
        if stray := next((name for name in found if name not in keys), None):
            raise StepError(f"'{stray}' is in `{setting}` but not in `by`. Add it there.")
        return found

    downward = among_keys("descending", descending) if isinstance(descending, list) else keys * descending
    lettered = among_keys("as_text", as_text)
    rows = rows.rechunk()
    values = [_key(cells(rows, key), key, key in lettered) for key in keys]
    order = positions_in_order(values, [key in downward for key in keys]).to_frame()
    size = rows_per_batch(rows.width, rows.estimated_size() / max(rows.height, 1))
    return (rows[some.to_series()] for some in order.iter_slices(size)) if rows.height else iter([rows])


def _key(values: pl.Series, column: str, as_text: bool) -> pl.Series:
    if values.dtype.is_nested():
        raise StepError(f"The column '{column}' holds lists or objects, which have no order. Derive a field.")
    if not as_text and not coercion.is_text(Value(pl.first(), values.dtype)):
        return values.fill_nan(None) if values.dtype.is_float() else values
    text = text_of(values)
    if not as_text:
        census = Census()
        read = [census.read(text.slice(start, BATCH_ROWS)) for start in range(0, len(text) + 1, BATCH_ROWS)]
        if census.is_numeric(column, "list it in `as_text`"):
            return pl.concat(read)
    blank = is_blank(text)
    return text.set(blank, None) if blank.sum() > text.null_count() else text
