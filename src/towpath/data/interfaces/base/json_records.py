"""Rows from and to JSON documents that travel one by one, through the same code as a JSON file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.json.reader import settle_types
from towpath.data.formats.json.records import from_lines
from towpath.data.formats.json.writer import as_objects
from towpath.data.interfaces.base.sampling import enough_for
from towpath.sdk import ORIGIN, Rows, Step, StepError


def split(documents: Sequence[bytes], numbers: pl.Series, name: str, step: Step) -> Rows:
    """A column of JSON source text for each key. `numbers` are the origins of the documents, which are UTF-8."""

    def reject(line: int, text: str, reason: str) -> None:
        step.reject_record(numbers[line - 1], text, reason.partition(" (")[0])

    block = b"\n".join([*documents, b""])
    if block.count(b"\n") > len(documents) or b"\r" in block:
        # A tab is as valid as a line end between values, and as invalid inside a string.
        block = b"".join(each.replace(b"\n", b"\t").replace(b"\r", b"\t") + b"\n" for each in documents)
    source = Source(Path(), name, lambda: step.scratch, lambda done: None, reject)
    for batch in from_lines(iter([block]), source, ReadSettings()):
        yield batch.with_columns(numbers.gather(batch[ORIGIN] - 1).alias(ORIGIN))


def typed(batches: Rows, name: str, step: Step) -> Rows:
    """Any document may bring a new key or type, so no row leaves before the last batch has come."""
    source = Source(Path(), name, lambda: step.scratch, lambda done: None, lambda *bad: None)
    return settle_types(enough_for(step, batches, len), source, "line")


def with_column(sources: pl.DataFrame, name: str, source_text: pl.Series, setting: str) -> pl.DataFrame:
    if name in sources.columns:
        raise StepError(f"The documents have a field '{name}' of their own. Change `{setting}`.")
    return pl.DataFrame([*sources.drop(ORIGIN), source_text.alias(name), sources[ORIGIN]])


def no_rows(columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([*(pl.Series(name, dtype=pl.String) for name in columns), origins([])])


def documents(rows: pl.DataFrame) -> pl.Series:
    """Each row as a JSON object."""
    return as_objects(rows.drop(ORIGIN, strict=False)).alias("document")
