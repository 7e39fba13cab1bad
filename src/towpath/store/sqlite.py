"""The store in a file."""

import fcntl
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from towpath.errors import StepError
from towpath.store.connection import Connection, Fenced, Statement, StoreError

_MOST_BYTES_TO_COMPACT = 256 << 20
"""Rewriting the file holds up every other write."""


class SqliteConnection(Connection):
    now = "((julianday('now') - 2440587.5) * 86400)"

    def __init__(self, file: Path, patience: float | None) -> None:
        self._file, self.name = file, str(file)
        with self._explaining():
            self._sqlite = sqlite3.connect(file, isolation_level=None, timeout=patience or 60, cached_statements=512)
            self._sqlite.execute("PRAGMA synchronous = FULL")
            self._sqlite.execute("PRAGMA foreign_keys = ON")
            self._migrate()

    def _migrate(self) -> None:
        if not self._scripts_after(self._pragma("user_version")):
            return
        # Two commands may find a new home at the same moment, and changing the journal mode does not wait its turn.
        with self._file.with_suffix(".migrating").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            scripts = self._scripts_after(self._pragma("user_version"))
            self._sqlite.execute("PRAGMA journal_mode = WAL")
            for number, script in scripts:
                self._sqlite.executescript(f"BEGIN; {script.read_text()} PRAGMA user_version = {number}; COMMIT;")

    def _pragma(self, name: str) -> Any:
        return self.rows(f"PRAGMA {name}")[0][0]

    @property
    def in_transaction(self) -> bool:
        try:
            return self._sqlite.in_transaction
        except sqlite3.ProgrammingError:  # It is closed.
            return False

    def begin(self, fence: Statement | None = None) -> None:
        self.write("BEGIN IMMEDIATE")
        if fence and not self.rows(*fence):
            self.rollback()
            raise Fenced

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._sqlite.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        try:
            return self._sqlite.execute(sql, values).rowcount
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.write(sql, values)

    def commit(self) -> None:
        try:
            self._sqlite.commit()
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._sqlite.rollback()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.write("BEGIN")
        try:
            yield
        finally:
            self.rollback()

    def stream(self, sql: str) -> Iterator[Any]:
        with self._explaining():
            yield from self._sqlite.execute(sql)

    def last_id(self, table: str) -> int:
        return int(self.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", (table,))[0][0])

    def set_last_id(self, table: str, number: int) -> None:
        self.write("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        self.write("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, number))

    def purge(self, tables: Sequence[str]) -> bool:
        self.rows("VACUUM")
        return not self._pragma("wal_checkpoint(TRUNCATE)")

    def maintain(self, *, check: bool, compact: bool) -> None:
        self._pragma("busy_timeout = 5000")
        if check and self._pragma("quick_check(1)") != "ok":
            raise StepError(f"{self._file} is damaged. Stop the node, and restore the home from a backup.")
        size, pages, unused = map(self._pragma, ("page_size", "page_count", "freelist_count"))
        if compact and unused > pages / 4 and (pages - unused) * size < _MOST_BYTES_TO_COMPACT:
            self.rows("VACUUM")
        self._pragma("wal_checkpoint(TRUNCATE)")

    def size(self) -> int:
        return sum(each.stat().st_size for each in (self._file, Path(f"{self._file}-wal")) if each.exists())

    def close(self) -> None:
        self._sqlite.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, cause: sqlite3.Error) -> StoreError:
        return StoreError(f"The store {self.name} failed: {cause}. Check that its disk has space and can be written.")
