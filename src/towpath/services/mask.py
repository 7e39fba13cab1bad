"""The service that blots out values, or parts of them."""

from collections import Counter
from typing import Annotated

import polars as pl

from towpath.data import columns
from towpath.data.blanks import is_blank
from towpath.data.casting import Converted, cells, replace_columns, text_of
from towpath.data.free_text import Findable, hide
from towpath.data.values import JSON
from towpath.sdk import Column, Field, Step, StepError, service

_REDACTED = "***"


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "This is not anonymisation: what remains, and the other columns, can still identify a person.",
        "In free text it misses names, street addresses, birth dates and all else that is not in `find`. It also misses"
        " `ann at example dot org`, numbers in words, and phone numbers under 7 digits or split over lines.",
        "It takes any 7 or more digits in a row for a phone number, order numbers too, unless they read as a date or"
        " an amount with two decimals.",
        "`truncate` leaves a value whole if it is no longer than what is kept.",
        "Masked columns become text. Blanks stay blank, so it still shows who had no value.",
    ],
    example={"redact": ["name"], "truncate": {"postcode": 2}, "free_text": ["notes"]},
)
def mask(
    rows: pl.DataFrame,
    *,
    redact: Annotated[list[Column], Field(description=f"Columns whose values become `{_REDACTED}`.")] = [],  # noqa: B006
    truncate: Annotated[
        dict[Column, int],
        Field(description="By column, the characters to keep: 2 for the first two, -4 for the last four."),
    ] = {},  # noqa: B006
    replace: Annotated[dict[Column, str], Field(description="By column, the text that each value becomes.")] = {},  # noqa: B006
    free_text: Annotated[
        list[Column], Field(description="Columns in which what is found becomes `[email]`, `[phone]` or `[iban]`.")
    ] = [],  # noqa: B006
    find: Annotated[list[Findable], Field(min_length=1, description="What to look for in `free_text`.")] = [  # noqa: B006
        "email",
        "phone",
        "iban",
    ],
    step: Step,
) -> pl.DataFrame:
    """Redact, truncate or replace columns, and hide e-mail addresses, phone numbers and IBANs in free text."""
    asked = [*redact, *truncate, *replace, *free_text]
    if not asked:
        raise StepError("There is nothing to mask. Set `redact`, `truncate`, `replace` or `free_text`.")
    found = [columns.find(name, rows.columns) for name in asked]
    if twice := next((column for column, times in Counter(found).items() if times > 1), None):
        raise StepError(f"The column '{twice}' is masked twice. Name it once, or use a second step.")
    masked = {}
    for name, column in zip(asked, found, strict=True):
        values = cells(rows, column)
        text = text_of(values)
        if name in free_text:
            masked[column] = Converted(hide(text, find), _why_not_text(values))
        elif name in truncate:
            trimmed, length = text.str.strip_chars(), truncate[name]
            masked[column] = Converted(trimmed.str.head(length) if length >= 0 else trimmed.str.tail(-length))
        else:
            masked[column] = Converted(text.set(~is_blank(text), replace.get(name, _REDACTED)))
    return replace_columns(rows, masked, step)


def _why_not_text(values: pl.Series) -> pl.Series | None:
    """JSON's escapes and Base64 would hide an address from the search."""
    if values.dtype == JSON:
        opaque = values.ext.storage().str.contains(r"^[\[{]")
    elif values.dtype.is_nested() or values.dtype == pl.Binary:
        opaque = values.is_not_null()
    else:
        return None
    reason = "it holds a list, an object or bytes, which cannot be searched. Derive its text, or `redact` it"
    return pl.select(pl.when(opaque).then(pl.lit(reason))).to_series()
