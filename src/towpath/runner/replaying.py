"""What the steps of a replay do in place of their own work. `planning/replay.py` puts them there."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, cast

import msgspec
import polars as pl

from towpath.data.casting import cast_columns
from towpath.data.formats.batches import origins
from towpath.data.formats.csv import decimal_comma
from towpath.data.formats.csv.layout import Layout
from towpath.data.formats.csv.records import records
from towpath.data.inbox.settings import CollectSettings
from towpath.data.interfaces.base import json_records
from towpath.data.several_files import one_schema
from towpath.runner.context import RunningStep
from towpath.runner.error_store import LAYOUT
from towpath.runner.tables import read_table
from towpath.sdk import ORIGIN, Rows, Step, service
from towpath.sdk.step import BYTES
from towpath.services.files import From


@service(raw=True)
def read(*, where: From, step: Step) -> Rows:
    """Give the records that a reader has rejected, read again."""
    return _read_again(vars(where), step)


@service(raw=True)
def collect(*, settings: CollectSettings, step: Step) -> Rows:
    """Like `read`. The queue needs the step's own settings."""
    return _read_again(vars(settings), step)


@service(raw=True, outputs=[""])
def decode(
    *,
    format: dict[str, Any],
    discard: list[str] = [],  # noqa: B006
    attributes: dict[str, Any],
    step: Step,
) -> Iterator[pl.DataFrame | dict[str, pl.DataFrame]]:
    """Decode records again. Their file's header and trailer have been verified before."""
    from towpath.definitions.format import Format
    from towpath.runner.loose_records import decode_again

    step.report(**attributes)
    for batch in chain.from_iterable(_tables(step)):
        for tables in decode_again(Format.model_validate(format), batch["text"], batch[BYTES], batch[ORIGIN], step):
            yield tables if len(tables) > 1 else next(iter(tables.values()))


@service()
def recall(*, attributes: dict[str, Any], step: Step) -> None:
    """Report what the step did when the records first came, for the steps that look it up."""
    step.report(**attributes)


def _tables(step: Step) -> Iterator[Rows]:
    """Each has columns of its own."""
    running = cast(RunningStep, step)
    assert running.job.given
    for part in running.job.given.table or ():
        yield read_table([part], running.context.workplace.spool, running.context.origins)


def _read_again(settings: dict[str, Any], step: Step) -> Rows:
    chosen = (settings.get("resource") or {}) | {key: value for key, value in settings.items() if value is not None}
    batches = (batch for table in _tables(step) for batch in _rows(table, chosen.get("decimal") == ",", step))
    for batch in one_schema(_filled_or_last(batches), lambda: step.scratch):
        yield cast_columns(batch, chosen["types"], step) if chosen.get("types") and batch.width > 1 else batch


def _filled_or_last(batches: Rows) -> Rows:
    """A table without rows may lack columns, which would cost the others their types."""
    is_empty, batch = True, json_records.no_rows([])
    for batch in batches:
        if batch.height:
            is_empty = False
            yield batch
    if is_empty:
        yield batch


def _rows(table: Rows, has_decimal_comma: bool, step: Step) -> Rows:
    for batch in table:
        if LAYOUT not in batch.columns:
            yield batch
            continue
        texts = batch["text"].fill_null("")
        if layout := msgspec.json.decode(batch[LAYOUT][0]):
            rows = _split(texts, batch[ORIGIN], layout, step)
            yield rows.with_columns(decimal_comma.to_point(pl.exclude(ORIGIN))) if has_decimal_comma else rows
            continue
        blank = texts.str.strip_chars() == ""
        for origin in batch[ORIGIN].filter(blank):
            step.reject_record(origin, "", "it is empty")
        if documents := [text.encode() for text in texts.filter(~blank)]:
            sources = json_records.split(documents, batch[ORIGIN].filter(~blank), "the replay", step)
            yield from json_records.typed(sources, "the replay", step)


def _split(texts: pl.Series, numbers: pl.Series, written: dict[str, Any], step: Step) -> pl.DataFrame:
    layout, good, kept = Layout(**written), [], []
    for text, origin in zip(texts, numbers, strict=True):
        lines = (text + "\n").encode().splitlines(keepends=True)
        found = list(records(lines, layout.delimiter, spaced=layout.spaced))
        cells = found[0].cells if len(found) == 1 and len(found[0].raw) == sum(map(len, lines)) else None
        if cells and layout.fits(cells):
            good.append(cells)
            kept.append(origin)
        else:
            step.reject_record(origin, text, f"it is not one row of {len(layout.names)} cells", layout=written)
    columns = {name: [cells[index] or None for cells in good] for index, name in enumerate(layout.names)}
    return pl.DataFrame(columns, dict.fromkeys(layout.names, pl.String)).hstack([origins(kept)])
