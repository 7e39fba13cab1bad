"""Fields from text."""

from functools import lru_cache
from typing import Annotated

import polars as pl
from pydantic import WithJsonSchema

from towpath.data.casting import cells, text_of
from towpath.data.columns import find, fold, visible
from towpath.errors import Invalid
from towpath.expressions import grok
from towpath.sdk import ORIGIN, Column, Field, Step, StepError, service

_Pattern = Annotated[str, WithJsonSchema({"type": "string", "format": "text-pattern"})]


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "The first match counts, anywhere in the text. Put ^ and $ around a pattern that must fit all of it.",
        "A row that does not match, or has no value, is a row error. A group that takes no part in the match is blank.",
        "Fields are text: `cast` and `format_dates` make numbers and dates of them.",
        "Patterns have no look-around and no back-references, so that none can take for ever.",
        f"The names for `%{{NAME:field}}` are {', '.join(grok.PARTS)}. They check the shape, not the range.",
        f"Whole lines, which name their own fields: {', '.join(f'`%{{{name}}}`' for name in grok.LINES)}.",
    ],
    example={"column": "line", "pattern": r"^%{IP:client} %{WORD:method} (?<path>\S+)"},
)
def extract(
    rows: pl.DataFrame,
    *,
    column: Annotated[Column, Field(description="The column with the text.")],
    pattern: Annotated[
        _Pattern, Field(description="A regular expression. Each `(?<field>…)` and `%{NAME:field}` becomes a column.")
    ],
    keep: Annotated[bool, Field(description="Keep the column with the text.")] = True,
    step: Step,
) -> pl.DataFrame:
    """Take fields out of text, such as log lines, by a pattern."""
    column, (regex, fields) = find(column, rows.columns), _compiled(pattern)
    taken = {fold(name) for name in visible(rows.columns) if keep or name != column}
    if clash := next((name for name in fields if fold(name) in taken or name == ORIGIN), None):
        raise StepError(f"There is a column '{clash}' already. Give the field another name, or `drop` the column.")
    groups = text_of(cells(rows, column)).str.extract_groups(regex).struct.unnest()
    misses = groups[grok.WHOLE].is_null()
    rows = step.reject(rows, misses, column=column, reason="it does not match the pattern")
    kept = [each for each in rows if each.name != ORIGIN and (keep or each.name != column)]
    return pl.DataFrame([*kept, *(groups[name].filter(~misses) for name in fields), rows[ORIGIN]])


@lru_cache(256)
def _compiled(pattern: str) -> tuple[str, list[str]]:
    """The regular expression and its fields. The planner has not seen a pattern that is looked up."""
    try:
        regex = grok.regex_of(pattern)
    except Invalid as error:
        raise StepError(str(error)) from None
    groups = pl.Series([""]).str.extract_groups(regex).struct.fields
    return regex, [name for name in groups if name != grok.WHOLE and not name.isdecimal()]
