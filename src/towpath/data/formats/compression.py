"""gzip and zstd, around any format."""

import os
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePath
from types import ModuleType
from typing import BinaryIO, cast

from towpath.data.formats.contract import FormatSettings, Source
from towpath.errors import StepError

CHUNK_BYTES = 10 << 20
_BY_EXTENSION = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def inner_extension(name: str) -> str:
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in _BY_EXTENSION else path.suffix


def _method(name: str, settings: FormatSettings) -> str:
    return settings.compression or _BY_EXTENSION.get(PurePath(name.lower()).suffix, "none")


def _zstd() -> ModuleType:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def _wrap(file: BinaryIO, method: str, mode: str) -> AbstractContextManager[BinaryIO]:
    """Leaving the result never closes `file`."""
    if method == "gzip":
        from isal.igzip import IGzipFile

        # Without a name or a time, the same rows give the same bytes.
        return cast(BinaryIO, IGzipFile("", mode, fileobj=file, mtime=0))  # type: ignore[no-untyped-call]
    if method == "zstd":
        options = {_zstd().CompressionParameter.checksum_flag: 1} if mode == "wb" else None
        return cast(BinaryIO, _zstd().ZstdFile(file, mode, options=options))
    return nullcontext(file)


def _damage(method: str) -> tuple[type[Exception], ...]:
    if method == "gzip":
        from isal import igzip, isal_zlib

        return EOFError, igzip.BadGzipFile, cast(type[Exception], isal_zlib.error)
    return (EOFError, _zstd().ZstdError) if method == "zstd" else ()


def compressing(file: BinaryIO, name: str, settings: FormatSettings) -> AbstractContextManager[BinaryIO]:
    return _wrap(file, _method(name, settings), "wb")


def chunks(source: Source, settings: FormatSettings) -> Generator[bytes]:
    """The file's content, decompressed. Reports progress."""
    method = _method(source.name, settings)
    path = source.path
    size = path.stat().st_size if isinstance(path, Path) else path.size
    with path.open("rb") if isinstance(path, Path) else path.open() as file, _wrap(file, method, "rb") as stream:
        can_peek = stream is file and size and isinstance(path, Path)
        try:
            while chunk := stream.read(_up_to_a_line_end(file) if can_peek else CHUNK_BYTES):
                if size:
                    source.progress(min(file.tell() / size, 1.0))
                yield chunk
        except _damage(method):
            raise StepError(
                f"{source.name} is cut short, damaged or not {method}. Fetch it again, or set `compression`."
            ) from None


def _up_to_a_line_end(file: BinaryIO) -> int:
    """The size of a chunk that ends with a line, and so needs no copying to be cut there."""
    return CHUNK_BYTES + os.pread(file.fileno(), CHUNK_BYTES >> 6, file.tell() + CHUNK_BYTES).find(b"\n") + 1


@contextmanager
def uncompressed(source: Source, settings: FormatSettings) -> Iterator[Path]:
    """The content as a plain file, for formats that jump about in it."""
    if _method(source.name, settings) == "none" and isinstance(source.path, Path):
        yield source.path
        return
    with tempfile.NamedTemporaryFile(dir=source.scratch()) as copy:
        copy.writelines(chunks(source, settings))
        copy.flush()
        yield Path(copy.name)
