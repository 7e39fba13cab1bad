"""An upload that follows the spool's file as it grows. Nobody sees it until it is completed, which consumes it."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from towpath.data.interfaces.base.remote import note_of
from towpath.data.interfaces.s3_parts.answers import Failed
from towpath.durable import replacing
from towpath.sdk import Rows
from towpath.sdk.step import Intent

if TYPE_CHECKING:
    from towpath.data.interfaces.s3_parts.multipart import Multipart

INTENT = "towpath-intent"
PART_BYTES, _MOST_PARTS, AT_ONCE = 8 << 20, 10_000, 4
_PARTS_OF_ONE_SIZE = 1000
"""The whole size is not known yet, so parts grow. That allows 440 GB."""
_SURELY_KEPT_SECONDS = 23 * 3600
"""A bucket's rule counts in whole days, and MinIO by itself waits for one."""
_SPOILT = ("ConditionalRequestConflict", "InvalidPart")
"""Amazon wants a new upload after the first. The second is also how a store refuses parts of different sizes."""


def part_size(file: Path) -> int:
    return max(PART_BYTES, file.stat().st_size // _MOST_PARTS + 1)


class Note(msgspec.Struct):
    upload: str = ""
    started: float = 0
    tags: list[str] = []
    """Empty until all parts are there."""
    completing: bool = False
    """A request to complete it may have had its effect."""

    @property
    def may_have_expired(self) -> bool:
        return abs(time.time() - self.started) > _SURELY_KEPT_SECONDS


class Upload:
    """Every format only appends to its file, so a part never changes once it is written."""

    def __init__(self, server: "Multipart", intent: Intent) -> None:
        self._server, self._intent = server, intent
        note = note_of(intent)
        self._note = msgspec.json.decode(note.read_bytes(), type=Note) if note.exists() else Note()
        self._threads = ThreadPoolExecutor(AT_ONCE)
        self._parts: list[Future[str]] = []
        self._sent = self._even_size = 0
        self._failure: Failed | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self._note.tags)

    @contextmanager
    def sending(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._threads.shutdown(cancel_futures=True)

    def following(self, rows: Rows) -> Rows:
        """A format asks for the next batch when it has written the last."""
        for batch in rows:
            yield batch
            self._send_whole_parts()

    def finish(self) -> None:
        self._send_whole_parts()
        if (rest := self._intent.file.stat().st_size - self._sent) or not self._parts:
            self._send(rest)
        tags = [part.result() for part in self._parts]
        if self._failure:
            raise self._failure
        self._save(replace(self._note, tags=tags))

    def complete(self) -> None:
        self._server.complete(self._note.upload, self._note.tags, replaces=True)

    def complete_once(self) -> None:
        """It replaces no object, and does not bring back one that an earlier try is known to have published."""
        if self.is_ready:
            try:
                return self._complete_noting()
            except Failed as failure:
                if failure.code not in ("NoSuchUpload", *_SPOILT):
                    raise
        self._send_anew()
        return self._complete_noting()

    def _complete_noting(self) -> None:
        before = self._note
        self._save(replace(before, completing=True))
        try:
            self._server.complete(before.upload, before.tags, replaces=False)
        except Failed as failure:
            if failure.code == "NoSuchUpload" and before.completing and not before.may_have_expired:
                return
            if 0 < failure.status < 500:
                self._save(before)
            raise

    def _send_anew(self) -> None:
        old = self._note.upload
        self._save(Note())  # First, or after a crash an aborted upload could pass for a completed one.
        if old:
            with suppress(Failed):
                self._server.abort(old)
        self._even_size = part_size(self._intent.file)
        with self.sending():
            self.finish()

    def abort(self) -> None:
        if self._note.upload:
            self._server.abort(self._note.upload)

    def give_up(self) -> None:
        with suppress(Failed):
            self.abort()

    def _send_whole_parts(self) -> None:
        written = self._intent.file.stat().st_size
        while written - self._sent >= (size := self._next_size()):
            self._send(size)

    def _next_size(self) -> int:
        return self._even_size or PART_BYTES * (1 + len(self._parts) // _PARTS_OF_ONE_SIZE)

    def _send(self, size: int) -> None:
        if not (self._note.upload or self._failure):
            with self._keeping_failure():
                self._save(Note(self._server.create({INTENT: self._intent.id}), time.time()))
        self._parts.append(self._threads.submit(self._put, len(self._parts) + 1, self._sent, size))
        self._sent += size

    def _put(self, number: int, start: int, size: int) -> str:
        if not self._failure:
            with self._keeping_failure(), self._intent.file.open("rb") as file:
                file.seek(start)
                return self._server.put(self._note.upload, number, file.read(size))
        return ""

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        """Raised at once, it would reach the format, which knows nothing of the store."""
        try:
            yield
        except Failed as failure:
            self._failure = failure

    def _save(self, note: Note) -> None:
        with replacing(note_of(self._intent), self._intent.id) as file:
            file.write(msgspec.json.encode(note))
        self._intent.keep_note()
        self._note = note
