"""Fixed-width records, with or without line ends."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from towpath.data.records.codec import Block, BrokenFile, Cells, Faults, Offsets, cut_short
from towpath.data.records.text import TextCodec, claim, concatenated, refuse_unclaimed, utf8
from towpath.definitions.format import Format, Record, RecordField


class Fixed(TextCodec):
    def __init__(self, format: Format) -> None:
        super().__init__(format)
        self._known = [(record.width, self._marks(record)) for _, record in format.every_record()]
        self._widths = {width for width, _ in self._known}

    def check_last_line(self, line: bytes, position: int) -> None:
        text = line.decode(self.format.encoding, "replace").removesuffix("\r")
        size = len(text.encode()) if self.counts_utf8_bytes else len(text)
        meant = [width for width, marks in self._known if marks and _has(marks, line, 0)]
        if size not in (meant or self._widths) and size < max(meant or self._widths):
            raise cut_short(position)

    def blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        return self._unbroken_blocks(chunks) if self.format.line_end == "none" else super().blocks(chunks)

    def _unbroken_blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        rest, position = b"", 1
        for chunk in self.without_bom(chunks):
            data = rest + chunk
            bounds = self._bounds(data, position)
            rest, count = data[bounds[-1] :], len(bounds) - 1
            if count:
                yield Block(data, bounds, np.arange(position, position + count))
            position += count
        if rest:
            raise cut_short(position, "Fetch the file again, or check the format's widths and `line_end`")

    def _bounds(self, data: bytes, position: int) -> Offsets:
        widest = max(self._widths)
        if len(self._widths) == 1:
            return np.arange(0, len(data) + 1, widest)
        bounds = [start := 0]
        while True:
            width = next((width for width, marks in self._known if _has(marks, data, start)), None)
            if width is None and start + widest <= len(data):
                raise BrokenFile(
                    f"record {position + len(bounds) - 1:,} is of no type of the format. Without line ends, there is"
                    " no telling where the next one starts"
                )
            if width is None or start + width > len(data):
                return np.array(bounds)
            bounds.append(start := start + width)

    def _marks(self, record: Record) -> list[tuple[int, bytes]]:
        return [
            (start, self._constant(field).encode(self.format.encoding))
            for field, start, _ in record.spans()
            if field.value is not None
        ]

    def _constant(self, field: RecordField) -> str:
        text = pl.Series([field.value])
        return str(self._padded(text, field, self.size(text)).item())

    def split(self, block: Block, types: Mapping[str, Record], faults: Faults) -> dict[str, Cells]:
        lines = self.lines(block, faults)
        found = {}
        for name, record in types.items():
            fixed = (span for span in record.spans() if span[0].value is not None)
            whole = self._filled_up(lines, record) if self.format.trailing_spaces == "optional" else lines
            rows = claim([self._cut(whole, start, width) == self._constant(f) for f, start, width in fixed], faults)
            found[name] = self._cells(whole if len(rows) == len(whole) else whole.gather(rows), rows, record)
        refuse_unclaimed([cells.rows for cells in found.values()], faults)
        return found

    def _filled_up(self, lines: pl.Series, record: Record) -> pl.Series:
        """A line that ends within a field that cannot end in spaces has lost more than those, and stays short."""
        sizes = self.size(lines).cast(pl.Int64)
        lacking = (record.width - sizes).clip(0)
        for field, start, width in record.spans():
            if field.on_the_right or field.padding != " ":
                lacking = lacking * ~sizes.is_between(start, start + width, closed="none")
        return lines.str.pad_end((lines.str.len_chars() + lacking).cast(pl.UInt64), " ")

    def _cut(self, lines: pl.Series, start: int, width: int) -> pl.Series:
        if self.counts_utf8_bytes:
            return utf8(lines.cast(pl.Binary).bin.slice(start, width))
        return lines.str.slice(start, width)

    def _cells(self, lines: pl.Series, rows: Offsets, record: Record) -> Cells:
        cells = Cells(rows, {}, Faults(len(rows)))
        sizes, reason = self.size(lines), f"it is not {record.width} {self.format.widths} long"
        if self.format.trailing_spaces == "required" and record.fields[-1].padding == " ":
            advice = "if its sender drops the spaces at the end, set `trailing_spaces: optional`"
            cells.faults.add(sizes < record.width, None, f"{reason}; {advice}")
        cells.faults.add(sizes != record.width, None, reason)
        for index, (field, start, width) in enumerate(record.spans()):
            if field.is_column or field.holds:
                text = self._cut(lines, start, width)
                if text.has_nulls():
                    cells.faults.add(text.is_null(), field.label, "a character lies across its edge; check `widths`")
                # Zeros may belong to the value, so text keeps them.
                if not field.padding.isdigit():
                    strip = text.str.strip_chars_start if field.on_the_right else text.str.strip_chars_end
                    text = strip(field.padding)
                cells.texts[index] = text
        return cells

    def assemble(self, record: Record, texts: list[pl.Series], faults: Faults) -> pl.Series:
        parts = []
        for field, text in zip(record.fields, texts, strict=True):
            if field.is_column and field.padding != " " and not field.padding.isdigit():
                touches = text.str.starts_with if field.on_the_right else text.str.ends_with
                faults.add(touches(field.padding), field.label, "a part of the value would be taken for padding")
            if text.has_nulls():
                # A blank is not zero.
                text = text.fill_null(" " * (field.width or 0) if field.is_numeric and field.padding == "0" else "")
            self.check_width(sizes := self.size(text), field, faults)
            parts.append(self._padded(text, field, sizes))
        lines = concatenated(parts)
        self.check_characters(lines, record.fields, texts, faults)
        return lines

    def _padded(self, text: pl.Series, field: RecordField, sizes: pl.Series) -> pl.Series:
        width = field.width or 0
        if sizes.min() == width:
            return text
        if field.is_numeric and field.padding == "0":
            if field.sign == "leading":
                return text.str.head(1) + text.str.slice(1).str.pad_start(width - 1, "0")
            if text.str.starts_with("-").any():  # Only then, since it takes twice as long as padding.
                return text.str.zfill(width)
        pad = text.str.pad_start if field.on_the_right else text.str.pad_end
        if self.counts_utf8_bytes and (characters := text.str.len_chars()).sum() != sizes.sum():
            widths = (characters.cast(pl.Int64) - sizes + width).clip(0).cast(pl.UInt64)
            return pad(widths, field.padding)
        return pad(width, field.padding)


def _has(marks: list[tuple[int, bytes]], data: bytes, start: int) -> bool:
    return all(data.startswith(mark, start + offset) for offset, mark in marks)
