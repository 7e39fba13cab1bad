"""What reading Parquet and reading Arrow share. PyArrow reads both, since Polars would map the whole file."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]

from towpath.data.formats.batches import origins, without_values
from towpath.data.values import JSON
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        # PyArrow reports a damaged file as an OSError without a number.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise StepError(f"{name} is cut short, damaged or not {kind}. Fetch it again, or set `format`.") from None


def numbered_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch], name: str, unused: Collection[str]) -> Rows:
    """The batches may lack the unused columns."""
    _check_schema(schema, name)
    record, used = 1, [column for column in schema.names if column not in unused]
    for batch in batches:
        if batch.num_rows:
            yield without_values(_frame(batch, used, record), schema.names, unused)
            record += batch.num_rows
    if record == 1:
        yield without_values(_frame(pa.RecordBatch.from_pylist([], schema), used, record), schema.names, unused)


def _check_schema(schema: pa.Schema, name: str) -> None:
    if len({*schema.names, ORIGIN}) <= len(schema.names):
        raise StepError(f"{name} has two columns of the same name, or one named {ORIGIN}. Rename the duplicate.")
    for field in schema:
        if not _is_supported(field.type):
            raise StepError(f"{name}, column '{field.name}': the type {field.type} is not supported. Store it as text.")


def _is_supported(dtype: pa.DataType) -> bool:
    lacking = pa.types.is_interval, pa.types.is_union, pa.types.is_decimal256, pa.types.is_run_end_encoded
    inner = (dtype.field(index).type for index in range(dtype.num_fields))
    return not any(test(dtype) for test in lacking) and all(map(_is_supported, inner))


def _frame(batch: pa.RecordBatch, names: list[str], record: int) -> pl.DataFrame:
    batch.select(names).validate(full=True)  # Polars trusts the offsets and the text that it is handed.
    columns = {name: _series(batch.column(name)) for name in names}
    return pl.DataFrame(columns | {ORIGIN: origins(range(record, record + batch.num_rows))})


def _series(values: pa.Array) -> pl.Series:
    if isinstance(values.type, pa.JsonType):
        return pl.Series(values.storage).ext.to(JSON)
    if isinstance(values.type, pa.UuidType):
        return pl.Series([each and str(UUID(bytes=each)) for each in values.storage.to_pylist()], dtype=pl.String)
    return pl.Series(values)
