"""CSV a block at a time, by Polars.

Polars pads short rows, drops misplaced quotes and takes a lone CR for text, all silently. So it is only believed about
bytes that are shown to have none of these.
"""

import re

import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.csv.layout import Layout
from towpath.sdk import ORIGIN

_LONE_CR = re.compile(rb"\r(?!\n)")


class BlockParser:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._mark = layout.delimiter.encode()
        self._surplus = [f"{ORIGIN}{index}" for index in range(len(layout.names), layout.width)]
        self._schema = pl.Schema(dict.fromkeys([*layout.names, *self._surplus], pl.String))
        # Polars takes the width from the first row, and its first bytes for a BOM or a sign of compression.
        self._lead = b'""' + self._mark * (layout.width - 1) + b"\n"
        mark = f"\\x{ord(layout.delimiter):02x}"
        cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"{mark}\r\n]*)'
        self._regular_rows = rf"\A(?:(?:{cell}(?:{mark}{cell}){{{layout.width - 1}}})?\r?\n)*"

    def parse(self, block: bytes, first_row: int) -> tuple[pl.DataFrame, int, int] | None:
        """The regular rows at the start of the block, with the number of rows and of bytes that they took."""
        quoted = b'"' in block
        try:
            parsed = self._parse_quoted(block) if quoted else self._parse_unquoted(block)
        except pl.exceptions.PolarsError:
            return None
        if parsed is None:
            return None
        cells, size = parsed
        rows = self._tidy(cells.hstack([origins(range(first_row, first_row + cells.height))]), quoted)
        return None if rows is None else (rows, cells.height, size)

    def _parse_quoted(self, block: bytes) -> tuple[pl.DataFrame, int] | None:
        size = 0 if self._layout.spaced else self._regular_size(block)
        return (self._cells(block, size), size) if size else None

    def _parse_unquoted(self, block: bytes) -> tuple[pl.DataFrame, int] | None:
        size = len(block)
        if b"\r" in block and _LONE_CR.search(block):
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        cells = self._cells(block, len(block))
        whole = (
            not cells.to_series(-1).has_nulls()
            or block.count(self._mark) == cells.height * (cells.width - 1)
            or self._regular_size(block) == len(block)
        )
        return (cells, size) if whole else None

    def _regular_size(self, block: bytes) -> int:
        return int(pl.Series([block]).cast(pl.String).str.extract(self._regular_rows, 0).str.len_bytes().item())

    def _cells(self, block: bytes, size: int) -> pl.DataFrame:
        content = b"".join((self._lead, memoryview(block)[:size]))
        return pl.read_csv(content, has_header=False, schema=self._schema, separator=self._layout.delimiter).slice(1)

    def _tidy(self, rows: pl.DataFrame, quoted: bool) -> pl.DataFrame | None:
        cells = pl.exclude(ORIGIN)
        if self._layout.spaced:
            rows = _empty_to_null(rows.with_columns(cells.str.strip_chars_start(" ")))
        if self._layout.width == 1:
            spaces_only = rows.select(pl.first().str.contains(r"^[ \t]+$")).to_series()
            if quoted and spaces_only.any():
                return None  # Quoted spaces are data, and here they look like a blank row.
            rows = rows.filter(~spaces_only)
        elif all(column.has_nulls() for column in rows.get_columns()[:-1]):
            rows = rows.filter(pl.any_horizontal(cells.is_not_null()))
        if quoted:
            rows = _empty_to_null(rows)
        if any(rows[name].count() for name in self._surplus):
            return None
        return rows.drop(self._surplus) if self._surplus else rows


def _empty_to_null(rows: pl.DataFrame) -> pl.DataFrame:
    cells = pl.exclude(ORIGIN)
    return rows.with_columns(pl.when(cells != "").then(cells))
