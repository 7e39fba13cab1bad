"""How many rows of a Parquet file can be unpacked at once. Its own sizes count a repeated value only once."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow.parquet import ColumnChunkMetaData, FileMetaData, ParquetFile  # type: ignore[import-untyped]

from towpath.data.formats.batches import BATCH_BYTES, rows_per_batch

_WORST_BATCH_BYTES = 2 * BATCH_BYTES
"""If every cell were its column's longest. It is generous, so that one long cell does not make all batches tiny."""
_VALUE_BYTES = 8


def batch_sizes(path: Path, metadata: FileMetaData, columns: Sequence[str]) -> Iterator[tuple[range, int]]:
    """Runs of row groups, each with the rows that a batch of these columns may have."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    row_bytes = max((group.total_byte_size / max(group.num_rows, 1) for group in groups), default=0)
    # A batch is held both as Arrow and as Polars' copy, and its text takes more room than in the file.
    usual = rows_per_batch(metadata.num_columns, row_bytes) // 2 + 1
    tops = {name.partition(".")[0] for name in columns}
    leaves = [n for n in range(metadata.num_columns) if metadata.schema.column(n).path.partition(".")[0] in tops]
    span = max(usual * len(groups) // max(metadata.num_rows, 1), 1)
    for start in range(0, len(groups), span):
        run = range(start, min(start + span, len(groups)))
        worst = max(_worst_row_bytes(path, metadata, group, leaves, usual) for group in run)
        yield run, min(usual, int(_WORST_BATCH_BYTES / max(worst, 1)) + 1)


def _worst_row_bytes(path: Path, metadata: FileMetaData, index: int, leaves: list[int], usual: int) -> float:
    group, total = metadata.row_group(index), 0.0
    for leaf in leaves:
        chunk = group.column(leaf)
        longest = max(metadata.schema.column(leaf).length, _VALUE_BYTES)
        if chunk.physical_type == "BYTE_ARRAY" and "DICTIONARY" in str(chunk.encodings):
            longest = _dictionary_bytes(chunk)
            if longest * chunk.num_values * min(usual / max(group.num_rows, 1), 1) > _WORST_BATCH_BYTES / len(leaves):
                longest = _longest_entry(path, metadata, index, leaf)
        total += longest * chunk.num_values
    return total / max(int(group.num_rows), 1)


def _dictionary_bytes(chunk: ColumnChunkMetaData) -> int:
    """At most: the chunk without its data pages, which are hardly larger packed than unpacked."""
    packed = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.dictionary_page_offset else None
    data = 0 if packed is None else chunk.total_compressed_size - packed
    return max(int(chunk.total_uncompressed_size - data), _VALUE_BYTES)


def _longest_entry(path: Path, metadata: FileMetaData, group: int, leaf: int) -> int:
    """Read as a dictionary, the first row brings all the entries along."""
    with ParquetFile(path, metadata=metadata, read_dictionary=[leaf], buffer_size=1 << 16, pre_buffer=False) as file:
        first = next(file.reader.iter_batches(1, [group], [leaf], use_threads=False), None)
        return _longest(first.column(0)) if first else 0


def _longest(values: pa.Array) -> int:
    if isinstance(values, pa.ExtensionArray):
        return _longest(values.storage)
    if isinstance(values, pa.StructArray):
        return _longest(values.field(0))
    if isinstance(values, pa.DictionaryArray):
        return _longest(values.dictionary)
    if pa.types.is_nested(values.type):
        return _longest(values.values)
    if pa.types.is_decimal(values.type):
        return int(values.type.byte_width)
    return int(pl.Series(values).cast(pl.Binary).bin.size().to_frame().max().item() or 0)
