"""One connection, and group commits.

A write takes effect at once inside an open transaction, which is committed when someone needs it on disk. Whatever
else was written by then shares that commit. The SQL is plain, since importing a query builder would take a third of
a small run's time.
"""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from towpath.store.connection import Address, Fenced, Statement, StoreError
from towpath.store.locks import Locks
from towpath.store.opening import connect
from towpath.store.run_locks import RunLocks

_LONGEST_OPEN_SECONDS = 0.03
"""For writes that nobody waits for. Most ride along with a later commit before then."""
_GATHERING_SECONDS = 0.005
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


class Database:
    def __init__(self, address: Address, name: str = "towpath") -> None:
        self.address = address
        self._waiting: list[asyncio.Future[None]] = []
        self._writers: set[asyncio.Task[Any] | None] = set()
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
        self.fence: Statement | None = None
        """A query that must give a row in each transaction, once it has shut the other writers out."""
        self.locks = Locks(self)
        self.run_locks = RunLocks(self, self.locks)
        self._connection = connect(address, name=name)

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
        """
        if (found := self._remembered.get((sql, values))) is None:
            found = self.rows(sql, values)
            with suppress(RuntimeError):  # No loop is running.
                if not self._remembered and not self._connection.in_transaction:
                    asyncio.get_running_loop().call_soon(self._remembered.clear)
                self._remembered[sql, values] = found
        return found

    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return how many rows changed."""
        try:
            self._join_transaction(is_routine=_is_routine(sql))
            return self._connection.write(sql, values)
        except StoreError as error:
            raise self._failed(error) from None

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        """A write whose result nobody reads, which saves PostgreSQL a round trip."""
        try:
            self._join_transaction(is_routine=_is_routine(sql))
            self._connection.send(sql, values)
        except StoreError as error:
            raise self._failed(error) from None

    def begin(self) -> None:
        """Shut the other writers out, as any write does."""
        try:
            self._join_transaction()
        except StoreError as error:
            raise self._failed(error) from None

    def _join_transaction(self, *, is_routine: bool = True) -> None:
        if not self.may_write():
            raise Fenced
        if not self._connection.in_transaction:
            self._connection.begin(self.fence)
            self._remembered.clear()
            self._timer = self._timer or asyncio.get_running_loop().call_later(
                _LONGEST_OPEN_SECONDS, self._commit_later
            )
        elif not is_routine:
            self._remembered.clear()
        self._writers.add(asyncio.current_task())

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
            self._waiting.append(committed := loop.create_future())
            await committed

    def purge(self) -> bool:
        """Leave no copy of a record from before it was sealed anew. False if a reader has kept some."""
        self._commit()
        try:
            return self._connection.purge(_SEALED_TABLES)
        except StoreError as error:
            raise self._failed(error) from None

    def _commit_later(self) -> None:
        with suppress(StoreError):  # All whom it concerns are told.
            self._commit()

    def _commit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._connection.in_transaction:
            return
        try:
            if not self.may_write():
                raise Fenced
            self._connection.commit()
        except StoreError as error:
            raise self._failed(error) from None
        self._writers.clear()
        self._remembered.clear()
        waiting, self._waiting = self._waiting, []
        for committed in waiting:
            if not committed.done():
                committed.set_result(None)

    def _failed(self, error: StoreError) -> StoreError:
        self._connection.rollback()
        self._remembered.clear()
        self.rollbacks += 1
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
        self._commit_later()
        self._connection.close()
