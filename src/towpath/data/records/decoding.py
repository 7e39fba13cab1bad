"""Reading one file's records, and verifying its header and trailer."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from towpath.data.formats.batches import rows_per_batch
from towpath.data.records.codec import Block, BrokenFile, Cells, Faults, codec_of
from towpath.data.records.totals import Totals
from towpath.data.records.values import read_value
from towpath.definitions.format import Format, Record, RecordField
from towpath.sdk import ORIGIN, Step, StepError
from towpath.sdk.step import BYTES

Tables = dict[str, pl.DataFrame]

_NO_RECORDS = Block.of([], np.arange(0))


class Decoder:
    def __init__(self, format: Format, step: Step) -> None:
        self._format, self._step, self._codec = format, step, codec_of(format)
        self._most = rows_per_batch(max(len(record.fields) for record in format.records.values()))

    def read(self, chunks: Iterator[bytes], name: str) -> Iterator[Tables]:
        """At least once, a table for each record type. The file is sound only if the last has come without an error."""
        try:
            yield from self._read(chunks, self._step.origin(name, "record"), name)
        except BrokenFile as error:
            raise StepError(f"{name}: {error}.") from None

    def read_loose(self, block: Block) -> Tables:
        """Records without their file, so nothing is verified. Their positions are their origins."""
        return self._tables(block, 0, Totals(self._format))

    def _read(self, chunks: Iterator[bytes], origin: int, name: str) -> Iterator[Tables]:
        format, totals = self._format, Totals(self._format)
        stated: dict[str, dict[int, Any]] = {}
        last, rejected = _NO_RECORDS, 0
        for block, following in pairwise(chain(self._codec.blocks(chunks), [_NO_RECORDS])):
            if format.header and not stated:
                stated["header"] = self._end(block.part(0, 1), "header", format.header)
                block = block.part(1, len(block))
            if format.trailer and len(block) and following is _NO_RECORDS:
                block, last = block.part(0, len(block) - 1), block.part(len(block) - 1, len(block))
            for part in block.parts(self._most):
                tables = self._tables(part, origin, totals)
                rejected += len(part) - sum(map(len, tables.values()))
                yield tables
        if format.header and not stated:
            raise BrokenFile("it is empty, so its header is missing. Fetch the file again")
        if format.trailer:
            stated["trailer"] = self._end(last, "trailer", format.trailer)
        self._verify(stated, totals, rejected, name)
        if not totals.count:
            yield self._tables(_NO_RECORDS, origin, totals)

    def _tables(self, block: Block, origin: int, totals: Totals) -> Tables:
        totals.add_records(block.content, len(block))
        faults, tables = Faults(len(block)), {}
        for name, cells in self._codec.split(block, self._format.records, faults).items():
            columns = {values.name: values for values in _values(cells, self._format.records[name]).values()}
            # The sender's sum covers the records that are rejected here too.
            totals.add_values(columns)
            table = pl.DataFrame(
                [*columns.values(), pl.Series(ORIGIN, block.positions[cells.rows] + origin, pl.UInt64)]
            )
            tables[name] = table.filter(pl.Series(cells.faults.good)) if cells.faults.found else table
            for rows, column, reason in cells.faults.found:
                faults.add_at(cells.rows[rows], column, reason)
        for rows, column, reason in faults.in_order():
            contents = pl.Series(BYTES, [block.record(row) for row in rows], pl.Binary)
            texts = pl.Series("text", map(self._codec.raw_text, contents))
            bad = pl.DataFrame([texts, contents, pl.Series(ORIGIN, block.positions[rows] + origin, pl.UInt64)])
            self._step.reject(bad, pl.repeat(True, len(rows), eager=True), column=column, reason=reason)
        return tables

    def _end(self, block: Block, end: str, record: Record) -> dict[int, Any]:
        """The values of a header or trailer, by the index of their field."""
        advice = "The file may be cut short, or of another format"
        advice += " or `delimiter`" if self._format.layout == "delimited" else ""
        if not len(block):
            raise BrokenFile(f"its {end} is missing. {advice}")
        cells = self._codec.split(block, {end: record}, Faults(1))[end]
        if not len(cells.rows):
            raise BrokenFile(f"its {end} is missing: record {block.positions[0]:,} is none. {advice}")
        values = _values(cells, record)
        for _, column, reason in cells.faults.found:
            place = f"record {block.positions[0]:,}" + (f", field '{column}'" if column else "")
            raise BrokenFile(f"its {end} is missing or damaged ({place}: {reason}). {advice}")
        return {index: each.item() for index, each in values.items()}

    def _verify(self, stated: dict[str, dict[int, Any]], totals: Totals, rejected: int, name: str) -> None:
        fields = [
            (end, self._format.ends[end].fields[index], value)
            for end, values in stated.items()
            for index, value in values.items()
        ]
        for end, field, value in sorted(fields, key=lambda each: not (each[1].holds or "").startswith("count")):
            if not field.holds or _same(value, found := totals.value(field)):
                continue
            if field.holds.startswith("count"):
                cause = f"Stray lines count too, and {rejected:,} could not be read. " if rejected else ""
                raise BrokenFile(
                    f"its {end} counts {value:,} records, but it has {found:,}. {cause}Fetch the file again"
                )
            if field.holds == "sum" and rejected and totals.has_checksum:
                # The checksum has to match all the same, and shows that the file is as it was sent.
                self._step.log(f"{name}: rejected records keep {_total(field)} from being verified.", level="warning")
                continue
            cause = "Rejected records may be the cause. " if field.holds == "sum" and rejected else ""
            raise BrokenFile(f"{_total(field)} in its {end} does not match its records. {cause}Fetch the file again")
        self._step.report(**{f"{end}_{field.label}": _plain(value) for end, field, value in fields if field.public})


def _values(cells: Cells, record: Record) -> dict[int, pl.Series]:
    return {index: read_value(text, record.fields[index], cells.faults) for index, text in cells.texts.items()}


def _same(stated: object, found: object) -> bool:
    """A checksum in hexadecimal is a number, with or without its leading zeros."""
    if isinstance(found, str):
        return str(stated).strip().lower().lstrip("0") == found.lower().lstrip("0")
    return stated == found


def _total(field: RecordField) -> str:
    return {"crc32": "the CRC-32", "sha256": "the SHA-256"}.get(field.holds or "", f"the sum of '{field.of}'")


def _plain(value: object) -> object:
    return f"{value:f}" if isinstance(value, Decimal) else value
