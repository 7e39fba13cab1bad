"""Between numbers as much of Europe writes them (1.234,50) and as Towpath computes with them (1234.50)."""

import re
from collections.abc import Collection, Mapping
from itertools import islice

import polars as pl

from towpath.data.formats.csv.layout import Layout
from towpath.data.formats.csv.records import records
from towpath.data.formats.header import SAMPLE_ROWS
from towpath.errors import StepError
from towpath.sdk import ORIGIN

_GROUP_MARK = "[. \u00a0\u202f]"
# Spaces group digits only before a comma: without one, it may as well be a phone number.
_WITH_COMMA = rf"^ *[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GROUP_MARK}[0-9]{{3}})+),[0-9]+(?:[eE][+-]?[0-9]+)?) *$"
_GROUPED_WHOLE = r"^ *[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+ *$"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})"
_IP_ADDRESS = rf"^{_OCTET}(?:\.{_OCTET}){{3}}$"
_WITH_POINT = r"^[+-]?[0-9]+\.[0-9]+(?:[eE][+-]?[0-9]+)?$"
_EITHER_WAY = r"^ *[+-]?[1-9][0-9]{0,2}\.[0-9]{3} *$"
_ENGLISH_THOUSANDS = r"^ *[+-]?[1-9][0-9]{0,2},[0-9]{3} *$"
_SAMPLE_BYTES = 1 << 18


def columns_in_doubt(head: bytes, layout: Layout, unused: Collection[str]) -> list[str]:
    """Those in which 1.234 may well be a thousand and more, going by the numbers in the first rows."""
    text = head[layout.offset : layout.offset + _SAMPLE_BYTES]
    if layout.delimiter == "," and b'"' not in text:
        return []
    sample = records(text.splitlines(keepends=True), layout.delimiter, spaced=layout.spaced, errors="replace")
    rows = [cells for cells, _ in islice(sample, SAMPLE_ROWS) if cells and layout.fits(cells)]
    columns = {name: {cells[index] for cells in rows} - {""} for index, name in enumerate(layout.names)}
    return doubted(columns, layout.delimiter, unused)


def doubted(columns: Mapping[str, set[str]], delimiter: str | None, unused: Collection[str]) -> list[str]:
    """By the texts in each column's first rows. A sheet has no delimiter."""
    with_comma = filter(re.compile(_WITH_COMMA).match, (cell for cells in columns.values() for cell in cells))
    has_commas = any(delimiter == ";" or not re.match(_ENGLISH_THOUSANDS, cell) for cell in with_comma)
    return [
        name
        for name, cells in columns.items()
        if name not in unused and (has_commas or _suggests_thousands(cells, delimiter)) and _may_be_grouped(cells)
    ]


def _suggests_thousands(cells: set[str], delimiter: str | None) -> bool:
    """Semicolons hint at a decimal comma. In a sheet, only 12.000 does: what writes 950 would write 12."""
    is_hinted = delimiter == ";" or (delimiter is None and any(cell.endswith(".000") for cell in cells))
    return is_hinted and any(re.fullmatch("-?[1-9][0-9]{0,2}", cell) for cell in cells)


def _may_be_grouped(cells: set[str]) -> bool:
    """It holds numbers, or nothing yet, and none such as 1.5 shows that its points are decimal."""
    if any(re.match(_WITH_POINT, cell) and not re.match(_EITHER_WAY, cell) for cell in cells):
        return False
    return not cells or any(re.fullmatch("[ +-]*[0-9][0-9., ]*", cell) for cell in cells)


def refuse_grouped(rows: pl.DataFrame, in_doubt: list[str], name: str) -> None:
    for column in in_doubt:
        if (either_way := rows.get_column(column).alias("cell").str.contains(_EITHER_WAY)).any():
            raise StepError(
                f"{name}, row {rows[ORIGIN].filter(either_way)[0]}, column {rows.get_column_index(column) + 1}: the"
                " point in this number could separate thousands, as the file's other numbers suggest. If it does,"
                ' set `decimal: ","`. To take every cell as it is, set `decimal: "."`.'
            )


def to_point(cells: pl.Expr) -> pl.Expr:
    is_number = cells.str.contains(f"{_WITH_COMMA}|{_GROUPED_WHOLE}") & ~cells.str.contains(_IP_ADDRESS)
    rewritten = cells.str.replace_all(_GROUP_MARK, "").str.replace(",", ".", literal=True)
    return pl.when(is_number).then(rewritten).otherwise(cells)


def to_comma(cells: pl.Expr) -> pl.Expr:
    return pl.when(cells.str.contains(_WITH_POINT)).then(cells.str.replace(".", ",", literal=True)).otherwise(cells)
