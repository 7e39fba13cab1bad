"""Arrow IPC. Reads the file and the stream form alike, and writes the stream form to names that end in `.arrows`."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import polars as pl

from towpath.data.formats.batches import gathered, rows_per_batch
from towpath.data.formats.columnar_writing import portable, sink
from towpath.data.formats.compression import inner_extension, uncompressed
from towpath.data.formats.contract import Format, ReadSettings, Source, Target, WriteSettings
from towpath.sdk import Rows

_FILE_MAGIC = b"ARROW1"
_OLDEST = pl.CompatLevel.oldest()
"""Many readers lack the newer string views."""


def read(source: Source, settings: ReadSettings) -> Rows:
    import pyarrow as pa  # type: ignore[import-untyped]

    from towpath.data.formats.arrow_sizes import check_batches
    from towpath.data.formats.columnar_reading import numbered_batches, refusing_damage

    with uncompressed(source, settings) as path, refusing_damage(source.name, "Arrow"), pa.OSFile(str(path)) as file:
        is_file = file.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        check_batches(path, source.name, is_file=is_file)
        file.seek(0)
        reader = pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(file)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
        unused = set(source.unused(reader.schema.names))

        def with_progress() -> Iterator[pa.RecordBatch]:
            for done, batch in enumerate(batches, 1):
                source.progress(done / max(reader.num_record_batches, 1) if is_file else file.tell() / file.size())
                size = rows_per_batch(batch.num_columns, batch.get_total_buffer_size() / max(batch.num_rows, 1))
                yield from (batch.slice(start, size) for start in range(0, batch.num_rows, size))

        yield from gathered(numbered_batches(reader.schema, with_progress(), source.name, unused))


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    batches = map(_with_empty_nulls, portable(batches, target))
    if inner_extension(target.name) == ".arrows":
        _write_stream(batches, target)
    else:
        sink(batches, partial(_write_file, target))


def _with_empty_nulls(batch: pl.DataFrame) -> pl.DataFrame:
    """Polars makes a value null by marking it, so Arrow's bytes would still hold it."""
    return pl.DataFrame({column.name: _copied(column) for column in batch})


def _copied(column: pl.Series) -> pl.Series:
    """PyArrow's `take` copies nothing from beneath a null, at any depth."""
    if isinstance(column.dtype, pl.BaseExtension):
        return _copied(column.ext.storage()).ext.to(column.dtype)
    if not (column.has_nulls() or column.dtype.is_nested()):
        return column
    every_row = pl.int_range(column.len(), eager=True).to_arrow()
    return pl.Series(column.to_arrow(compat_level=_OLDEST).take(every_row))


def _write_file(target: Target, rows: pl.LazyFrame, batch_rows: int) -> None:
    # Polars queues many record batches, uncompressed, so each has to be small.
    rows.sink_ipc(target.file, compat_level=_OLDEST, record_batch_size=batch_rows // 8 + 1)


def _write_stream(batches: Rows, target: Target) -> None:
    import pyarrow as pa

    tables = (batch.to_arrow(compat_level=_OLDEST) for batch in batches)
    first = next(tables)
    with pa.ipc.new_stream(target.file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


EXTENSIONS = (".arrow", ".arrows", ".feather", ".ipc")
FORMAT = Format("arrow", "record", read, write)
