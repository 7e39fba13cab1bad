"""Writing records as one file, with its header and trailer."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import numpy as np
import polars as pl

from towpath.data.columns import find
from towpath.data.records.codec import Faults, codec_of
from towpath.data.records.interleaving import interleaved
from towpath.data.records.totals import Totals
from towpath.data.records.values import write_value
from towpath.definitions.format import Format, Record
from towpath.sdk import ORIGIN, Rows, Step, StepError

Piece = tuple[bytes, int]
"""Bytes, and how many records they hold besides header and trailer."""


class Encoder:
    def __init__(self, format: Format, given: Mapping[str, Mapping[str, str]], step: Step) -> None:
        """`given` has the values of the header's and the trailer's own fields."""
        self._format, self._given, self._step = format, given, step
        self._codec, self._totals = codec_of(format), Totals(format)

    def write(self, inputs: Sequence[tuple[str, Rows]], *, in_source_order: bool) -> Iterator[Piece]:
        """Each input comes with the name of its record type."""
        streams = [self._records(rows, self._format.records[name]) for name, rows in inputs]
        body = self._body(interleaved(streams) if in_source_order else (each for rows in streams for each in rows))
        if self._format.header and any(field.holds for field in self._format.header.fields):
            yield from self._with_totals_first(body)
        else:
            yield self._end("header"), 0
            yield from body
        yield self._end("trailer"), 0

    def _body(self, batches: Rows) -> Iterator[Piece]:
        for batch in batches:
            content = self._codec.join(batch["record"])
            self._totals.add_records(content, batch.height)
            yield content, batch.height

    def _with_totals_first(self, body: Iterator[Piece]) -> Iterator[Piece]:
        with tempfile.TemporaryFile(dir=self._step.scratch) as waiting:
            sizes = [(waiting.write(content), count) for content, count in body]
            yield self._end("header"), 0
            waiting.seek(0)
            yield from ((waiting.read(size), count) for size, count in sizes)

    def _records(self, batches: Rows, record: Record) -> Rows:
        for batch in batches:
            if batch.shape == (0, 1):  # No rows, and no telling which columns they would have.
                continue
            columns = {name: batch.get_column(find(name, batch.columns)) for name in record.columns}
            if not batch.height:
                continue
            given = [columns[field.label] if field.is_column else None for field in record.fields]
            records, values = self._assemble(record, given, faults := Faults(batch.height))
            encoded = pl.DataFrame([records.alias("record"), batch[ORIGIN]])
            for rows, column, reason in faults.in_order():
                self._step.reject(batch[rows], pl.Series(np.ones(len(rows), np.bool_)), column=column, reason=reason)
            if faults.found:
                good = pl.Series(faults.good)
                encoded, values = encoded.filter(good), {name: each.filter(good) for name, each in values.items()}
            self._totals.add_values(values)
            yield encoded

    def _assemble(
        self, record: Record, given: Sequence[pl.Series | None], faults: Faults
    ) -> tuple[pl.Series, dict[str, pl.Series]]:
        texts, values = [], {}
        for field, column in zip(record.fields, given, strict=True):
            if column is None:
                texts.append(pl.repeat(field.value or "", len(faults.good), dtype=pl.String, eager=True))
            else:
                text, values[field.label] = write_value(column, field, faults)
                texts.append(text)
        return self._codec.assemble(record, texts, faults), values

    def _end(self, end: str) -> bytes:
        if not (record := self._format.ends.get(end)):
            return b""
        given: list[pl.Series | None] = []
        for field in record.fields:
            value = self._totals.value(field) if field.holds else self._given[end].get(field.label)
            text = f"{value:f}" if isinstance(value, Decimal) else None if value is None else str(value)
            given.append(pl.Series([text], dtype=pl.String) if field.holds or field.is_column else None)
            if field.public:
                self._step.report(**{f"{end}_{field.label}": value if isinstance(value, int) else text})
        records, _ = self._assemble(record, given, faults := Faults(1))
        for _, column, reason in faults.found:
            raise StepError(f"The {end}{f', field {column!r}' if column else ''}: {reason}.")
        return self._codec.join(records)
