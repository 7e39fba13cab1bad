"""Choosing, naming and typing columns."""

from collections import Counter
from typing import Annotated

import polars as pl

from towpath.data.casting import TypeName, cast_columns
from towpath.data.columns import find, find_all, fold, visible
from towpath.sdk import ORIGIN, Column, Field, Step, StepError, service


@service(
    raw=True,
    rowwise=True,
    column_use="keeps_named",
    limitations=["It takes whole columns: a field inside nested JSON cannot be chosen on its own."],
    example={"columns": ["id", "email"]},
)
def select(
    rows: pl.DataFrame,
    *,
    columns: Annotated[list[Column], Field(min_length=1, description="The columns to keep, in the order wanted.")],
) -> pl.DataFrame:
    """Keep only some columns."""
    return _only(rows, find_all(columns, rows.columns))


@service(
    raw=True,
    rowwise=True,
    column_use="drops_named",
    limitations=[
        "A column that is added to the source later passes through. To share data, `select` what may leave instead.",
        "It takes whole columns: a field inside nested JSON cannot be dropped on its own.",
    ],
    example={"columns": ["name"]},
)
def drop(
    rows: pl.DataFrame, *, columns: Annotated[list[Column], Field(description="The columns to remove.")]
) -> pl.DataFrame:
    """Remove some columns."""
    dropped = set(find_all(columns, rows.columns))
    kept = [column for column in visible(rows.columns) if column not in dropped]
    if not kept:
        raise StepError("This would drop every column. Keep at least one.")
    return _only(rows, kept)


def _only(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    # Not `select`, which takes a name such as * or ^a$ for a pattern.
    return pl.DataFrame({column: rows.get_column(column) for column in columns + [ORIGIN] * (ORIGIN in rows.columns)})


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=["A new name must differ from every other column's in more than case and outer spaces."],
    example={"columns": {"createdAt": "created_at"}},
)
def rename(
    rows: pl.DataFrame,
    *,
    columns: Annotated[dict[Column, str], Field(description="The new name for each old one. Names can be swapped.")],
) -> pl.DataFrame:
    """Give columns other names."""
    new_names: dict[str, str] = {}
    for old, new in columns.items():
        column = find(old, rows.columns)
        if column in new_names:
            raise StepError(f"The column '{column}' is renamed twice.")
        if not new.strip() or new == ORIGIN:
            raise StepError(f"'{new}' cannot be a column's name. Choose another for '{old}'.")
        new_names[column] = new
    uses = Counter(fold(new_names.get(column, column)) for column in rows.columns)
    for new in new_names.values():
        if uses[fold(new)] > 1:
            raise StepError(f"Two columns would be called '{new}'. Choose another name, or rename or drop the other.")
    return rows.rename(new_names)


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "A value that does not fit its type exactly is a bad row: 1.5 is no integer, and a time of day is no date.",
        "`number` is exact, to 20 digits before the point and 18 after. `float` is the nearest binary fraction.",
        "Dates that start with the day or the month, such as 01/02/2024, need `format_dates` first.",
        "A `datetime` made from text has no time zone: a value with an offset is moved to UTC.",
    ],
    example={"columns": {"age": "integer", "amount": "number", "born": "date"}},
)
def cast(
    rows: pl.DataFrame,
    *,
    columns: Annotated[
        dict[Column, TypeName],
        Field(description="The type for each column: text, integer, number, float, boolean, date or datetime."),
    ],
    step: Step,
) -> pl.DataFrame:
    """Give columns a type. Blanks become null."""
    return cast_columns(rows, columns, step)
