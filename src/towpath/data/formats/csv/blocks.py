"""CSV a block at a time, by Polars.

Polars pads short rows, drops misplaced quotes and takes a lone CR for text, all silently. So it is only believed about
bytes that are shown to have none of these.
"""

import re
from collections.abc import Collection, Generator, Iterable
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from towpath.data.formats.batches import origins, without_values
from towpath.data.formats.csv.layout import Layout
from towpath.sdk import ORIGIN

if TYPE_CHECKING:
    from towpath.data.formats.csv.survey import Survey

# Polars takes the width from the first row, and some first bytes, such as x^, for a BOM or a sign of compression.
_HARMLESS_START = re.compile(rb'["0-9A-Za-wyz]')


class Block(NamedTuple):
    text: bytes
    quoted: bool
    has_cr: bool
    survey: "Survey | None"


class BlockParser:
    def __init__(self, layout: Layout, unused: Collection[str]) -> None:
        self._layout, self._unused = layout, unused
        self._surplus = [f"{ORIGIN}{index}" for index in range(len(layout.names), layout.width)]
        self._schema = pl.Schema(dict.fromkeys([*layout.names, *self._surplus], pl.String))
        self._harmless_row = b'""' + layout.delimiter.encode() * (layout.width - 1) + b"\n"
        # Leaving columns out takes a survey, which costs as much as parsing half of them.
        skips = 2 * len(unused) >= layout.width > 1 and not (layout.spaced or self._surplus)
        self._only = [n for n, name in enumerate(layout.names) if name not in unused] or [0] if skips else None

    def examined(self, text: bytes) -> Block:
        quoted, has_cr = b'"' in text, b"\r" in text
        return Block(text, quoted, has_cr, self._survey(text) if quoted or has_cr or self._only else None)

    def between_records(self, texts: Iterable[bytes]) -> Generator[Block]:
        """The same bytes. Where they are regular, no block ends inside a record."""
        rest = b""
        for more in texts:
            block = self.examined(text := rest + more)
            size = block.survey.size if block.survey else len(text)
            rest = text[size:]
            yield block._replace(text=text[:size])
        if rest:
            yield self.examined(rest)

    def parse(self, block: Block, first_row: int) -> tuple[pl.DataFrame, int, int] | None:
        """The complete records, and how many rows and bytes they took; None if any is irregular."""
        text, quoted, has_cr, found = block
        if quoted and (self._layout.spaced or not found):
            return None
        size = found.size if found else len(text)
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if has_cr and not found else text[:size]
        try:
            cells = self._cells(text)
        except pl.exceptions.PolarsError:
            return None
        # Polars itself refuses a long row, and a short one has no last cell.
        if self._only or cells.to_series(-1).has_nulls():
            found = found or self._survey(text)
            if not found:
                return None
        if found and len(found.filled) != cells.height:
            return None
        rows = self._tidy(cells.hstack([origins(range(first_row, first_row + cells.height))]), found, quoted)
        if rows is None or any(rows[name].count() for name in self._surplus):
            return None
        return without_values(rows, self._layout.names, self._unused), cells.height, size

    def _survey(self, block: bytes) -> "Survey | None":
        from towpath.data.formats.csv.survey import survey  # Plain files do without NumPy, which is slow to import.

        return survey(block, self._layout.delimiter, self._layout.width)

    def _cells(self, block: bytes) -> pl.DataFrame:
        lead = [] if _HARMLESS_START.match(block) else [self._harmless_row]
        cells = pl.scan_csv(
            b"".join([*lead, block]), has_header=False, schema=self._schema, separator=self._layout.delimiter
        )
        return (cells.select(pl.nth(self._only)) if self._only else cells).collect().slice(len(lead))

    def _tidy(self, rows: pl.DataFrame, found: "Survey | None", quoted: bool) -> pl.DataFrame | None:
        """Without blank rows, and without the spaces that follow delimiters."""
        cells = pl.exclude(ORIGIN)
        if found and not found.filled.all():
            rows = rows.filter(pl.Series(found.filled))
        if self._layout.spaced:
            rows = _empty_to_null(rows.with_columns(cells.str.strip_chars_start(" ")))
            rows = rows.filter(pl.any_horizontal(cells.is_not_null()))
        if self._layout.width == 1:
            spaces_only = rows.select(pl.first().str.contains(r"^[ \t]+$").fill_null(False)).to_series()
            if quoted and spaces_only.any():
                return None  # Quoted spaces are data, and here they look like a blank row.
            rows = rows.filter(~spaces_only)
        return _empty_to_null(rows) if found and found.empty_quoted else rows


def _empty_to_null(rows: pl.DataFrame) -> pl.DataFrame:
    cells = pl.exclude(ORIGIN)
    return rows.with_columns(pl.when(cells != "").then(cells))
