"""Adding lines to a local file, in turn with other processes, so that it never keeps half of a write."""

import csv
import fcntl
import io
import os
import struct
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path

import polars as pl

from towpath.data import formats
from towpath.data.columns import match
from towpath.data.formats import EXTENSIONS, WriteSettings
from towpath.data.formats.compression import inner_extension
from towpath.data.formats.text import is_utf8
from towpath.durable import make_folder, sync_folder
from towpath.errors import StepError
from towpath.runner.realtime.step import BadRows
from towpath.spool import Spool

_DELIMITERS = {"csv": ",", "tsv": "\t"}
_NOTE = struct.Struct("<QQQ")
"""The inode of a write under way, and the file's size before and after it."""
_LONGEST_HEADER = 1 << 20


def appendable_format(name: str, settings: WriteSettings) -> str | None:
    extension = inner_extension(name)
    format = settings.format or next((each for each, known in EXTENSIONS.items() if extension in known), None)
    is_compressed = settings.compression != "none" and (settings.compression or not name.lower().endswith(extension))
    return format if format in ("jsonl", "lines", *_DELIMITERS) and is_utf8(settings) and not is_compressed else None


class Appender:
    def __init__(self, format: str, settings: WriteSettings, spool: Spool) -> None:
        self._settings = settings.model_copy(update={"format": format, "compression": "none"})
        self._delimiter = settings.delimiter or _DELIMITERS.get(format)
        self._has_header = format in _DELIMITERS and settings.header is not False
        self._notes = None if spool.place.is_s3 else spool.scratch("appends")

    def prepare(self, path: Path, batches: list[pl.DataFrame]) -> Callable[[], None]:
        """Rows that do not fit fail here, before any sink has them."""
        header = self._header(path)
        return partial(self._append, path, batches, header, self._encoded(batches, header))

    def _header(self, path: Path) -> list[str] | None:
        if not self._has_header:
            return None
        try:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                lines = iter(partial(file.readline, _LONGEST_HEADER), "")
                return next(csv.reader(lines, delimiter=self._delimiter or ","), None)
        except FileNotFoundError:
            return None

    def _encoded(self, batches: list[pl.DataFrame], header: list[str] | None) -> bytes:
        settings, text = self._settings, io.BytesIO()
        if header is not None:
            batches, settings = (
                [_under(header, rows) for rows in batches],
                settings.model_copy(update={"header": False}),
            )
        formats.write(iter(batches), text, "", settings)
        return text.getvalue()

    def _note_on(self, path: Path) -> Path:
        """A bucket has no locks. There, the only folder that all writers of the file share is its own."""
        name = sha256(os.fsencode(path)).hexdigest()[:32]
        return self._notes / name if self._notes else path.with_name(f".towpath-{name}.note")

    def _append(self, path: Path, batches: list[pl.DataFrame], header: list[str] | None, text: bytes) -> None:
        make_folder(path.parent)
        with open(os.open(self._note_on(path), os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as note:
            fcntl.flock(note, fcntl.LOCK_EX)
            with path.open("a+b", buffering=0) as file:
                descriptor, found = file.fileno(), os.fstat(file.fileno())
                inode, start, end = _NOTE.unpack(note.read(_NOTE.size) or bytes(_NOTE.size))
                size = found.st_size
                if inode == found.st_ino and start < size < end:  # A worker was killed in the middle of its write.
                    size = file.truncate(start)
                if (now := self._header(path)) != header:
                    text = self._encoded(batches, now)
                if size and os.pread(descriptor, 1, size - 1) != b"\n":
                    text = b"\n" + text
                os.pwrite(note.fileno(), _NOTE.pack(found.st_ino, size, size + len(text)), 0)
                try:
                    rest = memoryview(text)
                    while rest:
                        rest = rest[file.write(rest) :]
                    os.fsync(descriptor)
                except OSError as error:
                    file.truncate(size)
                    error.filename = str(path)
                    raise
                finally:
                    os.pwrite(note.fileno(), bytes(_NOTE.size), 0)
            if not size:
                sync_folder(path.parent)


def _under(header: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    """A column that the rows lack stays blank. One that the file lacks would be lost."""
    if rows.columns == header:
        return rows
    if len(set(header)) < len(header):
        raise StepError("The file's header names a column twice. Move the file away.")
    own = {name: match(name, rows.columns) for name in header}
    if set(rows.columns) - set(own.values()):
        raise BadRows(
            [],
            "It has a column that the file's header lacks. Fix the columns with `select`, or write to a new file"
            " or to JSON Lines.",
        )
    blank = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    return pl.DataFrame({name: blank if found is None else rows[found] for name, found in own.items()})
