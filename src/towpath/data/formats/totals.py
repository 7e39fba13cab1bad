"""Recognises a row of totals below the table of a CSV file or a sheet. Taken for data, it would double every sum."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice, pairwise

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
_ROUNDING = Decimal("0.0001")
_MOST_ROUNDED_OFF = Decimal("0.1")
_MANY = 20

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
    columns = [[row[index].strip() for row in above] for index in range(len(cells))]
    has_gap = bool(above) and any(not cell and all(column) for cell, column in zip(cells, columns, strict=True))
    if not words:
        sums = ((_parts_added(cells[index], columns[index], whole) or 0) > 1 for index in amounts)
        return has_gap and len(above) > 2 and all(sums)
    label = cells[words[0]]
    if label in columns[words[0]]:  # It is one of the column's categories, as in statistics by sex.
        return False
    ids = {at for at in amounts if (at < words[0] or len(amounts) > 1) and _counts_on(cells[at], columns[at])}
    added = {at: _parts_added(cells[at], columns[at], whole) for at in amounts}
    counts = [parts for at, parts in added.items() if at not in ids]
    # Behind the bare word, 1, 2, 3 is more likely a sum than a column of ids.
    behind = [added[at] for at in ids if at > words[0]] if len(words) == 1 and _LABEL.fullmatch(label) else []
    if any((parts or 0) > 1 for parts in counts + behind):
        return True
    # Total is also a company, and Sum a surname, so the word alone is not enough where more can be known.
    if not counts or len(words) > 1:
        return False
    are_sums = None not in counts
    if not _LABEL.fullmatch(label):
        return not ids and has_gap and are_sums and any(counts)
    return (has_gap and (are_sums or len(above) > 1)) or (not ids and (are_sums or not whole))


def _counts_on(cell: str, upwards: Cells) -> bool:
    """Row 3 does not hold the sum of the ids 1 and 2."""
    ids = [cell, *upwards[:_MANY]]
    if len(ids) < 2 or not all(re.fullmatch("[0-9]{1,18}", each) for each in ids):
        return False
    return all(int(later) == int(earlier) + 1 for later, earlier in pairwise(ids))


def _parts_added(cell: str, column: Cells, whole: bool) -> int | None:
    """How many numbers besides 0 the cell is the sum of, or None if it is not their sum."""
    for decimal_mark in ".,":
        with suppress(ArithmeticError):
            total = _amount(cell, decimal_mark)
            parts = [part for each in column if each and (part := _amount(each, decimal_mark))]
            if _is_sum(total, parts) if whole else _outweighs(total, parts):
                return len(parts)
    return None


def _is_sum(total: Decimal, parts: list[Decimal]) -> bool:
    # A sheet adds its numbers before it rounds them to the decimals that it shows.
    exponent = min((int(part.as_tuple().exponent) for part in parts), default=0)
    rounded_off = Decimal(len(parts)).scaleb(exponent) / 2 if exponent < 0 else Decimal()
    # Without a cap, any number would be the sum of a long column that cancels out.
    return abs(sum(parts) - total) <= max(abs(total) * _ROUNDING, min(rounded_off, abs(total) * _MOST_ROUNDED_OFF))


def _outweighs(total: Decimal, last_parts: list[Decimal]) -> bool:
    """Only the end of a long table is at hand. No ordinary row holds more than all of that."""
    return len(last_parts) >= _MANY and all(
        abs(total) > abs(each) for each in (sum(last_parts, Decimal()), *last_parts)
    )


def _amount(cell: str, decimal_mark: str) -> Decimal:
    found = _AMOUNT.fullmatch(cell)
    return Decimal(re.sub(f"[^0-9{decimal_mark}-]", "", found[1]).replace(",", ".") if found else 0)
