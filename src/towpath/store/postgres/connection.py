"""PostgreSQL, made to behave as SQLite does: one writer at a time, and a connection that is always there."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any, NoReturn, TypeVar

import psycopg
from psycopg.pq.abc import PGresult

from towpath.errors import TowpathError
from towpath.store.connection import Connection, Fenced, Statement, StoreError
from towpath.store.postgres import dialect
from towpath.store.postgres.pipeline import Encoded, Pipeline, Refused, rows_of
from towpath.store.postgres.session import Location, open_session

Result = TypeVar("Result")
_LOCK_CLASS = 0x746F7770
_MOST_UNSENT = 32
_MOST_UNANSWERED = 50
_QUIET_SECONDS = 4
_SECONDS_BETWEEN_LOGINS = 0.5
"""A login that fails can take seconds, in which the node does nothing else."""
_DIVISION_BY_ZERO = "22012"
_ACTIVITY = "FROM pg_stat_activity WHERE pid || '/' || extract(epoch FROM backend_start) ="
_TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ?)"


class PostgresConnection(Connection):
    now = "extract(epoch FROM clock_timestamp())::float8"

    def __init__(self, url: str, session_name: str, patience: float | None) -> None:
        location = Location.of(url)
        self.name, self._schema = str(location), location.schema
        self._url, self._session_name, self._patience = url, session_name, patience
        self._lock = _LOCK_CLASS, zlib.crc32(self._schema.encode()) >> 1
        self._pipeline: Pipeline | None = None
        self._backend = ""
        """Tells the server's process for our latest session from all others."""
        self._unsent: list[Encoded] = []
        self._begun = self._begun_there = self._may_be_committing = self._closed = False
        self._commit_number = 0
        """Of a commit that is under way."""
        self._failed_login = 0.0, ""
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        if not self._scripts_after(self._version()):
            return
        if self.rows("SELECT current_setting('server_encoding')") != [("UTF8",)]:
            raise TowpathError(f"The store {self.name} needs a database that was made with ENCODING 'UTF8'.")
        self.begin()
        if not (version := self._version()):
            if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)):
                self.send(f'CREATE SCHEMA "{self._schema}"')
            self.send("CREATE TABLE towpath_version AS SELECT 0 AS number")
        for number, script in self._scripts_after(version):
            for statement in dialect.script(script.read_text()):
                self.write(statement)
            self.send("UPDATE towpath_version SET number = ?", (number,))
        self.commit()

    def _version(self) -> int:
        if "towpath_version" in (tables := self._tables()):
            return int(self.rows(f'SELECT number FROM "{self._schema}".towpath_version')[0][0])
        if tables:
            raise TowpathError(
                f"In {self.name}, the schema '{self._schema}' holds tables that are not Towpath's."
                " Name a new one by adding ?schema=NAME to the URL."
            )
        return 0

    def _tables(self) -> list[str]:
        return [row[0] for row in self.rows(f"SELECT relname {_TABLES}", (self._schema,))]

    @property
    def in_transaction(self) -> bool:
        return self._begun

    def begin(self, fence: Statement | None = None) -> None:
        self._begun = True
        self._unsent += _opening(self._lock, fence)

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return rows_of(self._execute(sql, values))

    def write(self, sql: str, values: Sequence[Any] = ()) -> int:
        return self._execute(sql, values).command_tuples or 0

    def send(self, sql: str, values: Sequence[Any] = ()) -> None:
        if len(self._unsent) < _MOST_UNSENT:
            self._unsent.append(_encoded(sql, values))
        elif self._pipeline and self._pipeline.posted - self._pipeline.answered >= _MOST_UNANSWERED:
            self._execute(sql, values)
        else:
            self._hand_over(Pipeline.post, sql, values)

    def flush(self) -> None:
        if self._unsent:
            self._hand_over(Pipeline.post_unanswered, None, ())

    def commit(self) -> None:
        if self._begun:
            self._execute("COMMIT")
            self._begun = self._begun_there = False

    def begin_commit(self) -> None:
        self._commit_number = self._hand_over(Pipeline.post, "COMMIT", ())
        self._begun = self._begun_there = False

    def has_committed(self, *, wait: bool) -> bool:
        try:
            assert self._pipeline
            if is_done := self._pipeline.hear(self._commit_number, wait=wait):
                self._commit_number = 0
        except BaseException as error:
            self._give_up(error)
        return is_done

    def rollback(self) -> None:
        self._unsent.clear()
        if self._begun_there or self._commit_number:
            with suppress(StoreError):
                self._execute("ROLLBACK")
        self._begun = self._begun_there = False
        self._commit_number = 0

    def _execute(self, sql: str, values: Sequence[Any] = ()) -> PGresult:
        return self._hand_over(Pipeline.run, sql, values)

    def _hand_over(
        self, how: Callable[[Pipeline, list[Encoded]], Result], sql: str | None, values: Sequence[Any]
    ) -> Result:
        statements, self._unsent = [*self._unsent, _encoded(sql, values)] if sql else self._unsent, []
        try:
            if not self._pipeline or (not (self._begun_there or self._commit_number) and self._pipeline.has_hung_up):
                self._log_in()
            assert self._pipeline
            self._begun_there = self._begun
            return how(self._pipeline, statements)
        except BaseException as error:
            self._give_up(error)

    def _give_up(self, error: BaseException) -> NoReturn:
        self._may_be_committing |= self._begun_there or bool(self._commit_number)
        self._begun = self._begun_there = False
        self._commit_number = 0
        self._hang_up()
        if isinstance(error, Refused) and error.code == _DIVISION_BY_ZERO:
            raise Fenced from None
        if isinstance(error, Refused | psycopg.Error):
            raise self._explained(error) from None
        raise error

    def _log_in(self) -> None:
        self._hang_up()
        if self._closed:
            raise StoreError(f"The store {self.name} has been closed.")
        if time.monotonic() < self._failed_login[0]:
            raise StoreError(self._failed_login[1])
        try:
            session = open_session(self._url, self._session_name)
        except psycopg.Error as error:
            self._failed_login = time.monotonic() + _SECONDS_BETWEEN_LOGINS, str(self._explained(error))
            raise
        self._pipeline = pipeline = Pipeline(session, self._patience or _QUIET_SECONDS, self._is_at_work)
        former = self._backend
        own = (
            "SELECT pid || '/' || extract(epoch FROM backend_start) FROM pg_stat_activity WHERE pid = pg_backend_pid()"
        )
        [(backend,)] = rows_of(pipeline.run([_encoded(own)]))
        if former:
            pipeline.run([_encoded(f"SELECT pg_terminate_backend(pid) {_ACTIVITY} ?", (former,))])
        self._backend = backend
        if self._may_be_committing:  # Nothing is read until that transaction has gone one way or the other.
            pipeline.run([_encoded("SELECT pg_advisory_xact_lock(?, ?)", self._lock)])
            self._may_be_committing = False

    def _is_at_work(self) -> bool:
        """Tells a long statement, or a wait for another writer, from a server that is frozen or has lost us."""
        if self._patience:
            return False
        sql = f"SELECT 1 {_ACTIVITY} %s AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'"
        with closing(open_session(self._url, "towpath")) as session:
            return bool(session.execute(sql, [self._backend]).fetchone())

    def _hang_up(self) -> None:
        if self._pipeline:
            self._pipeline.close()
            self._pipeline = None

    def _explained(self, cause: Exception) -> StoreError:
        reason = str(cause).strip().partition("\n")[0].rpartition("FATAL:")[2].rpartition("failed:")[2].strip(" .")
        return StoreError(f"The store {self.name} failed: {reason}. Check PostgreSQL, and the URL that names it.")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self._begun = True
        self.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self.send("SET LOCAL idle_in_transaction_session_timeout = 0")  # A large copy is checked between its reads.
        try:
            yield
        finally:
            self.rollback()

    def stream(self, sql: str) -> Iterator[Any]:
        self.send(f"DECLARE streamed NO SCROLL CURSOR FOR {sql}")
        # The comment gives each query a prepared statement of its own, whose columns never change.
        while page := self.rows(f"FETCH 1000 FROM streamed -- {sql}"):
            yield from page
        self.send("CLOSE streamed")

    def last_id(self, table: str) -> int:
        return int(self.rows(f"SELECT last_value - (NOT is_called)::int FROM {table}_id_seq")[0][0])

    def set_last_id(self, table: str, number: int) -> None:
        self.write(f"ALTER TABLE {table} ALTER id RESTART WITH {number + 1}")

    def purge(self, tables: Sequence[str]) -> bool:
        """Old rows are kept for as long as a transaction that could see them. Statistics hold samples of values."""
        [present] = self.rows("SELECT pg_current_xact_id()::xid")
        sessions = "pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL"
        for _ in range(20):
            if not self.rows(f"SELECT 1 FROM {sessions} AND age(backend_xmin) > age(?::xid)", present):
                self.write(f"VACUUM (FULL, ANALYZE) {', '.join(tables)}")
                return True
            time.sleep(0.05)
        return False

    def maintain(self, *, check: bool, compact: bool) -> None:
        """PostgreSQL checks its pages as it reads them."""
        if compact:
            self.write(f"VACUUM (ANALYZE, SKIP_LOCKED) {', '.join(self._tables())}")

    def size(self) -> int:
        return int(self.rows(f"SELECT sum(pg_total_relation_size(oid)) {_TABLES}", (self._schema,))[0][0])

    def close(self) -> None:
        self._closed = True
        self._hang_up()


def _encoded(sql: str, values: Sequence[Any] = ()) -> Encoded:
    return dialect.query(sql), values and dialect.dump(values)


@lru_cache(16)
def _opening(lock: tuple[int, int], fence: Statement | None) -> list[Encoded]:
    statements = [_encoded("BEGIN"), _encoded("SELECT pg_advisory_xact_lock(?, ?)", lock)]
    # The fence must fail by itself, since the commit may be in the same round trip.
    return [*statements, _encoded(f"SELECT 1 / count(*) FROM ({fence[0]}) AS fence", fence[1])] if fence else statements
