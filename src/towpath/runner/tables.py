"""Rows between stages: Arrow batches in the spool, each behind its length, so that they are read back one by one."""

import io
import os
from collections.abc import Iterator

import polars as pl

from towpath.data.columns import visible
from towpath.errors import StepError
from towpath.jobs import Part
from towpath.runner.origins import Origins
from towpath.sdk import ORIGIN, Rows
from towpath.spool import Spool

_MOST_ROWS = 50_000
"""Several batches are under way in a stage at once, and steps may make each much wider."""


def write_table(batches: Rows, spool: Spool, key: str, origins: Origins) -> Part:
    rows = 0
    with spool.create(key) as file:
        for batch in batches:
            buffer = io.BytesIO()
            batch.write_ipc_stream(buffer)
            file.write(buffer.tell().to_bytes(8) + batch.height.to_bytes(8))
            file.write(buffer.getbuffer())
            rows += batch.height
    return Part(key, rows, list(origins.sources))


def read_table(parts: list[Part], spool: Spool, origins: Origins) -> Rows:
    schema = None
    if not parts:
        yield pl.DataFrame(schema={ORIGIN: pl.UInt64})
    for part in parts:
        shift = origins.register(*part.sources)
        for batch in _batches(part, spool):
            schema = schema or batch.schema
            if batch.schema != schema:
                if dict(batch.schema) != dict(schema):
                    raise StepError(
                        "The runs of a sub-workflow gave different columns or types"
                        f" ({len(visible(schema))} and {len(visible(batch.columns))} columns)."
                        " End it with `select` or `cast`, so that each run gives the same."
                    )
                batch = batch.select(schema.names())
            yield batch.with_columns(pl.col(ORIGIN) + shift) if shift else batch


def _batches(part: Part, spool: Spool) -> Iterator[pl.DataFrame]:
    try:
        file, first_row = spool.open(part.key), 0
    except FileNotFoundError:
        raise StepError("The rows of an earlier step have expired. Start a new run.") from None
    with file:
        while head := file.read(16):
            size, height = int.from_bytes(head[:8]), int.from_bytes(head[8:])
            if part.only_row is None:
                batch = pl.read_ipc_stream(file.read(size))
                yield from batch.iter_slices(_MOST_ROWS) if height > _MOST_ROWS else [batch]
            elif part.only_row < first_row + height:
                yield pl.read_ipc_stream(file.read(size)).slice(part.only_row - first_row, 1)
                return
            else:
                file.seek(size, os.SEEK_CUR)
            first_row += height
