"""What a spool can do, wherever it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from hashlib import file_digest
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar, TypeVarTuple

from towpath.errors import StepError, Unavailable
from towpath.spool.place import SpoolPlace

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

TROUBLE = "The spool in S3"
OUTAGE = f"{TROUBLE} does not answer"
"""An outcome tells its failure only by its text."""


class SpoolError(StepError, Unavailable):
    """A bucket does not answer, or refuses. That says nothing of the rows or the step."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retryable=True)


class Entry(NamedTuple):
    key: str
    size: int
    changed: float


class Spool(ABC):
    """A key that is not there raises FileNotFoundError. A prefix is a whole folder of keys, without its last slash.

    A bucket's answer may take long, so an event loop calls through `ask`, `patiently` and `eventually`.
    """

    place: SpoolPlace
    folder: Path
    """What a key's path starts with in settings and parameters. It is the same on every machine."""
    private: Path
    """The folder of this machine that holds the spool or its copies. No step may name what is in there."""
    patience_seconds = 600
    """For so long, work waits for an outage to end."""
    is_being_copied = False
    """While a backup runs, nothing is removed that its snapshot of the store may name."""

    @abstractmethod
    def check(self) -> None:
        """Make it ready and private, or say why it cannot be used."""

    @abstractmethod
    def create(self, key: str) -> AbstractContextManager[BinaryIO]:
        """The file at `path(key)`. Its bytes are durable when the block ends, and gone if it fails."""

    @abstractmethod
    def put(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def open(self, key: str) -> BufferedReader:
        """It can seek."""

    def get(self, key: str) -> bytes:
        with self.open(key) as file:
            return file.read()

    def digest(self, key: str) -> str:
        """Its SHA-256."""
        with self.open(key) as file:
            return file_digest(file, "sha256").hexdigest()

    @abstractmethod
    def size(self, key: str) -> int: ...

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    async def known_missing(self, keys: Iterable[str]) -> set[str]:
        """None is, for all we know, while the spool does not answer."""
        wanted = set(keys)
        try:
            return await self.ask(lambda: {key for key in wanted if not self.exists(key)}) if wanted else set()
        except SpoolError:
            return set()

    @abstractmethod
    def holds(self, prefix: str) -> bool: ...

    @abstractmethod
    def names(self, prefix: str) -> list[str]:
        """Of the keys and folders right below it, sorted."""

    @abstractmethod
    def entries(self, prefix: str = "") -> Iterator[Entry]:
        """All keys below it, in any order."""

    def walk(self, prefix: str = "") -> Iterator[tuple[str, int]]:
        return ((each.key, each.size) for each in self.entries(prefix))

    @abstractmethod
    def last_change(self, prefix: str) -> float: ...

    @abstractmethod
    def move(self, key: str, new_key: str) -> None:
        """After a crash, both may exist."""

    @abstractmethod
    def delete(self, *keys: str, durably: bool = False) -> None:
        """They need not exist."""

    @abstractmethod
    def remove(self, prefix: str) -> None: ...

    @abstractmethod
    def prune(self, prefix: str) -> None:
        """Remove the folders in it that hold no key, and itself if it holds none."""

    @abstractmethod
    def path(self, key: str) -> Path:
        """Where this process has the key's file once it is fetched, or while it is written."""

    @abstractmethod
    def fetch(self, key: str) -> Path:
        """Its `path`, with the content there until `release`. If there is no such key, there is no such file."""

    @abstractmethod
    def scratch(self, prefix: str) -> Path:
        """A folder for this process alone, which lasts until `release` at the longest."""

    @abstractmethod
    def store(self, key: str) -> None:
        """Make the file at its `path` the key's content. Whoever has written it has synced it."""

    @abstractmethod
    def release(self) -> None:
        """A job has ended, so this process needs no copy and watches no key."""

    @abstractmethod
    def sweep(self) -> None:
        """Remove the copies that killed processes have left on this machine."""

    @abstractmethod
    def has_appeared(self, key: str) -> bool:
        """As `exists`, for asking again and again. It never waits, so it may be a moment behind."""

    @abstractmethod
    async def ask(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Do work on the spool without holding up the event loop. A folder's is done on the spot."""

    async def patiently(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """As `ask`, for as long as an outage lasts. The caller sets the deadline."""
        return await self.ask(work, *arguments)

    @abstractmethod
    def eventually(self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """For clearing up, which nobody waits for. It outlasts an outage, but not this process."""

    @abstractmethod
    def with_names(self, prefix: str, use: Callable[[list[str]], None]) -> None:
        """Call `use` in the running event loop, as soon as the spool answers."""

    @abstractmethod
    def close(self) -> None:
        """Give what is left to clear up a moment to end."""


class SpooledFile(NamedTuple):
    spool: Spool
    key: str
    size: int

    def open(self, mode: str = "rb") -> BinaryIO:
        return self.spool.open(self.key)
