"""Tidying text, and dealing with blanks."""

import json
from typing import Annotated, Literal

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import cells, exactly, text_of
from towpath.data.columns import find, find_all, visible
from towpath.data.common_types import as_type
from towpath.data.values import JSON
from towpath.sdk import Column, Field, StepError, service

Case = Literal["lower", "upper", "title"]
Value = str | bool | int | float


@service(
    raw=True,
    rowwise=True,
    column_use=lambda settings: "all" if settings.get("columns") is None else "named",
    limitations=[
        "It works in this order: `trim`, `blanks`, `case`, `fill`, `drop_blanks`.",
        "`trim` and `case` change text only, and not the text inside nested JSON.",
        "`title` knows nothing of names: McDonald becomes Mcdonald.",
    ],
    example={"columns": ["country"], "case": "upper", "blanks": ["NA", "?"], "fill": "unknown"},
)
def clean(
    rows: pl.DataFrame,
    *,
    columns: Annotated[
        list[Column] | None,
        Field(description="The columns to clean. Left out: all text columns, and for `drop_blanks` all columns."),
    ] = None,
    trim: Annotated[bool, Field(description="Remove white space from both ends of each value.")] = True,
    case: Annotated[Case | None, Field(description="Change the letters to this case.")] = None,
    blanks: Annotated[
        list[str] | None,
        Field(description="Texts that stand for no value, such as NA or ?, in their exact case. They become blank."),
    ] = None,
    fill: Annotated[
        Value | dict[Column, Value] | None,
        Field(description="What to put in place of blanks: one value, or a value for each column named."),
    ] = None,
    drop_blanks: Annotated[
        bool, Field(description="Drop each row that still has a blank in one of `columns`.")
    ] = False,
) -> pl.DataFrame:
    """Trim text, change its case, and fill or drop blanks."""
    named = visible(rows.columns) if columns is None else find_all(columns, rows.columns)
    cleaned = [column for column in named if columns is not None or _holds_text(rows.schema[column])]
    if isinstance(fill, dict):
        fills = {find(name, rows.columns): value for name, value in fill.items()}
    else:
        fills = {} if fill is None else dict.fromkeys(cleaned, fill)
    rows = rows.with_columns(_tidied(cells(rows, column), trim, case, blanks or []).alias(column) for column in cleaned)
    rows = rows.with_columns(_filled(rows, column, value).alias(column) for column, value in fills.items())
    if drop_blanks and named:
        return rows.filter(~pl.any_horizontal(pl.lit(_blank(cells(rows, column))) for column in named))
    return rows


def _holds_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, JSON, pl.Categorical, pl.Enum)


def _blank(values: pl.Series) -> pl.Series:
    return is_blank(text_of(values)) if _holds_text(values.dtype) else values.is_null()


def _tidied(values: pl.Series, trim: bool, case: Case | None, blanks: list[str]) -> pl.Series:
    if not _holds_text(values.dtype):
        return _where(_is_among(text_of(values), blanks), None, values) if blanks else values
    original = text_of(values)
    text = original.str.strip_chars() if trim else original
    if case:
        text = {"lower": text.str.to_lowercase, "upper": text.str.to_uppercase, "title": text.str.to_titlecase}[case]()
    if values.dtype != JSON:
        return _where(_is_among(original, blanks), None, text) if blanks else text
    source = values.ext.storage()
    source = _where(source.str.starts_with('"') & (text != original), as_type(text, JSON).ext.storage(), source)
    return _where(_is_among(original, blanks), "null", source).ext.to(JSON)


def _is_among(text: pl.Series, blanks: list[str]) -> pl.Series:
    return text.str.strip_chars().is_in([blank.strip() for blank in blanks])


def _filled(rows: pl.DataFrame, column: str, value: Value) -> pl.Series:
    values = cells(rows, column)
    if values.dtype == JSON:
        return _where(_blank(values), json.dumps(value, ensure_ascii=False), values.ext.storage()).ext.to(JSON)
    text = value if isinstance(value, str) else json.dumps(value)
    if _holds_text(values.dtype) or values.dtype == pl.Null:
        return _where(_blank(values), text, text_of(values))
    if (typed := exactly(text, values.dtype)) is None:
        raise StepError(
            f"`fill` does not fit the column '{column}', whose type is {values.dtype}."
            " Give it a value of its own, as in `fill: {COLUMN: VALUE}`, or `cast` it to text first."
        )
    return values.fill_null(pl.lit(typed).first())


def _where(condition: pl.Series, replacement: pl.Series | str | None, values: pl.Series) -> pl.Series:
    chosen = pl.when(pl.lit(condition)).then(pl.lit(replacement)).otherwise(pl.lit(values))
    return pl.select(chosen).to_series()
