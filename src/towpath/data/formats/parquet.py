"""Parquet."""

from towpath.data.formats.batches import rows_per_batch
from towpath.data.formats.columnar_writing import portable, sink
from towpath.data.formats.compression import uncompressed
from towpath.data.formats.contract import Format, ReadSettings, Source, Target, WriteSettings
from towpath.sdk import ORIGIN, Rows


def read(source: Source, settings: ReadSettings) -> Rows:
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    from towpath.data.formats.columnar_reading import numbered_batches, refusing_damage

    with (
        uncompressed(source, settings) as path,
        refusing_damage(source.name, "Parquet"),
        ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        row_bytes = max((group.total_byte_size / max(group.num_rows, 1) for group in groups), default=0)
        # A batch is held both as Arrow and as Polars' copy, and its text takes more room than in the file.
        size = rows_per_batch(file.metadata.num_columns, row_bytes) // 2 + 1
        batches = file.iter_batches(size, use_threads=False)
        for batch in numbered_batches(file.schema_arrow, batches, source.name):
            if batch.height:
                source.progress(batch[ORIGIN][-1] / max(file.metadata.num_rows, 1))
            yield batch


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    sink(portable(batches, target), lambda rows, size: rows.sink_parquet(target.file, row_group_size=size))


EXTENSIONS = (".parquet", ".pq")
FORMAT = Format("parquet", "record", read, write)
