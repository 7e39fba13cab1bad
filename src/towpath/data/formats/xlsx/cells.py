"""Cells as text, and a column of such text in the type that all its cells had."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import polars as pl
from python_calamine import CellError

from towpath.data.values import NUMBER, significant_digits

EXCEL_DIGITS = 15
_EXACT_INTEGERS = 2**53


class Whole:
    """The kind of a number without a fraction."""


class Computed:
    """The kind of a number with more digits than a person can type into Excel, or beyond the range of `NUMBER`."""


def text_of(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) <= _EXACT_INTEGERS else repr(cell)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell < timedelta(0) else clock
    if isinstance(cell, CellError):
        return cell.value
    return "" if cell is None else str(cell)


def texts_and_kinds(cells: Sequence[object]) -> tuple[pl.Series, set[type]]:
    kinds = set(map(type, cells)) - {type(None)}
    texts = pl.Series(cells if kinds <= {str} else list(map(text_of, cells)), dtype=pl.String).replace("", None)
    if str in kinds and not any(isinstance(cell, str) and cell for cell in cells):
        kinds.remove(str)  # A formula may give an empty text.
    if kinds and kinds <= {int, float}:
        if texts.cast(pl.Int64, strict=False).null_count() == texts.null_count():
            return texts, {Whole}
        return texts, {float if _are_typed_in(texts) else Computed}
    return texts, kinds


def _are_typed_in(numbers: pl.Series) -> bool:
    fitting = numbers.str.contains(r"^-?[0-9]+(\.[0-9]{1,18})?$|^-?[0-9](\.[0-9]{1,9})?e-0")
    return (fitting & (significant_digits(numbers).str.len_bytes() <= EXCEL_DIGITS)).all()


def typed(texts: pl.Expr, kinds: set[type]) -> pl.Expr:
    if kinds == {Whole}:
        return texts.cast(pl.Int64)
    if kinds and kinds <= {Whole, float, Computed}:
        return texts.cast(pl.Float64 if Computed in kinds else NUMBER)
    if kinds == {bool}:
        return texts == "true"
    if kinds == {date}:
        return texts.str.to_date("%Y-%m-%d")
    if kinds and kinds <= {date, datetime}:  # Midnight reads as a date.
        full = pl.when(texts.str.contains("T")).then(texts).otherwise(texts + "T00:00:00")
        return full.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us")
    if kinds == {time}:
        return texts.str.to_time("%H:%M:%S%.f")
    return texts
