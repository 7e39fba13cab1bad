"""One connection, group commits and migrations.

A write takes effect at once inside an open transaction, which is committed when someone needs it on disk. Whatever
else was written by then shares that commit. The SQL is plain, since importing a query builder would take a third of
a small run's time.
"""

import asyncio
import fcntl
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from towpath.errors import TowpathError, Unavailable
from towpath.store.locks import Locks
from towpath.store.run_locks import RunLocks

MIGRATIONS = Path(__file__).with_name("migrations")
_LONGEST_OPEN_SECONDS = 0.03
"""For writes that nobody waits for. Most ride along with a later commit before then."""
_GATHERING_SECONDS = 0.005


class StoreError(Unavailable):
    """What was written since the last commit may be lost."""


class Database:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._begun = 0
        self.on_failure: Callable[[StoreError], None] = lambda error: None
        self.can_wait: Callable[[], bool] = lambda: False
        """Whether there is enough other work that a commit may as well gather writes for a few milliseconds."""
        self.on_rollback: Callable[[], None] = lambda: None
        self.locks = Locks(self)
        self.run_locks = RunLocks(self, self.locks)
        try:
            self._connection = sqlite3.connect(file, isolation_level=None, timeout=60, cached_statements=512)
            self._connection.execute("PRAGMA synchronous = FULL")
            self._connection.execute("PRAGMA foreign_keys = ON")
            self._migrate()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _migrate(self) -> None:
        scripts = sorted(MIGRATIONS.glob("*.sql"))
        if self._version() == len(scripts):
            return
        # Two commands may find a new home at the same moment, and changing the journal mode does not wait its turn.
        with self._file.with_suffix(".migrating").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (version := self._version()) > len(scripts):
                raise TowpathError(f"{self._file} was written by a newer Towpath. Upgrade this one.")
            self._connection.execute("PRAGMA journal_mode = WAL")
            for number, script in enumerate(scripts[version:], version + 1):
                self._connection.executescript(f"BEGIN; {script.read_text()} PRAGMA user_version = {number}; COMMIT;")

    def _version(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    @property
    def transaction(self) -> int | None:
        """While this stays the same number, nothing but our own writes has changed the store."""
        return self._begun if self._connection.in_transaction else None

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._failed(error) from None

    def row(self, sql: str, values: Sequence[Any] = ()) -> Any:
        return next(iter(self.rows(sql, values)), None)

    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return how many rows changed."""
        try:
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
                self._begun += 1
                self._timer = self._timer or asyncio.get_running_loop().call_later(_LONGEST_OPEN_SECONDS, self._commit)
            return self._connection.execute(sql, values).rowcount
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._failed(error) from None

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All of the block's writes or none, with no other writer in between. The block must not await."""
        self.write("SAVEPOINT block")
        try:
            yield
        except BaseException:
            if self._connection.in_transaction:
                self.write("ROLLBACK TO block")
                self._begun += 1
                self.write("RELEASE block")
            self.on_rollback()
            raise
        self.write("RELEASE block")

    async def durable(self) -> None:
        """Return when all that was written so far is on disk."""
        if self._connection.in_transaction:
            loop = asyncio.get_running_loop()
            if not self._waiting and self.can_wait():
                loop.call_later(_GATHERING_SECONDS, self._commit)
            elif not self._waiting:
                loop.call_soon(self._commit)
            self._waiting.append(committed := loop.create_future())
            await committed

    def purge(self) -> bool:
        """Rewrite the file, so that nothing replaced or deleted lingers in it. False if a reader kept the old log."""
        self._commit()
        self.rows("VACUUM")
        return not self.row("PRAGMA wal_checkpoint(TRUNCATE)")[0]

    def _commit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        try:
            self._connection.commit()
        except sqlite3.DatabaseError as error:
            self._failed(error)
        waiting, self._waiting = self._waiting, []
        for committed in waiting:
            if not committed.done():
                committed.set_result(None)

    def _failed(self, cause: sqlite3.Error) -> StoreError:
        error = self._explained(cause)
        with suppress(sqlite3.Error):
            self._connection.rollback()
        waiting, self._waiting = self._waiting, []
        for committed in waiting:
            if not committed.done():
                committed.set_exception(error)
        self.on_rollback()
        self.on_failure(error)
        return error

    def _explained(self, cause: sqlite3.Error) -> StoreError:
        return StoreError(f"The store {self._file} failed: {cause}. Check that its disk has space and can be written.")

    def close(self) -> None:
        self._commit()
        self._connection.close()
