"""Charts of a run's rows."""

from typing import Annotated, Literal

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import cells, text_of
from towpath.data.columns import find, find_all, visible
from towpath.sdk import Column, Field, Rows, Step, StepError, service

MAX_ROWS = 5000
MAX_BYTES = 2**20


@service(
    raw=True,
    limitations=[
        f"It holds up to {MAX_ROWS:,} rows and {MAX_BYTES >> 20} MB. More fails the step, so `aggregate` first.",
        "It draws each row, in the order of arrival, and adds nothing up.",
        "A chart shows cell values. Designers who may see the run's rows can read it, and viewers cannot.",
        "The latest completed run's charts stay for the dashboard, also after the run's other rows have expired.",
    ],
    example={"type": "bar", "title": "Sales by country", "x": "country", "y": ["total"]},
)
def chart(
    rows: Rows,
    *,
    type: Annotated[Literal["bar", "line", "table"], Field(description="How the rows are shown.")] = "bar",
    title: Annotated[str, Field(max_length=200, description="Default: the step's id.")] = "",
    x: Annotated[Column | None, Field(description="The column with the labels. Default: the first.")] = None,
    y: Annotated[
        list[Column] | None,
        Field(description="The columns with the values: numbers, except in a table. Default: all others."),
    ] = None,
    step: Step,
) -> Rows:
    """Show rows as bars, lines or a table, on the run and on the dashboard, and hand them on."""
    columns: list[str] = []
    shown: list[tuple[str | None, ...]] = []
    size = 0
    for batch in rows:
        if not batch.height and not visible(batch.columns):
            yield batch
            continue
        columns = columns or _columns(visible(batch.columns), x, y, needs_values=type != "table")
        for name in columns[1:] if type != "table" else ():
            batch = step.reject(batch, _no_number(batch, name), column=name, reason="a chart needs a number here")
        texts = pl.DataFrame([text_of(cells(batch, name)).alias(str(n)) for n, name in enumerate(columns)])
        size += sum(int(each.str.len_bytes().sum()) + len(each) for each in texts)
        if len(shown) + texts.height > MAX_ROWS or size > MAX_BYTES:
            raise StepError(
                f"A chart holds up to {MAX_ROWS:,} rows and {MAX_BYTES >> 20} MB, and this one gets more."
                " Put `aggregate` or `filter` before it, or name fewer columns in `y`."
            )
        shown += texts.rows()
        yield batch
    step.keep("chart", {"type": type, "title": title or step.id, "columns": columns, "rows": shown})


def _columns(present: list[str], x: str | None, y: list[str] | None, *, needs_values: bool) -> list[str]:
    labels = find(x, present) if x else next(iter(present), None)
    values = find_all(y, present) if y else [name for name in present if name != labels]
    if labels is None or (needs_values and not values):
        raise StepError("A chart needs a column with labels, `x`, and one with numbers, `y`.")
    return [labels, *values]


def _no_number(rows: pl.DataFrame, column: str) -> pl.Series:
    text = text_of(cells(rows, column))
    return ~is_blank(text) & ~text.str.strip_chars().cast(pl.Float64, strict=False).is_finite().fill_null(False)
