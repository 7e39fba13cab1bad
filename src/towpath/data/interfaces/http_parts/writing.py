"""Request bodies in the spool, and sending them.

The intent's file is one body, or the number of batches that the server has taken and then each batch after its size.
"""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from towpath.data import formats
from towpath.data.formats.json.writer import compact_array
from towpath.data.formats.text import is_utf8
from towpath.data.interfaces.base.read_ahead import PIECE_BYTES
from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.http_parts.checksum import Checksum
from towpath.data.interfaces.http_parts.media import MEDIA_TYPES, file_name, is_compressed, stated_format
from towpath.data.interfaces.http_parts.session import Session
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows, Step
from towpath.sdk.step import Intent

_NUMBER_BYTES = 8


def stage(rows: Rows, settings: HttpSettings, intent: Intent, step: Step) -> None:
    settings = settings.model_copy(update={"format": stated_format(settings) or "json"})
    cells = (batch.drop(ORIGIN) for batch in rows)
    with intent.file.open("wb") as file:
        if settings.sends_one_file:
            with _within_records(file, settings):
                _encode(cells, file, settings, step)
            return
        file.write(bytes(_NUMBER_BYTES))
        is_plain_json = settings.format == "json" and is_utf8(settings) and not is_compressed(settings)
        for batch in of_one_size(cells, settings.batch_rows):
            with _within_records(body := io.BytesIO(), settings):
                if is_plain_json:
                    body.write(compact_array(batch))
                else:
                    _encode(iter([batch]), body, settings, step)
            file.writelines([len(encoded := body.getbuffer()).to_bytes(_NUMBER_BYTES), encoded])


def of_one_size(batches: Rows, size: int) -> Rows:
    """However the rows arrive, a retry then sends the same requests under the same keys."""
    rest = pl.DataFrame()
    for batch in batches:
        rest = rest.vstack(batch) if rest.height else batch
        while rest.height >= size:
            yield rest.head(size)
            rest = rest.slice(size)
    if rest.height:
        yield rest


@contextmanager
def _within_records(file: BinaryIO, settings: HttpSettings) -> Iterator[None]:
    keys = settings.records.split(".") if settings.records else []
    file.write("".join(f"{{{json.dumps(key)}:" for key in keys).encode())
    yield
    file.write(b"}" * len(keys))


def _encode(cells: Rows, file: BinaryIO, settings: HttpSettings, step: Step) -> None:
    formats.write(cells, file, file_name(settings), settings, lambda: step.scratch)


def send(session: Session, intent: Intent) -> None:
    own = session.settings
    if own.sends_one_file:
        headers = _headers(own, intent, 0, Checksum(_pieces(intent.file)))
        session.write(lambda: _pieces(intent.file), headers)
        return
    with intent.file.open("r+b") as file:
        taken, index = int.from_bytes(file.read(_NUMBER_BYTES)), 0
        while size := file.read(_NUMBER_BYTES):
            body = file.read(int.from_bytes(size))
            if index >= taken:
                _send_batch(session, intent, index, body)
                # Not synced: if it is lost, batches are only sent again.
                os.pwrite(file.fileno(), (index + 1).to_bytes(_NUMBER_BYTES), 0)
            index += 1


def _send_batch(session: Session, intent: Intent, index: int, body: bytes) -> None:
    own = session.settings
    try:
        with session.explaining():
            session.write(lambda: body, _headers(own, intent, index, Checksum([body])))
    except StepError as error:
        taken = f"It had taken {index * own.batch_rows:,} rows before this batch."
        raise StepError(f"{error} {taken}", retryable=error.retryable) from None


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")


def _headers(settings: HttpSettings, intent: Intent, index: int, content: Checksum) -> dict[str, str]:
    # With other rows, a retry must not reuse a key: the server would refuse them, or drop them as a repeat.
    key = digest((intent.key, settings.filled_url, index, str(content)))
    media_types = None if is_compressed(settings) else MEDIA_TYPES.get(stated_format(settings) or "json")
    return {
        "Content-Type": media_types[0] if media_types else "application/octet-stream",
        "Content-Length": str(content.size),
        "Idempotency-Key": str(uuid.UUID(key, version=4)),
    }
