"""Rewriting dates."""

from typing import Annotated

import polars as pl

from towpath.data import dates
from towpath.data.blanks import is_blank
from towpath.data.casting import Converted, cells, replace_columns, text_of
from towpath.data.columns import find_all
from towpath.data.dates.reading import ISO, reader_for
from towpath.data.dates.writing import write
from towpath.errors import Invalid
from towpath.expressions import date_patterns
from towpath.expressions.date_patterns import Pattern, Section
from towpath.sdk import Column, DatePattern, Field, Step, StepError, service


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "Names of months and days are English, and weeks start on Sunday with week 1 holding 1 January.",
        "A value with an offset keeps its local day and time unless `timezone` is set. Zone names are not read.",
        "A two-digit year is read as 2000 to 2099 unless `first_year` says otherwise.",
        "The result is text. Years run from 1 to 9999",
    ],
    example={"columns": ["createdAt"], "input_format": "yyyy-MM-dd'T'HH:mm:ss'Z'", "output_format": "dd/MM/yyyy"},
)
def format_dates(
    rows: pl.DataFrame,
    *,
    columns: Annotated[list[Column], Field(min_length=1, description="The columns that hold dates or times.")],
    output_format: Annotated[DatePattern, Field(description="How to write them: a Java pattern such as dd/MM/yyyy.")],
    input_format: Annotated[
        DatePattern | None,
        Field(description="How they are written now. Left out: ISO 8601. Columns of a date type do not use it."),
    ] = None,
    timezone: Annotated[
        str | None, Field(description="Move values to this time zone first, such as UTC. They must have an offset.")
    ] = None,
    first_year: Annotated[
        int, Field(ge=1, le=9900, description="The earliest year that a two-digit year (yy) can stand for.")
    ] = 2000,
    step: Step,
) -> pl.DataFrame:
    """Rewrite dates and times from one pattern to another."""
    output = _parse(output_format, "output_format")
    reader = ISO if input_format is None else reader_for(_parse(input_format, "input_format"))
    moving = dates.DATE | dates.TIME | dates.ZONE if timezone else frozenset[str]()
    converted = {}
    for column in find_all(columns, rows.columns):
        values = cells(rows, column)
        typed = dates.parts_of_type(values.dtype)
        has = typed or reader.gives
        source = f"the column '{column}'" if typed else "`input_format`"
        _require(moving, has, "timezone", source)
        _require(_required(output), has, "output_format", source)
        pattern = _possible(output, has)
        if typed:
            moments = dates.from_typed(values)
        else:
            needs = dates.parts_of(date_patterns.fields(pattern)) | moving
            needs |= dates.ZONE if _claims_utc(pattern) else frozenset()
            values = text_of(values)
            moments = reader.read(values, needs, first_year)
        if timezone:
            moments = dates.in_zone(moments, timezone)
        misfit = "the year is not from 1 to 9999" if typed else _misfit(input_format)
        converted[column] = _rewritten(values, moments, pattern, misfit)
    return replace_columns(rows, converted, step)


def _parse(pattern: str, setting: str) -> Pattern:
    # The planner has checked it, unless it came from a look-up.
    try:
        return date_patterns.parse(pattern)
    except Invalid as error:
        raise StepError(f"`{setting}`: {error}") from None


def _required(pattern: Pattern) -> dates.Parts:
    return dates.parts_of(token for token in pattern if isinstance(token, date_patterns.Field))


def _possible(pattern: Pattern, has: dates.Parts) -> Pattern:
    """The pattern without the optional sections that no value could fill."""
    return tuple(
        Section(_possible(token.tokens, has)) if isinstance(token, Section) else token
        for token in pattern
        if not isinstance(token, Section) or _required(token.tokens) <= has
    )


def _require(needs: dates.Parts, has: dates.Parts, setting: str, source: str) -> None:
    if not (lacking := needs - has):
        return
    hint = ""
    if setting == "output_format" and lacking >= dates.TIME:
        hint = " To write a fixed time, put it in quotes: '00:00:00'."
    elif lacking == dates.ZONE and source == "`input_format`":
        hint = " A 'Z' in quotes is plain text; XXX reads Z and +01:00 as offsets."
    raise StepError(f"`{setting}` needs the {' and the '.join(sorted(lacking))}, which {source} does not have.{hint}")


def _claims_utc(pattern: Pattern) -> bool:
    """Whether the pattern ends a time with a fixed 'Z', which would be a lie after a local time."""
    last = pattern[-1] if pattern else None
    has_time = dates.parts_of(date_patterns.fields(pattern)) >= dates.TIME
    return has_time and isinstance(last, str) and last.strip() in ("Z", "UTC", "GMT")


def _misfit(input_format: str | None) -> str:
    if input_format is None:
        return "the value is not a real date in ISO 8601, such as 2024-12-31. Set `input_format` to the form it has"
    return f"the value does not fit `input_format` ({input_format}), or is not a real date"


def _rewritten(values: pl.Series, moments: pl.DataFrame, pattern: Pattern, misfit: str) -> Converted:
    text, valid = write(moments, pattern), moments["valid"]
    not_utc = moments["offset"].fill_null(0) != 0 if _claims_utc(pattern) else pl.Series([False])
    if valid.all() and not text.has_nulls() and not not_utc.any():
        return Converted(text)
    is_text = values.dtype == pl.String
    frame = pl.DataFrame({"text": text, "valid": valid, "blank": is_blank(values) if is_text else values.is_null()})
    reason = (
        pl.when("blank")
        .then(None)
        .when(~dates.VALID)
        .then(pl.lit(misfit))
        .when(pl.col("text").is_null())
        .then(
            pl.lit("the value lacks a part, such as the time or the offset, that `output_format` or `timezone` needs")
        )
        .when(pl.lit(not_utc))
        .then(pl.lit("`output_format` marks the time as UTC, but the value has another offset. Set `timezone: UTC`"))
    )
    result = pl.when("blank").then(pl.lit(values) if is_text else None).otherwise("text")
    return Converted(*frame.select(result.alias("result"), reason.alias("reason")))
