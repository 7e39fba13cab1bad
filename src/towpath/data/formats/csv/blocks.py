"""CSV a block at a time, by Polars.

Polars pads short rows, drops misplaced quotes and takes a lone CR for text, all silently. So it is only believed about
bytes that are shown to have none of these.
"""

import re

import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.csv.layout import Layout
from towpath.data.formats.csv.quoting import Marks, survey
from towpath.sdk import ORIGIN

# Polars takes the width from the first row, and some first bytes, such as x^, for a BOM or a sign of compression.
_HARMLESS_START = re.compile(rb'["0-9A-Za-wyz]')


class BlockParser:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._surplus = [f"{ORIGIN}{index}" for index in range(len(layout.names), layout.width)]
        self._schema = pl.Schema(dict.fromkeys([*layout.names, *self._surplus], pl.String))
        self._harmless_row = b'""' + layout.delimiter.encode() * (layout.width - 1) + b"\n"
        mark = f"\\x{ord(layout.delimiter):02x}"
        cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"{mark}\r\n]*)'
        self._full_or_blank_rows = rf"\A(?:(?:{cell}(?:{mark}{cell}){{{layout.width - 1}}})?\r?\n)*\z"

    def parse(self, block: bytes, first_row: int) -> tuple[pl.DataFrame, int, int] | None:
        """The complete records, and how many rows and bytes they took; None if any is irregular."""
        quoted = b'"' in block
        if quoted and self._layout.spaced:
            return None
        if marks := survey(block, self._layout.delimiter, quoted):
            block, size = block[: marks.size], marks.size
        elif quoted:
            return None
        else:
            block, size = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), len(block)
            marks = Marks(len(block), 0, False)
        try:
            cells = self._cells(block)
            if not self._none_is_short(cells, block, marks):
                return None
        except pl.exceptions.PolarsError:
            return None
        rows = self._tidy(cells.hstack([origins(range(first_row, first_row + cells.height))]), quoted)
        if rows is None:
            return None
        if marks.empty_quoted:
            rows = _empty_to_null(rows)
        if any(rows[name].count() for name in self._surplus):
            return None
        return rows.drop(self._surplus) if self._surplus else rows, cells.height, size

    def _cells(self, block: bytes) -> pl.DataFrame:
        lead = [] if _HARMLESS_START.match(block) else [self._harmless_row]
        cells = pl.read_csv(
            b"".join([*lead, block]), has_header=False, schema=self._schema, separator=self._layout.delimiter
        )
        return cells.slice(1) if lead else cells

    def _none_is_short(self, cells: pl.DataFrame, block: bytes, marks: Marks) -> bool:
        if cells.width == 1 or not cells.to_series(-1).has_nulls():
            return True
        # In full rows, one delimiter or line end follows each cell.
        if marks.dropped:
            separators = marks.size - marks.dropped - sum(cells.select(pl.all().str.len_bytes().sum()).row(0))
        else:
            separators = block.count(self._layout.delimiter.encode()) + cells.height
        return separators == cells.height * cells.width or (
            pl.Series([block]).cast(pl.String).str.contains(self._full_or_blank_rows).all()
        )

    def _tidy(self, rows: pl.DataFrame, quoted: bool) -> pl.DataFrame | None:
        """Without blank rows, and without the spaces that follow delimiters."""
        cells = pl.exclude(ORIGIN)
        if self._layout.spaced:
            rows = _empty_to_null(rows.with_columns(cells.str.strip_chars_start(" ")))
        if self._layout.width == 1:
            spaces_only = rows.select(pl.first().str.contains(r"^[ \t]+$")).to_series()
            # Quoted spaces are data, and here they look like a blank row.
            return None if quoted and spaces_only.any() else rows.filter(~spaces_only)
        if all(rows.to_series(index).has_nulls() for index in range(self._layout.width)):
            return rows.filter(pl.any_horizontal(cells.is_not_null()))
        return rows


def _empty_to_null(rows: pl.DataFrame) -> pl.DataFrame:
    cells = pl.exclude(ORIGIN)
    return rows.with_columns(pl.when(cells != "").then(cells))
