"""From decoded objects to a column of source text for each key."""

from collections.abc import Sequence
from itertools import chain, repeat

import msgspec
import polars as pl

from towpath.data.formats.batches import origins, rows_per_batch
from towpath.data.formats.limits import check_columns
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows

Object = dict[str, msgspec.Raw]


def source_texts(objects: list[Object], positions: Sequence[int], name: str) -> Rows:
    """Null stands for an absent key."""
    keys = dict.fromkeys(chain.from_iterable(objects))
    check_columns(len(keys), name)
    if ORIGIN in keys:
        raise StepError(f"{name} has a key, {ORIGIN}, that Towpath reserves. Rename it.")
    size = rows_per_batch(len(keys))
    for start in range(0, len(objects), size):
        part = objects[start : start + size]
        if len(objects) > size:
            keys = dict.fromkeys(chain.from_iterable(part))
        # No JSON text holds a NUL, so a column crosses to Polars as one value and is split there.
        joined = [b"\0".join(map(dict.get, part, repeat(key), repeat(b""))) for key in keys]
        cells = pl.Series(joined, dtype=pl.Binary).cast(pl.String).str.split("\0").explode().to_frame()
        texts = cells.select(pl.when(pl.first() != "").then(pl.first())).to_series()
        columns = {key: texts.slice(index * len(part), len(part)) for index, key in enumerate(keys)}
        yield pl.DataFrame(columns | {ORIGIN: origins(positions[start : start + size])})
