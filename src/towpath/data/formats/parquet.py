"""Parquet."""

from contextlib import closing

from towpath.data.formats.batches import gathered
from towpath.data.formats.columnar_writing import portable, sink
from towpath.data.formats.compression import uncompressed
from towpath.data.formats.contract import Format, ReadSettings, Source, Target, WriteSettings
from towpath.data.formats.overlap import ahead
from towpath.sdk import ORIGIN, Rows


def read(source: Source, settings: ReadSettings) -> Rows:
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    from towpath.data.formats.columnar_reading import numbered_batches, refusing_damage
    from towpath.data.formats.parquet_sizes import batch_sizes

    with (
        uncompressed(source, settings) as path,
        refusing_damage(source.name, "Parquet"),
        ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True) as file,
    ):
        schema = file.schema_arrow
        unused = set(source.unused(schema.names))
        used = [name for name in schema.names if name not in unused] or schema.names[:1]
        unpacked = (
            batch
            for groups, size in batch_sizes(path, file.metadata, used)
            for batch in file.iter_batches(size, groups, used if unused else None, use_threads=False)
        )
        with closing(ahead(unpacked)) as batches:
            for batch in gathered(numbered_batches(schema, batches, source.name, unused)):
                if batch.height:
                    source.progress(batch[ORIGIN][-1] / max(file.metadata.num_rows, 1))
                yield batch


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    sink(portable(batches, target), lambda rows, size: rows.sink_parquet(target.file, row_group_size=size))


EXTENSIONS = (".parquet", ".pq")
FORMAT = Format("parquet", "record", read, write)
