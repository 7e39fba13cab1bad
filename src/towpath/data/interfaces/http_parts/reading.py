"""What a URL holds, as one file: the answer itself, or the records of all its pages in one JSON array."""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

import httpx2
import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.contract import Download
from towpath.data.interfaces.base.read_ahead import PIECE_BYTES, read_ahead
from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.base.sampling import enough_for
from towpath.data.interfaces.http_parts.checksum import Checksum
from towpath.data.interfaces.http_parts.failures import check_framed
from towpath.data.interfaces.http_parts.media import file_name, format_of, is_compressed, stated_format
from towpath.data.interfaces.http_parts.page import Page
from towpath.data.interfaces.http_parts.paging import Pager
from towpath.data.interfaces.http_parts.session import Session
from towpath.data.several_files import read_files
from towpath.errors import StepError
from towpath.sdk import Rows, Step

_PACKED = (b"\x1f", b"\x28\xb5")
"""How gzip and zstd start."""


class Content:
    """It can be read once."""

    def __init__(self, pieces: Iterable[bytes], response: httpx2.Response | None = None) -> None:
        self.response, self._checksum = response, Checksum()
        self.headers = response.headers if response else httpx2.Headers()
        self._tag = self.headers.get("etag") or self.headers.get("last-modified")
        self.pieces = self._summed(filter(None, pieces))

    def _summed(self, pieces: Iterable[bytes]) -> Generator[bytes]:
        for piece in pieces:
            if not self._tag:
                self._checksum.add(piece)
            yield piece

    def version(self) -> str:
        if self._tag:
            return digest((self._tag, "etag" in self.headers or self.headers.get("content-length")))
        deque(self.pieces, maxlen=0)
        return str(self._checksum)


@contextmanager
def fetch(session: Session, step: Step | None = None) -> Iterator[Content]:
    own = session.settings
    if own.paging:
        pages = enough_for(step, Pager(session, step), lambda page: page.count) if step else Pager(session)
        # One page's tag says nothing about the others.
        yield Content(_one_array(pages))
        return
    with closing(session.get(own.filled_url)) as response:
        pieces = _one_array(_only_page(session, response)) if own.records else response.iter_bytes()
        yield Content(pieces, response)


def _only_page(session: Session, response: httpx2.Response) -> Iterator[Page]:
    (page := Page(session.settings, 1)).receive(response)
    yield page


def _one_array(pages: Iterable[Page]) -> Iterator[bytes]:
    """So the JSON reader gives all pages the same columns and types, as it does the records of a file."""
    before = b"["
    for records in filter(None, (page.records for page in pages)):
        yield before
        yield from (records[start : start + PIECE_BYTES] for start in range(0, len(records), PIECE_BYTES))
        before = before if before != b"[" else _separator(records)
    yield b"[]" if before == b"[" else b"]"


def _separator(records: bytes) -> bytes:
    """Spaced as the server spaces its records, since the JSON reader is fastest on text of one layout."""
    opening = re.match(rb'\{\s*"\w+"', records)
    found = opening and re.search(rb"\}(,[ \t\r\n]*)" + re.escape(opening[0]), records)
    return found[1] if found else b","


def read(session: Session, address: str, step: Step) -> Rows:
    own = session.settings
    with fetch(session, step) as content:
        if first := next(content.pieces, None):
            settings = own.model_copy(update={"format": _format(session, content)})
            # Many servers send a stored .gz file under Content-Encoding, which has unpacked it by now.
            if "content-encoding" in content.headers and not first.startswith(_PACKED):
                settings = settings.model_copy(update={"compression": "none"})
            pieces = (piece for piece in chain([first], content.pieces))
            is_plain = not own.is_api and "content-encoding" not in content.headers
            size = int(content.headers.get("content-length", 0)) if is_plain else 0
            rows = read_files([(file_name(own), Download(size, lambda: read_ahead(pieces)))], settings, step)
        else:
            if content.response:
                check_framed(content.response, own)
            rows = iter([origins([]).to_frame()])
        for batch in rows:
            # A day without records must not fail the steps that name a column.
            unnamed = batch.width == 1 and not batch.height
            yield pl.DataFrame(schema=dict.fromkeys(own.types or (), pl.String) | batch.schema) if unnamed else batch
        step.saw(address, content.version())


def _format(session: Session, content: Content) -> str:
    own, headers = session.settings, content.headers
    content_type = headers.get("content-type", "")
    if not (found := stated_format(own) or format_of(content_type)):
        raise StepError(f"Neither the name nor the Content-Type of {own.shown_url} tells its format. Set `format`.")
    if content_type.lower().startswith("text/html") and not (own.format or own.is_api):
        raise StepError(f"{own.shown_url} answered with a web page, perhaps to log in. If it is data, set `format`.")
    # The other formats, and compression, show by themselves where they end.
    is_packed = is_compressed(own) or headers.get("content-encoding") == "gzip"
    if content.response and found in ("csv", "tsv", "jsonl") and not is_packed:
        check_framed(content.response, own)
    return found
