"""What the fixed-width and the delimited layout share: lines, encodings and telling record types apart."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl

from towpath.data.records.codec import Block, BrokenFile, Faults, Offsets, too_long
from towpath.definitions.format import Format, RecordField

_END_OF_FILE_MARK = "\x1a"
_UNKNOWN_TYPE = "it lacks the fixed values that the format gives its records"


class TextCodec:
    def __init__(self, format: Format) -> None:
        self.format = format
        self.is_utf8 = codecs.lookup(format.encoding).name == "utf-8"
        self.counts_utf8_bytes = self.is_utf8 and format.widths == "bytes"
        self._line_end = {"lf": "\n", "crlf": "\r\n", "none": ""}[format.line_end]
        self._cr, self._lf, self._end_mark = f"\r\n{_END_OF_FILE_MARK}".encode(format.encoding)

    def check_last_line(self, line: bytes, position: int) -> None:
        """Raise if a last line that has no line end may have been cut."""

    def blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        rest, position = b"", 1
        for chunk in self.without_bom(chunks):
            data = rest + chunk
            bounds = np.concatenate(([0], np.flatnonzero(np.frombuffer(data, np.uint8) == self._lf) + 1))
            rest = data[bounds[-1] :]
            block = Block(data, bounds, np.arange(position, position + len(bounds) - 1))
            sizes = np.append(self._sizes(block), len(rest.removesuffix(bytes([self._cr]))))
            if len(long := np.flatnonzero(sizes > self.format.max_record_bytes)):
                raise too_long(position + int(long[0]), self.format)
            position += len(block)
            if len(filled := np.flatnonzero(sizes[:-1])) < len(block):
                block = Block.of([block.record(index) for index in filled.tolist()], block.positions[filled])
            if len(block):
                yield block
        if (rest := rest.removesuffix(bytes([self._end_mark]))) not in (b"", bytes([self._cr])):
            if position == 1 and self._cr in rest[:-1]:
                raise BrokenFile("its lines end in CR alone. Have it sent with LF or CRLF")
            self.check_last_line(rest, position)
            yield Block.of([rest], np.array([position]))

    def without_bom(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        head = b""
        while len(head) < len(codecs.BOM_UTF8) and (chunk := next(chunks, None)) is not None:
            head += chunk
        # Record by record, such a file would pass in part, with other values.
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise BrokenFile(f"it starts as UTF-16 does. Have it sent as {self.format.encoding}")
        if head.startswith(codecs.BOM_UTF8) and not self.is_utf8:
            raise BrokenFile(f"it starts as UTF-8 does, and the format's `encoding` is {self.format.encoding}")
        return chain([head.removeprefix(codecs.BOM_UTF8) if self.is_utf8 else head], chunks)

    def _sizes(self, block: Block) -> Offsets:
        """Of each record without its line end."""
        sizes: Offsets = np.diff(block.bounds)
        if self._line_end and len(block):
            codes = np.frombuffer(block.data, np.uint8)
            # Only a file's last record, which is a block of its own, can lack its LF.
            sizes -= int(codes[block.bounds[-1] - 1] == self._lf)
            if self._cr in block.data:
                sizes -= (sizes > 0) & (codes[block.bounds[:-1] + sizes - 1] == self._cr)
        return sizes

    def lines(self, block: Block, faults: Faults) -> pl.Series:
        """Null for a record that is not in the format's encoding."""
        sizes = self._sizes(block)
        if self.is_utf8 or (self._lf == ord("\n") and block.data.isascii()):
            lines = utf8(_sliced(block, sizes))
        else:
            text = block.data.decode(self.format.encoding, "replace")
            spans = zip(pairwise(block.bounds.tolist()), sizes.tolist(), strict=True)
            lines = pl.Series([text[start : start + size] for (start, _), size in spans], dtype=pl.String)
            lines = lines.set(lines.str.contains("\ufffd", literal=True), None)
        faults.add(lines.is_null(), None, f"it is not {self.format.encoding}; check the format's `encoding`")
        if self._line_end and self._cr in block.data:
            faults.add(lines.str.contains("\r", literal=True), None, "it has a CR that is no part of its line end")
        return lines.alias("")

    def raw_text(self, record: bytes) -> str:
        text = record.decode(self.format.encoding, "backslashreplace")
        return text.removesuffix("\n").removesuffix("\r") if self._line_end else text

    def size(self, texts: pl.Series) -> pl.Series:
        return texts.str.len_bytes() if self.counts_utf8_bytes else texts.str.len_chars()

    def check_width(self, sizes: pl.Series, field: RecordField, faults: Faults) -> None:
        if field.width:
            faults.add(sizes > field.width, field.label, f"the value does not fit the width of {field.width}")

    def check_characters(
        self, lines: pl.Series, fields: Sequence[RecordField], texts: Sequence[pl.Series], faults: Faults
    ) -> None:
        """Whole lines are searched first, since nearly all are sound."""
        rules = {"[\r\n]": "the value holds a line end"} if self._line_end else {}
        if not self.is_utf8:
            known = "".join(
                f"\\x{{{ord(each):x}}}" for each in bytes(range(256)).decode(self.format.encoding, "ignore")
            )
            rules[f"[^{known}]"] = f"{self.format.encoding} lacks one of the value's characters"
        for pattern, reason in rules.items():
            if lines.str.contains(pattern).any():
                for field, text in zip(fields, texts, strict=True):
                    faults.add(text.str.contains(pattern), field.label, reason)

    def join(self, records: pl.Series) -> bytes:
        if records.is_empty():
            return b""
        joined = records.append(pl.Series([""])).str.join(self._line_end)
        data: bytes = joined.cast(pl.Binary).item() if self.is_utf8 else joined.item().encode(self.format.encoding)
        return data


def _sliced(block: Block, sizes: Offsets) -> pl.Series:
    """The first `sizes` bytes of each record."""
    lengths = np.diff(block.bounds)
    if len(block) and lengths.min() == lengths.max() and sizes.min() == sizes.max():  # These need no copy.
        matrix = pl.Series(np.frombuffer(block.content, np.uint8)).reshape((len(block), int(lengths[0])))
        return matrix.cast(pl.List(pl.UInt8)).cast(pl.Binary).bin.head(int(sizes[0]))
    data = pl.lit(pl.Series([bytes(block.content)], dtype=pl.Binary))
    return pl.select(data.bin.slice(pl.Series(block.bounds[:-1] - block.bounds[0]), pl.Series(sizes))).to_series()


def utf8(values: pl.Series) -> pl.Series:
    """Null where the bytes are not UTF-8."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series(map(_decoded, values), dtype=pl.String)


def _decoded(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return None


def claim(matches: Sequence[pl.Series], faults: Faults) -> Offsets:
    """The sound rows that have all the fixed values of a record type."""
    fitting = faults.good.copy()
    for match in matches:
        fitting &= match.fill_null(False).to_numpy()
    return np.flatnonzero(fitting)


def refuse_unclaimed(claimed: Sequence[Offsets], faults: Faults) -> None:
    if sum(map(len, claimed)) < faults.good.sum():
        faults.add_at(np.setdiff1d(np.flatnonzero(faults.good), np.concatenate(claimed)), None, _UNKNOWN_TYPE)


def concatenated(parts: Sequence[pl.Series], separator: str = "") -> pl.Series:
    cells = pl.DataFrame({str(index): part for index, part in enumerate(parts)})
    return cells.select(pl.concat_str(pl.all(), separator=separator)).to_series()
