"""Making one table of the files that a glob matches."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import polars as pl

from towpath.data.columns import fold
from towpath.data.common_types import as_type, common_type
from towpath.data.formats.batches import Backlog
from towpath.data.values import JSON
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows


def same_columns(tables: Iterable[tuple[str, Rows]], *, may_lack: bool = False) -> Rows:
    """Later files may order and capitalise their columns differently from the first."""
    first_name, first = "", list[str]()
    for name, batches in tables:
        for batch in batches:
            first_name, first = first_name or name, first or batch.columns
            if batch.columns == first or may_lack:
                yield batch
                continue
            own = {fold(column): column for column in batch.columns}
            if lacking := [column for column in first if fold(column) not in own]:
                raise _differing(f"{name} lacks the column '{lacking[0]}' of {first_name}.")
            if not len(first) == len(own) == batch.width:
                raise _differing(f"{name} has other columns than {first_name}.")
            yield pl.DataFrame([batch[own[fold(column)]].alias(column) for column in first])


def _differing(what: str) -> StepError:
    return StepError(f"{what} Read such files in separate steps, and combine them with `union`.")


def one_schema(batches: Rows, scratch: Callable[[], Path]) -> Rows:
    """In typed formats a column's type may differ from file to file, so the last must be seen before the first goes."""
    seen: dict[str, list[pl.DataType]] = defaultdict(list)
    with closing(Backlog(scratch)) as backlog:
        for batch in batches:
            if batch.height or not backlog:
                backlog.add(batch)
                for name, dtype in batch.schema.items():
                    seen[name].append(dtype)
        schema = {name: common_type(dtypes) if len(dtypes) == len(backlog) else JSON for name, dtypes in seen.items()}
        schema[ORIGIN] = schema.pop(ORIGIN)
        for batch in backlog:
            yield pl.DataFrame([_column(batch, name, dtype) for name, dtype in schema.items()])


def _column(batch: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    if name not in batch.schema:
        return pl.repeat(None, batch.height, dtype=pl.String, eager=True).ext.to(JSON).alias(name)
    values = as_type(batch[name], dtype)
    # In a plain column a null was written out; in a JSON column it would stand for an absent key.
    return values.ext.storage().fill_null("null").ext.to(JSON) if dtype == JSON != batch.schema[name] else values
