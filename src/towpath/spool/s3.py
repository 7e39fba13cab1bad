"""Talking to S3: the client, the names of objects, reading one, and what a failure means."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from towpath.errors import TowpathError
from towpath.outside.s3 import s3_client
from towpath.spool.base import OUTAGE, TROUBLE, SpoolError
from towpath.spool.place import SpoolPlace

if TYPE_CHECKING:
    from obstore.store import S3Store

SILENCE_SECONDS = 15.0
"""For so long a request may go without an answer."""
PIECE_BYTES = 1 << 20
_UNFIT = re.compile(r"[\x00-\x1f\x7f-\x9f!\\\ud800-\udfff\ufffe\uffff]")
_BUSY = ("InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout")


def connect(place: SpoolPlace, silence: float) -> "S3Store":
    if not find_spec("obstore"):
        raise TowpathError("A spool in S3 needs a library. Install it with: pip install 'towpath[s3]'")
    bucket, _, prefix = place.location.removeprefix("s3://").partition("/")
    with explaining(place):
        return s3_client(
            bucket,
            prefix=prefix,
            region=place.region or "us-east-1",
            endpoint=place.endpoint,
            keys=(place.access_key_id, place.secret_access_key, place.session_token),
            certificates=place.certificates.encode(),
            connect_seconds=min(silence, 3),
            read_seconds=silence,
            retry_seconds=min(silence, 5),
        )


def object_name(key: str) -> str:
    """Keys hold users' file names, and those may hold what an object's name cannot."""
    return _UNFIT.sub(lambda found: f"!{ord(found[0]):04x}", key)


def key_of(name: str) -> str:
    return re.sub(r"!([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), name)


@contextmanager
def explaining(place: SpoolPlace, key: str = "") -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, OSError) as error:
        if getattr(error, "errno", None):  # Of this machine's disk.
            raise
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error) and key:
            raise FileNotFoundError(2, os.strerror(2), key) from None
        raise SpoolError(_explanation(place, error)) from None


def _explanation(place: SpoolPlace, error: Exception) -> str:
    text, where = str(error), place.location + (f" at {place.endpoint}" if place.endpoint else "")
    code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", text)) else ""
    status = int(found[1]) if (found := re.search(r"status code: (\d{3})", text)) else 0
    if code == "NoSuchBucket":
        return f"{TROUBLE} has no bucket ({where}). Create it, or check TOWPATH_SPOOL."
    if code == "RequestTimeTooSkewed":
        return f"{TROUBLE} answered {code} ({where}). Set this machine's clock."
    if status in (401, 403) or "Token" in code:
        return (
            f"{TROUBLE} refuses access ({where}). Check TOWPATH_SPOOL_ACCESS_KEY_ID and"
            " TOWPATH_SPOOL_SECRET_ACCESS_KEY, and that they may list, read, write and delete there."
        )
    if re.search(r"InvalidCertificate|invalid peer certificate", text):
        return f"{TROUBLE} has a certificate that is not trusted ({where}). Set TOWPATH_SPOOL_CA_FILE."
    if status == 507:
        return f"{TROUBLE} is full ({where}). Free some space."
    if (300 <= status < 500 and status not in (408, 429) and code not in _BUSY) or "redirect" in text.lower():
        advice = "Check TOWPATH_SPOOL_REGION and TOWPATH_SPOOL_ENDPOINT."
        return f"{TROUBLE} answered {code or status or 'with a redirect'} ({where}). {advice}"
    return f"{OUTAGE} ({where})."


class ObjectReader(io.RawIOBase):
    """One request streams the object. Another goes on after a long jump or a cut connection."""

    def __init__(self, client: "S3Store", place: SpoolPlace, key: str) -> None:
        self._client, self._place, self._key = client, place, key
        with explaining(place, key):
            found = client.get(object_name(key))
        self._size, self._version = found.meta["size"], found.meta["e_tag"]
        self._pieces: Iterator[Any] | None = iter(found.stream(PIECE_BYTES))
        self._piece, self._position = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = offset + (0, self._position, self._size)[whence]
        if 0 <= (ahead := target - self._position) <= 8 * PIECE_BYTES:
            while ahead and (skipped := len(self._take(ahead))):
                ahead -= skipped
        else:
            self._pieces, self._piece = None, memoryview(b"")
        self._position = target
        return target

    def readinto(self, buffer: Any) -> int:
        taken = self._take(len(buffer))
        buffer[: len(taken)] = taken
        return len(taken)

    def close(self) -> None:
        self._pieces = None
        super().close()

    def _take(self, most: int) -> memoryview:
        if not self._piece and self._position < self._size:
            self._piece = self._next_piece()
        taken, self._piece = self._piece[:most], self._piece[most:]
        self._position += len(taken)
        return taken

    def _next_piece(self) -> memoryview:
        try:
            if self._pieces:
                return self._received(self._pieces)
        except SpoolError:
            pass  # A server hangs up on a reader that has been slow.
        with explaining(self._place, self._key):
            wanted: Any = {"range": {"offset": self._position}} | ({"if_match": self._version} if self._version else {})
            self._pieces = iter(self._client.get(object_name(self._key), options=wanted).stream(PIECE_BYTES))
        return self._received(self._pieces)

    def _received(self, pieces: Iterator[Any]) -> memoryview:
        with explaining(self._place):
            if not (piece := next(pieces, None)):
                raise ConnectionError
        return memoryview(piece)
