"""Recognises a row of totals below the table of a CSV file or a sheet. Taken for data, it would double every sum."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from towpath.data.formats.contract import ReadSettings
from towpath.errors import StepError

LAST_ROWS = 6
"""The totals are among these, with nothing but notes below them."""
_LABEL = re.compile(
    r"(?:grand |sub-? ?|eind|overall )?(?:totals?|totaa?le?|totales|totaux|total g[eé]n[eé]ral|sum|summ[ae]|somme|suma"
    r"|gesamt(?:summe|ergebnis)?|insgesamt|totalt|i alt|yhteensä|razem|celkem|összesen|toplam|итого|всего"
    r"|[合総总][計计])\b[ :.]*",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r"(?:[A-Z]{3} |[^\w.,-]*)(-?[0-9][0-9.,' \xa0\u202f]*)(?:[A-Z]{3}|\W*)")
_ROUNDING = 1e-4

Cells = Sequence[str]


def row_to_skip(upwards: Iterator[tuple[int, Cells]], whole: bool, name: str, settings: ReadSettings) -> int | None:
    """`upwards` has the filled rows with their numbers, the last one first. If `whole`, it reaches up to the header."""
    if settings.totals_row == "keep" or (settings.header is False and not settings.totals_row):
        return None
    for row, cells in islice(upwards, LAST_ROWS):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if len(filled) == 1 and not _AMOUNT.fullmatch(filled[0]):
            continue
        if not _are_totals([cell.strip() for cell in cells], (above for _, above in upwards), whole):
            return None
        if settings.totals_row == "skip":
            return row
        raise StepError(
            f"{name}, row {row}: this looks like the totals of the rows above it, which would then count twice."
            " Set `totals_row: skip` to leave it out, with any notes below it, or `totals_row: keep` if it is data."
        )
    return None


def _are_totals(cells: Cells, rows_above: Iterator[Cells], whole: bool) -> bool:
    amounts = [index for index, cell in enumerate(cells) if _AMOUNT.fullmatch(cell)]
    words = [index for index, cell in enumerate(cells) if cell.strip("-") and index not in amounts]
    if not amounts or not (_LABEL.match(cells[words[0]]) if words else "" in cells):
        return False
    above = [row for row in rows_above if len(row) >= len(cells)]
    if len(above) < 2:
        return False
    columns = [[row[index].strip() for row in above] for index in range(len(cells))]
    has_gap = any(not cell and all(column) for cell, column in zip(cells, columns, strict=True))
    sums = (whole and _is_sum(cells[index], columns[index]) for index in amounts)
    if not words:
        return has_gap and len(above) > 2 and all(sums)
    label = cells[words[0]]
    if label in columns[words[0]]:  # It is one of the column's categories, as in statistics by sex.
        return False
    # Total is also a company, and Sum a surname, so the word alone is not enough where more can be known.
    return any(sums) or (len(words) == 1 and bool(_LABEL.fullmatch(label)) and (has_gap or not whole))


def _is_sum(total: str, column: Cells) -> bool:
    for decimal_mark in ".,":
        with suppress(ValueError):
            parts = [part for cell in column if cell and (part := _amount(cell, decimal_mark))]
            if len(parts) > 1 and math.isclose(sum(parts), _amount(total, decimal_mark), rel_tol=_ROUNDING):
                return True
    return False


def _amount(cell: str, decimal_mark: str) -> float:
    found = _AMOUNT.fullmatch(cell)
    return float(re.sub(f"[^0-9{decimal_mark}-]", "", found[1]).replace(",", ".")) if found else 0
