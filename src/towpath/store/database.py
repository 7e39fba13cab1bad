"""One connection, and group commits.

A write takes effect at once inside an open transaction, which is committed when someone needs it on disk. Whatever
else was written by then shares that commit. The SQL is plain, since importing a query builder would take a third of
a small run's time.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from towpath.errors import Conflict
from towpath.store.connection import Address, Fenced, Statement, StoreError
from towpath.store.locks import Locks
from towpath.store.opening import connect
from towpath.store.run_locks import RunLocks

_LONGEST_OPEN_SECONDS = 0.03
"""For writes that nobody waits for. Most ride along with a later commit before then."""
_GATHERING_SECONDS = 0.005
_LOOK_SECONDS = 0.001
_SLOW_COMMIT_SECONDS = 0.5
"""From then on it is waited for, which finds out whether the database is still there."""
_MOST_REMEMBERED = 10_000
_SEALED_TABLES = (
    "versions",
    "plans",
    "runs",
    "stages",
    "logs",
    "approvals",
    "queues",
    "deliveries",
    "locks",
    "secrets",
)


@lru_cache(1024)
def _is_routine(sql: str) -> bool:
    """Whether it is of the writes that runs make all the time."""
    return bool(re.match(r"SAVEPOINT|RELEASE|(INSERT INTO|UPDATE) (runs|stages|logs|audit) ", sql))


@lru_cache(1024)
def _unsettles(sql: str) -> bool:
    """Whether it changes what a server remembers: who may log in, what is defined and what is encrypted."""
    return bool(re.match(r"(INSERT INTO|UPDATE) (tokens|lock_stamp|revision) |\w+ \w+ dependencies ", sql))


class _Commit(NamedTuple):
    """One that the database is working on."""

    waiting: list[asyncio.Future[None]]
    writers: set[asyncio.Task[Any] | None]
    begun_at: float


class Database:
    def __init__(self, address: Address, name: str = "towpath") -> None:
        self.address = address
        self._waiting: list[asyncio.Future[None]] = []
        self._writers: set[asyncio.Task[Any] | None] = set()
        self._committing: _Commit | None = None
        self._lost: WeakKeyDictionary[asyncio.Task[Any], StoreError] = WeakKeyDictionary()
        """The tasks whose writes went with a failed transaction, and that have not heard of it."""
        self._timer: asyncio.TimerHandle | None = None
        self._remembered: dict[Statement, list[Any]] = {}
        self.rollbacks = 0
        self.on_failure: Callable[[StoreError], None] = lambda error: None
        self.can_wait: Callable[[], bool] = lambda: False
        """Whether there is enough other work that a commit may as well gather writes for a few milliseconds."""
        self.on_rollback: Callable[[], None] = lambda: None
        self.may_write: Callable[[], bool] = lambda: True
        self._fence: Statement | None = None
        self.is_served_by_another: Callable[[], bool] = lambda: False
        self.locks = Locks(self)
        self.run_locks = RunLocks(self, self.locks)
        self._connection = connect(address, name=name)

    def fence(self, query: Statement) -> None:
        """It must give a row in each transaction from now on, once that has shut the other writers out."""
        self._fence = query
        self._remembered.clear()

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._connection.rows(sql, values)
        except StoreError as error:
            raise self._failed(error) from None

    def row(self, sql: str, values: Sequence[Any] = ()) -> Any:
        return next(iter(self.rows(sql, values)), None)

    def settled_rows(self, sql: str, values: tuple[Any, ...] = ()) -> list[Any]:
        """For what every run asks and few change: never of runs, stages, logs or the audit trail.

        It is read once in a transaction, or else once in a turn of the loop, whose requests had all come in by then.
        Behind a fence nobody else changes it, so it is kept until this connection does.
        """
        if (found := self._remembered.get((sql, values))) is None:
            found = self.rows(sql, values)
            with suppress(RuntimeError):  # No loop is running.
                if len(self._remembered) >= _MOST_REMEMBERED:
                    self._remembered.clear()
                if not (self._fence or self._remembered or self._connection.in_transaction):
                    asyncio.get_running_loop().call_soon(self._remembered.clear)
                self._remembered[sql, values] = found
        return found

    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return how many rows changed."""
        try:
            self._prepare_for(sql)
            return self._connection.write(sql, values)
        except StoreError as error:
            raise self._failed(error) from None

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        """A write whose result nobody reads, which saves PostgreSQL a round trip."""
        try:
            self._prepare_for(sql)
            self._connection.send(sql, values)
        except StoreError as error:
            raise self._failed(error) from None

    def begin(self) -> None:
        """Shut the other writers out, as any write does."""
        try:
            self._join_transaction()
        except StoreError as error:
            raise self._failed(error) from None

    def hold_settled_rows(self) -> None:
        """Before reading those that a write depends on, so that no other process changes them in between."""
        if not self._fence:
            self.begin()

    def _prepare_for(self, sql: str) -> None:
        self._join_transaction()
        if not _is_routine(sql):
            self._remembered.clear()
            if _unsettles(sql) and self.is_served_by_another():
                raise Conflict("A server is active on this store, or was a moment ago. Give the command again.")

    def _join_transaction(self) -> None:
        if not self._connection.in_transaction:
            if not self.may_write():
                raise Fenced
            self._connection.begin(self._fence)
            self._forget_unless_fenced()
            loop = asyncio.get_running_loop()
            self._timer = self._timer or loop.call_later(_LONGEST_OPEN_SECONDS, self._commit_later)
            if self._fence:  # PostgreSQL works on a stage's result while the engine prepares the next stage.
                self._connection.flush()  # It takes a moment to wake.
                loop.call_soon(self._flush)
        self._writers.add(asyncio.current_task())

    def _flush(self) -> None:
        try:
            self._connection.flush()
        except StoreError as error:
            self._failed(error)

    def _forget_unless_fenced(self) -> None:
        if not self._fence:
            self._remembered.clear()

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All of the block's writes or none, with no other writer in between. The block must not await."""
        self.send("SAVEPOINT block")
        try:
            yield
        except BaseException:
            if self._connection.in_transaction:
                self.send("ROLLBACK TO block")
                self.rollbacks += 1
                self.send("RELEASE block")
            self.on_rollback()
            raise
        self.send("RELEASE block")

    async def durable(self) -> None:
        """Return when all that was written so far is on disk."""
        if self._lost and (task := asyncio.current_task()) and (error := self._lost.pop(task, None)):
            raise error
        if self._connection.in_transaction:
            loop = asyncio.get_running_loop()
            if not self._waiting and self.can_wait():
                loop.call_later(_GATHERING_SECONDS, self._commit_later)
            elif not self._waiting:
                loop.call_soon(self._commit_later)
            self._writers.discard(asyncio.current_task())
            if self._committing:
                self._committing.writers.discard(asyncio.current_task())
            self._waiting.append(committed := loop.create_future())
            await committed
        elif self._committing:
            self._committing.writers.discard(asyncio.current_task())
            self._committing.waiting.append(committed := asyncio.get_running_loop().create_future())
            await committed

    def purge(self) -> bool:
        """Leave no copy of a record from before it was sealed anew. False if a reader has kept some."""
        self._commit()
        try:
            return self._connection.purge(_SEALED_TABLES)
        except StoreError as error:
            raise self._failed(error) from None

    def _commit_later(self) -> None:
        """With several waiting there is other work, which need not stand still meanwhile."""
        with suppress(StoreError):  # All whom it concerns are told.
            if not self._committing:
                self._commit(wait=len(self._waiting) < 2)

    def _commit(self, *, wait: bool = True) -> None:
        self._conclude_commit(wait=True)
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._connection.in_transaction:
            return
        try:
            if not self.may_write():
                raise Fenced
            self._connection.begin_commit()
        except StoreError as error:
            raise self._failed(error) from None
        self._committing = commit = _Commit(self._waiting, self._writers, time.monotonic())
        self._waiting, self._writers = [], set()
        self._forget_unless_fenced()
        if not self._conclude_commit(wait=wait):
            asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look_at, commit)

    def _look_at(self, commit: _Commit) -> None:
        if commit is self._committing:
            with suppress(StoreError):
                if not self._conclude_commit(wait=time.monotonic() > commit.begun_at + _SLOW_COMMIT_SECONDS):
                    asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look_at, commit)
                elif self._connection.in_transaction:  # Its own turn may have come meanwhile.
                    self._commit_later()

    def _conclude_commit(self, *, wait: bool) -> bool:
        if commit := self._committing:
            try:
                if not self._connection.has_committed(wait=wait):
                    return False
            except StoreError as error:
                raise self._failed(error) from None
            self._committing = None
            for committed in commit.waiting:
                if not committed.done():
                    committed.set_result(None)
        return True

    def _failed(self, error: StoreError) -> StoreError:
        self._connection.rollback()
        self._remembered.clear()
        self.rollbacks += 1
        if commit := self._committing:
            self._committing = None
            self._waiting += commit.waiting
            self._writers |= commit.writers
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._writers:
            self._lost.update({task: error for task in self._writers - {asyncio.current_task()} if task})
            self._writers.clear()
        waiting, self._waiting = self._waiting, []
        for committed in waiting:
            if not committed.done():
                committed.set_exception(error)
        self.on_rollback()
        self.on_failure(error)
        return error

    def close(self) -> None:
        with suppress(StoreError):
            self._commit()
        self._connection.close()
