"""Delimited records, one on each line, so that a stray quote spoils no other record."""

from collections.abc import Mapping

import polars as pl

from towpath.data.records.codec import Block, Cells, Faults, cut_short
from towpath.data.records.text import TextCodec, claim, concatenated, refuse_unclaimed
from towpath.definitions.format import Record


class Delimited(TextCodec):
    def check_last_line(self, line: bytes, position: int) -> None:
        if self.format.last_line_end == "required" and not self.format.trailer:
            raise cut_short(
                position, "Fetch the file again. If its sender omits that line end: `last_line_end: optional`"
            )

    def split(self, block: Block, types: Mapping[str, Record], faults: Faults) -> dict[str, Cells]:
        values = self._values(self.lines(block, faults), faults)
        if all(len(record.fields) > 1 for record in types.values()):
            faults.add(values.list.len() == 1, None, "it lacks the format's `delimiter`")
        found = {}
        for name, record in types.items():
            fields = list(enumerate(record.fields))
            rows = claim([_nth(values, index) == f.value for index, f in fields if f.value is not None], faults)
            own = values if len(rows) == len(values) else values.gather(rows)
            cells = found[name] = Cells(rows, {}, Faults(len(rows)))
            cells.faults.add(own.list.len() != len(fields), None, f"it does not have {len(fields)} fields")
            for index, field in fields:
                if field.is_column or field.holds:
                    cells.texts[index] = _nth(own, index)
                    self.check_width(self.size(cells.texts[index]), field, cells.faults)
        refuse_unclaimed([cells.rows for cells in found.values()], faults)
        return found

    def _values(self, lines: pl.Series, faults: Faults) -> pl.Series:
        separator = self.format.separator
        if not (self.format.quotes and lines.str.contains('"', literal=True).any()):
            return lines.str.split(separator)
        mark, ended = f"\\x{ord(separator):02x}", lines + separator
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}][^{mark}]*|){mark}'
        faults.add(
            ~ended.str.contains(rf"\A(?:{cell})*\z"), None, "a quoted value is not closed, or goes on after it is"
        )
        value = pl.element().str.strip_suffix(separator)
        unquoted = value.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        return ended.str.extract_all(cell).list.eval(
            pl.when(value.str.starts_with('"')).then(unquoted).otherwise(value)
        )

    def assemble(self, record: Record, texts: list[pl.Series], faults: Faults) -> pl.Series:
        parts, separator = [], self.format.separator
        for field, text in zip(record.fields, texts, strict=True):
            text = text.fill_null("")
            self.check_width(self.size(text), field, faults)
            special = text.str.contains_any([separator, '"'] if self.format.quotes else [separator])
            if len(texts) == 1:  # An empty line is no record.
                special |= text == ""
            if not self.format.quotes:
                faults.add(special, field.label, "the value needs quotes, and the format has none")
            elif special.any():
                text = ('"' + text.str.replace_all('"', '""', literal=True) + '"').zip_with(special, text)
            parts.append(text)
        lines = concatenated(parts, separator)
        self.check_characters(lines, record.fields, texts, faults)
        return lines


def _nth(values: pl.Series, index: int) -> pl.Series:
    return values.list.get(index, null_on_oob=True)
