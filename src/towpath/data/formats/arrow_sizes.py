"""What the record batches of an Arrow file unpack to. PyArrow tells that only by unpacking them."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]

from towpath.errors import StepError

MAX_BATCH_BYTES = 2 << 30
# The places of fields in the flatbuffers of Arrow's Message.fbs and File.fbs.
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_BUFFERS, _BATCH_COMPRESSION = 2, 1, 2, 3
_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_AFTER_FOOTER = 10


def check_batches(path: Path, name: str, *, is_file: bool) -> None:
    """Damage is left to the reader."""
    with pa.memory_map(str(path)) as file, suppress(pa.ArrowException, OSError, EOFError, IndexError, struct.error):
        for message in _listed(file.read_buffer()) if is_file else pa.ipc.MessageReader.open_stream(file):
            if message.type in ("record batch", "dictionary") and sum(_unpacked_sizes(message)) > MAX_BATCH_BYTES:
                raise StepError(
                    f"{name} has a record batch of more than {MAX_BATCH_BYTES >> 30} GB, which is the limit."
                    " Write it in smaller batches, or as Parquet."
                )


def _listed(content: pa.Buffer) -> Iterator[pa.Message]:
    """By the footer, since the start of Polars' files is no valid stream."""
    end = content.size - _AFTER_FOOTER
    footer = content[end - struct.unpack_from("<I", content, end)[0] : end].to_pybytes()
    for place in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for offset, _, _ in _items(footer, _field(footer, _root(footer), place), "<qqq"):
            yield pa.ipc.read_message(content[offset:])


def _unpacked_sizes(message: pa.Message) -> Iterator[int]:
    header = message.metadata.to_pybytes()
    batch = _field(header, _root(header), _MESSAGE_HEADER)
    if message.type == "dictionary":
        batch = _field(header, batch, _DICTIONARY_DATA)
    if not _field(header, batch, _BATCH_COMPRESSION):
        yield message.body.size if message.body else 0
        return
    for offset, size in _items(header, _field(header, batch, _BATCH_BUFFERS), "<qq"):
        if size:  # A compressed buffer starts with its own size.
            yield max(struct.unpack_from("<q", message.body, offset)[0], size)


def _root(flatbuffer: bytes) -> int:
    return int.from_bytes(flatbuffer[:4], "little")


def _items(flatbuffer: bytes, vector: int, layout: str) -> Iterator[tuple[int, ...]]:
    count = struct.unpack_from("<I", flatbuffer, vector)[0] if vector else 0
    return struct.iter_unpack(layout, flatbuffer[vector + 4 : vector + 4 + count * struct.calcsize(layout)])


def _field(flatbuffer: bytes, table: int, place: int) -> int:
    """Where the table or vector is that a field points to; 0 if it is absent."""
    layout = table - struct.unpack_from("<i", flatbuffer, table)[0]
    entry = 4 + 2 * place
    has_entry = entry < struct.unpack_from("<H", flatbuffer, layout)[0]
    offset = struct.unpack_from("<H", flatbuffer, layout + entry)[0] if has_entry else 0
    return offset and int(table + offset + struct.unpack_from("<I", flatbuffer, table + offset)[0])
