"""Reads each block with Polars as far as it is regular, and the rest of it record by record."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from itertools import chain

import polars as pl

from towpath.data.formats import totals
from towpath.data.formats.batches import origins, without_values
from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.csv import decimal_comma
from towpath.data.formats.csv.blocks import Block, BlockParser
from towpath.data.formats.csv.ending import Ending
from towpath.data.formats.csv.layout import Layout, detect, unclosed_quote
from towpath.data.formats.csv.records import Record, records
from towpath.data.formats.limits import check_record_size
from towpath.data.formats.overlap import ahead
from towpath.data.formats.text import line_blocks, undecodable, utf8_chunks
from towpath.sdk import ORIGIN, Rows

_HEAD_BYTES = 1 << 20
_LONG_RECORD_ADVICE = "Look there for a quote that is never closed."


def read(usual_delimiter: str, source: Source, settings: ReadSettings) -> Rows:
    blocks = line_blocks(utf8_chunks(source, settings))
    head = _head(blocks, source)
    layout = detect(head, source.name, usual_delimiter, settings)
    reader = _Reader(source, settings, layout)
    examined = reader.parser.between_records(chain([head[layout.offset :]], blocks))
    in_doubt = [] if settings.decimal else decimal_comma.columns_in_doubt(head, layout, reader.unused)
    is_small, empty = len(head) < _HEAD_BYTES, True
    del head
    ending, held = Ending(layout), None
    with closing(examined if is_small else ahead(examined)) as pieces:
        for block in pieces:
            batch = reader.take(block)
            ending.add(block.text)
            if settings.decimal == ",":
                batch = batch.with_columns(decimal_comma.to_point(pl.col(pl.String)))
            if settings.totals_row == "skip":
                batch = batch if held is None else held.vstack(batch)
                batch, held = batch.head(-totals.LAST_ROWS), batch.tail(totals.LAST_ROWS)
            decimal_comma.refuse_grouped(batch, in_doubt, source.name)
            if batch.height:
                empty = False
                yield batch
    if reader.unfinished:
        raise unclosed_quote(source.name, reader.row)
    skipped = totals.row_to_skip(ending.upwards(reader.row), ending.is_whole_file, source.name, settings)
    reader.refuse_notes(above=skipped or reader.row)
    if held is not None:
        held = held.filter(pl.col(ORIGIN) < (skipped or reader.row))
        decimal_comma.refuse_grouped(held, in_doubt, source.name)
        yield held
    elif empty:
        yield batch


def _head(blocks: Iterator[bytes], source: Source) -> bytes:
    head = b""
    for block in blocks:
        head += block
        if len(head) >= _HEAD_BYTES:
            break
    if not head.endswith((b"\n", b"\r")):
        check_record_size(len(head), source.name, "If it is not CSV, set `format`.")
    return head


class _Reader:
    def __init__(self, source: Source, settings: ReadSettings, layout: Layout) -> None:
        self._source = source
        self._settings = settings
        self._layout = layout
        self.unused = set(source.unused(layout.names))
        self.parser = BlockParser(layout, self.unused)
        self.row = layout.first_row
        self.unfinished = b""
        """The start of a record whose quoted cell goes on in the next block."""
        self._notes: deque[tuple[int, Record]] = deque()
        """Rows of one cell, which are no bad rows if they turn out to stand below skipped totals."""

    def refuse_notes(self, above: int) -> None:
        while self._notes and self._notes[0][0] < above:
            self._refuse(*self._notes.popleft())

    def _refuse(self, row: int, record: Record) -> None:
        self._source.bad_record(
            row, record.raw.decode().rstrip("\r\n"), self._fault(row, record.cells), vars(self._layout)
        )

    def take(self, block: Block) -> pl.DataFrame:
        if self.unfinished and not block.quoted:  # After a stray quote, the parser would hold each of these lines.
            self.unfinished += block.text
            self._check_size(self.unfinished)
            return self._rows_of([], [])
        if self.unfinished:
            block, self.unfinished = self.parser.examined(self.unfinished + block.text), b""
        if (text := block.text) and not text.endswith((b"\n", b"\r")):
            self._check_size(text)
        parsed = self.parser.parse(block, self.row)
        if parsed is None:
            return self._take_records(text)
        batch, rows, size = parsed
        self.row += rows
        return batch if size == len(text) else batch.vstack(self._take_records(text[size:]))

    def _take_records(self, block: bytes) -> pl.DataFrame:
        layout = self._layout
        good: list[list[str]] = []
        positions: list[int] = []
        size = 0
        try:
            for record in records(block.splitlines(keepends=True), layout.delimiter, spaced=layout.spaced):
                cells, raw = record
                if cells and layout.fits(cells):
                    good.append(cells)
                    positions.append(self.row)
                elif cells and len(cells) == 1 and self._settings.totals_row == "skip":
                    self._notes.append((self.row, record))
                    if len(self._notes) == totals.LAST_ROWS:
                        self._refuse(*self._notes.popleft())
                elif cells != []:
                    self.refuse_notes(above=self.row)
                    self._refuse(self.row, record)
                self.row += 1
                size += len(raw)
        except UnicodeDecodeError:
            raise undecodable(f"{self._source.name}, row {self.row}", self._settings) from None
        self.unfinished = block[size:]
        self._check_size(self.unfinished)
        return self._rows_of(good, positions)

    def _rows_of(self, good: list[list[str]], positions: list[int]) -> pl.DataFrame:
        names = self._layout.names
        columns = {name: [cells[index] or None for cells in good] for index, name in enumerate(names)}
        rows = pl.DataFrame(columns, dict.fromkeys(names, pl.String)).hstack([origins(positions)])
        return without_values(rows, names, self.unused)

    def _check_size(self, record: bytes) -> None:
        check_record_size(len(record), f"{self._source.name}, row {self.row}", _LONG_RECORD_ADVICE)

    def _fault(self, row: int, cells: list[str] | None) -> str:
        if cells is None:
            return (
                "a quoted cell is not closed, or goes on after its closing quote (a quote inside it is written twice)"
            )
        columns = len(self._layout.names)
        fault = f"it has {len(cells)} cell{'s' * (len(cells) != 1)} instead of {columns}"
        if len(cells) == columns:
            fault = "it has one cell fewer than the other rows"
        if row < self._layout.first_row + 5:
            fault += " (if the header was misread, set `skip_rows` or `delimiter`)"
        return fault
