"""What the store needs of a database. SQL is written for SQLite, in the part of it that `dialect` can translate."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from towpath.errors import TowpathError, Unavailable

Address = Path | str
"""A SQLite file, or a PostgreSQL URL."""
Statement = tuple[str, Sequence[Any]]
MIGRATIONS = Path(__file__).with_name("migrations")


class StoreError(Unavailable):
    """What was written since the last commit may be lost."""


class Fenced(StoreError):
    def __init__(self) -> None:
        super().__init__("This server is no longer the active one.")


class Connection(ABC):
    """For one thread. Outside a transaction, each statement commits by itself. Failures are `StoreError`s."""

    name: str
    """For messages. It holds no password."""
    now: str
    """The SQL for the database's clock, in seconds since 1970."""

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def begin(self, fence: Statement | None = None) -> None:
        """Keep all other writers out until the commit, which never happens unless the query `fence` gives a row."""

    @abstractmethod
    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]: ...

    @abstractmethod
    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return how many rows changed."""

    @abstractmethod
    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        """A write inside a transaction that may travel with the next statement, and fail there."""

    def flush(self) -> None:  # noqa: B027
        """Let the database start on what was sent."""

    @abstractmethod
    def commit(self) -> None: ...

    def begin_commit(self) -> None:
        """A database that can, commits while the next transaction is written. That must not commit before this has."""
        self.commit()

    def has_committed(self, *, wait: bool) -> bool:
        return True

    @abstractmethod
    def rollback(self) -> None:
        """This never fails."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """All reads in the block see one moment, and hold up no writer."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[Any]:
        """More rows than memory holds. Only inside a transaction or a snapshot."""

    @abstractmethod
    def last_id(self, table: str) -> int:
        """The highest that was ever given out."""

    @abstractmethod
    def set_last_id(self, table: str, number: int) -> None: ...

    @abstractmethod
    def purge(self, tables: Sequence[str]) -> bool:
        """Rewrite at least these, so that nothing replaced or deleted lingers. False if a reader has kept some."""

    @abstractmethod
    def maintain(self, *, check: bool, compact: bool) -> None: ...

    @abstractmethod
    def size(self) -> int:
        """In bytes."""

    @abstractmethod
    def close(self) -> None: ...

    def _scripts_after(self, version: int) -> list[tuple[int, Path]]:
        if version > len(scripts := sorted(MIGRATIONS.glob("*.sql"))):
            raise TowpathError(f"The store {self.name} was written by a newer Towpath. Upgrade this one.")
        return list(enumerate(scripts, 1))[version:]
