"""A spool in S3. Files are written on this machine and then sent, so an object is whole or absent."""

import asyncio
import io
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from towpath.errors import TowpathError
from towpath.spool import s3
from towpath.spool.background import PAUSE_SECONDS, Background, Watch
from towpath.spool.base import Arguments, Entry, Result, Spool, SpoolError
from towpath.spool.copies import Copies
from towpath.spool.keys import is_state
from towpath.spool.place import SpoolPlace
from towpath.spool.s3 import PIECE_BYTES, ObjectReader, explaining, key_of, object_name

if TYPE_CHECKING:
    from obstore.store import S3Store

_PART_BYTES, _MOST_PARTS, _PARTS_AT_ONCE = 8 << 20, 10_000, 4
LARGEST_COPY = 5 * 10**9
"""Amazon copies no more in one request."""
_COPIED_PER_SECOND = 20 << 20


class BucketSpool(Spool):
    def __init__(self, place: SpoolPlace, local_folder: Path) -> None:
        self.place, self.folder = place, Path("/.towpath-spool")
        self.private = Path(os.path.realpath(local_folder), "copies")
        self._copies, self._background = Copies(self.private), Background()
        self._watches: dict[str, Watch] = {}
        self._watching = threading.Lock()
        self._listings: set[asyncio.Task[None]] = set()
        self._copies.sweep()

    @cached_property
    def _client(self) -> "S3Store":
        return s3.connect(self.place, s3.SILENCE_SECONDS)

    def check(self) -> None:
        self.put(key := f"uploads/{os.urandom(16).hex()}-check/empty", b"")
        self.get(key)
        self.remove(key.rpartition("/")[0])

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        path = self._copies.place_for(key)
        try:
            with path.open("wb") as file:
                yield file
                if is_state(key):
                    file.flush()
                    os.fsync(file.fileno())
            self.store(key)
            if is_state(key):
                self._copies.cache(self._cached_as(key), path)
        except OSError as error:
            if error.errno and not error.filename:
                error.filename = str(self.private)
            raise
        finally:
            path.unlink(missing_ok=True)

    def store(self, key: str) -> None:
        client, path = self._client, self.path(key)
        part = max(_PART_BYTES, path.stat().st_size // _MOST_PARTS + 1)
        with explaining(self.place):
            client.put(object_name(key), path, chunk_size=part, max_concurrency=_PARTS_AT_ONCE)

    def put(self, key: str, content: bytes) -> None:
        client = self._client
        with explaining(self.place):
            client.put(object_name(key), content, chunk_size=_PART_BYTES, max_concurrency=_PARTS_AT_ONCE)

    def open(self, key: str) -> io.BufferedReader:
        return io.BufferedReader(ObjectReader(self._client, self.place, key), 1 << 16)

    def size(self, key: str) -> int:
        client = self._client
        with explaining(self.place, key):
            return client.head(object_name(key))["size"]

    def exists(self, key: str) -> bool:
        try:
            self.size(key)
        except FileNotFoundError:
            return False
        return True

    def holds(self, prefix: str) -> bool:
        return any(self.entries(prefix))

    def names(self, prefix: str) -> list[str]:
        client = self._client
        with explaining(self.place):
            found = client.list_with_delimiter(object_name(prefix) or None)
        paths = {*found["common_prefixes"], *(each["path"] for each in found["objects"])} - {object_name(prefix)}
        return sorted(key_of(path.rpartition("/")[2]) for path in paths)

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        pages = iter(self._client.list(object_name(prefix) or None, chunk_size=1000))
        while True:
            with explaining(self.place):
                page = next(pages, None)
            if not page:
                return
            yield from (Entry(key_of(each["path"]), each["size"], each["last_modified"].timestamp()) for each in page)

    def last_change(self, prefix: str) -> float:
        return max((each.changed for each in self.entries(prefix)), default=0.0)

    def move(self, key: str, new_key: str) -> None:
        if (size := self.size(key)) > LARGEST_COPY:
            with self.open(key) as source, self.create(new_key) as target:
                shutil.copyfileobj(source, target, PIECE_BYTES)
        else:
            # The answer comes only when the copy is made.
            longer = size // _COPIED_PER_SECOND
            client = s3.connect(self.place, s3.SILENCE_SECONDS + longer) if longer else self._client
            with explaining(self.place, key):
                client.copy(object_name(key), object_name(new_key))
        self.delete(key)

    def delete(self, *keys: str, durably: bool = False) -> None:
        for key in keys:
            self.path(key).unlink(missing_ok=True)
            if is_state(key):
                self._copies.uncache(self._cached_as(key))
        if keys:
            client = self._client
            with explaining(self.place):
                client.delete(list(map(object_name, keys)))

    def remove(self, prefix: str) -> None:
        self._copies.remove(prefix)
        self.delete(*(each.key for each in self.entries(prefix)))

    def prune(self, prefix: str) -> None:
        """A bucket has no folders of their own, but writing a key has made some here."""
        with suppress(OSError):
            self.path(prefix).rmdir()

    def path(self, key: str) -> Path:
        return self._copies.own / key

    def fetch(self, key: str) -> Path:
        path = self._copies.place_for(key)
        if path.exists() or (is_state(key) and self._copies.take_cached(self._cached_as(key), path)):
            return path
        draft = self._copies.place_for(os.urandom(8).hex())
        try:
            with suppress(FileNotFoundError), self.open(key) as source, draft.open("wb") as file:
                shutil.copyfileobj(source, file, PIECE_BYTES)
                file.flush()
                if is_state(key):
                    os.fsync(file.fileno())
                    self._copies.cache(self._cached_as(key), draft)
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        return path

    def scratch(self, prefix: str) -> Path:
        (folder := self._copies.place_for(prefix)).mkdir(exist_ok=True)
        return folder

    def _cached_as(self, key: str) -> str:
        return f"{self.place.endpoint} {self.place.location}/{key}"

    def release(self) -> None:
        with self._watching:
            while self._watches:
                self._watches.popitem()[1].ended.set()
        self._copies.release()
        if time.monotonic() > self._copies.swept_at + 1:  # Jobs may end by the thousand.
            self._copies.sweep()

    def sweep(self) -> None:
        self._copies.sweep()

    def has_appeared(self, key: str) -> bool:
        with self._watching:
            if key not in self._watches:
                self._watches[key] = Watch(partial(self.exists, key))
            return self._watches[key].exists

    async def ask(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return await self._background.ask(lambda: work(*arguments))

    async def patiently(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        while True:
            with suppress(SpoolError):
                return await self.ask(work, *arguments)
            await asyncio.sleep(PAUSE_SECONDS)

    def eventually(self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        self._background.eventually(lambda: work(*arguments))

    def with_names(self, prefix: str, use: Callable[[list[str]], None]) -> None:
        async def list_and_use() -> None:
            with suppress(TowpathError):  # A store that has failed is looked at afresh.
                use(await self.patiently(self.names, prefix))

        self._listings.add(task := asyncio.create_task(list_and_use()))
        task.add_done_callback(self._listings.discard)

    def close(self) -> None:
        for task in self._listings:
            task.cancel()
        self._background.close()
        self.release()
