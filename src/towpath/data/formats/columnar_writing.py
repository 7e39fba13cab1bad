"""What writing Parquet and writing Arrow share: a stream of batches in types that other tools read."""

from collections.abc import Callable
from contextlib import closing
from itertools import chain

import polars as pl

from towpath.data.formats.batches import Backlog, rows_per_batch
from towpath.data.formats.contract import Target
from towpath.data.formats.json.kinds import Kind, kinds_in, typed
from towpath.data.one_pass import one_pass
from towpath.data.values import JSON, AnyType, significant_digits
from towpath.errors import StepError
from towpath.sdk import Rows


def sink(batches: Rows, write: Callable[[pl.LazyFrame, int], object]) -> None:
    """Hand the batches to one of Polars' streaming writers, with the number of rows that it may gather."""
    first = next(batches)
    size = rows_per_batch(first.width, first.estimated_size() / max(first.height, 1))
    with one_pass(chain([first], batches)) as rows:
        write(rows, size)


def portable(batches: Rows, target: Target) -> Rows:
    """The batches, with each JSON column in a plain type if one holds all of its values."""
    first = next(batches)
    if not first.width:
        raise StepError(f"{target.name} cannot be written, since the table has no columns.")
    batches = chain([first], batches)
    if pl.Int128 in first.dtypes or pl.UInt128 in first.dtypes:  # Only Polars knows these types.
        batches = (_without_int128(batch, target.name) for batch in batches)
    if any(_without_dictionaries(dtype) != dtype for dtype in first.dtypes):
        batches = (batch.with_columns(map(_only_present_values, batch)) for batch in batches)
    columns = {name: index for index, name in enumerate(first.columns) if first.dtypes[index] == JSON}
    if not columns:
        yield from batches
        return
    kinds = dict.fromkeys(columns, Kind(0))
    floats = dict.fromkeys(columns, True)
    with closing(Backlog(target.scratch)) as backlog:
        for batch in batches:
            sources = batch.select(pl.nth(list(columns.values())).ext.storage())
            for name, found in kinds_in(sources).items():
                kinds[name] |= found & ~Kind.ABSENT
                floats[name] = floats[name] and _fit_floats(sources[name].alias("text"))
            backlog.add(batch)
        plain = []
        for name, index in columns.items():
            source = pl.nth(index).ext.storage()
            as_float = floats[name] and Kind.OTHER in kinds[name]
            plain.append(
                (source.cast(pl.Float64, strict=False) if as_float else typed(source, kinds[name])).alias(name)
            )
        for batch in backlog:
            yield batch.with_columns(plain)


def _only_present_values(column: pl.Series) -> pl.Series:
    """An Enum, or categories inside a list, would be written with the values of rows that were filtered out."""
    return column if column.dtype == pl.Categorical else column.cast(_without_dictionaries(column.dtype), strict=False)


def _without_dictionaries(dtype: AnyType) -> AnyType:
    match dtype:
        case pl.Categorical() | pl.Enum():
            return pl.String()
        case pl.List():
            return pl.List(_without_dictionaries(dtype.inner))
        case pl.Array():
            return pl.Array(_without_dictionaries(dtype.inner), dtype.size)
        case pl.Map():
            return pl.Map(_without_dictionaries(dtype.key), _without_dictionaries(dtype.value))
        case pl.Struct():
            return pl.Struct({field.name: _without_dictionaries(field.dtype) for field in dtype.fields})
    return dtype


def _fit_floats(sources: pl.Series) -> bool:
    """Whether each is a number whose digits a float gives back."""
    sources = sources.filter(sources != "null")
    floats = sources.cast(pl.Float64, strict=False)
    return not floats.has_nulls() and significant_digits(sources).equals(significant_digits(floats.cast(pl.String)))


def _without_int128(batch: pl.DataFrame, name: str) -> pl.DataFrame:
    try:
        return batch.with_columns(pl.col(pl.Int128, pl.UInt128).cast(pl.Decimal(38, 0)))
    except pl.exceptions.PolarsError:
        raise StepError(f"{name} cannot hold an integer of more than 38 digits. Cast its column to text.") from None
