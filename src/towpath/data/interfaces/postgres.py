"""A table or a query in PostgreSQL, through COPY both ways."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, Self

import polars as pl
from pydantic import model_validator

from towpath.data import casting
from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.database_table import (
    RECEIPTS,
    DatabaseTable,
    Parallel,
    QueryText,
    TableName,
    WatchedColumn,
)
from towpath.data.interfaces.base.network import authorities
from towpath.data.interfaces.base.remote import CaFile, State, digest
from towpath.data.interfaces.base.remote_table import TableSettings
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.postgres_parts.arrays import as_array, is_array
from towpath.data.interfaces.postgres_parts.cells import column_type, existing_column, spelled
from towpath.definitions.fields import seconds
from towpath.definitions.load import PARALLEL
from towpath.outside.environment import without_variables
from towpath.sdk import Field, Rows, Secret, Step, StepError
from towpath.sdk.step import Intent

if TYPE_CHECKING:
    import psycopg
    from psycopg import sql

_SESSION = (
    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'iso_8601';"
    " SET LOCAL bytea_output = 'hex'; SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '{}s'"
)
_DURABLE = (
    "; SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'"
)
"""Or the server would confirm a commit that its crash can still undo."""
_LONGEST_NAME = 63
_NO_CONNECTION = {
    r"authentication|no password|pg_hba|role .* does not exist": "The login was refused. Check `user` and `password`.",
    r"database .* does not exist": "There is no such database. Check `database`.",
    r"does not support SSL": "The server offers no TLS. On a network that you trust, set `tls: false`.",
    r"certificate": "The server's certificate is not trusted. Check `host`, or set `ca_file`.",
}
_ADVICE = {
    "0A000": "COPY does not support something, such as row-level security. Use `mode: merge`, or the interface `sql`.",
    "22": shared.BAD_VALUE,
    "23": shared.BROKEN_CONSTRAINT,
    "25006": "A `query` may only read, and a standby cannot be written.",
    "3F000": "Create the schema, or check `schema`.",
    "42501": f"Check the user's grants. Writing also needs the table {RECEIPTS}, or the right to create it.",
    "42809": "COPY writes to a view only if it has an INSTEAD OF trigger. Name its table, or use `mode: merge`.",
    "42P01": shared.NO_TABLE,
    "55P03": "Another session has held a lock for longer than `timeout`.",
    "57014": "The server's `statement_timeout` ran out, or someone cancelled the statement.",
    "42": "Check `table`, `query` and `watch`.",
}
_PASSING = ("08", "40", "53", "55", "57", "58")
"""The classes of SQLSTATE that say nothing about the request itself."""


class PostgresSettings(TableSettings):
    host: Annotated[str, Field(min_length=1, description="The server's name or address.")]
    port: Annotated[int, Field(ge=1, le=65535, description="The server's port.")] = 5432
    database: Annotated[str, Field(min_length=1, description="The database's name.")]
    user: Annotated[str, Field(min_length=1, description="Who logs in.")]
    password: Annotated[Secret | None, Field(description="The user's password.")] = None
    tls: Annotated[bool, Field(description="Encrypt, and verify the server's certificate and name.")] = True
    ca_file: CaFile = None
    schema_name: Annotated[str, Field(alias="schema", description="The schema of `table`.")] = "public"
    table: TableName = None
    query: QueryText = None
    watch: WatchedColumn = None
    parallel: Parallel = PARALLEL
    designer_sql: Annotated[
        bool, Field(description="Designers may write the SQL of loads too. It can do whatever `user` can.")
    ] = False

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        shared.check_one_source(self.table, self.query)
        return self


class Postgres(DatabaseTable[PostgresSettings]):
    """A table or a query in PostgreSQL."""

    model = PostgresSettings
    extra, client = "postgres", "psycopg"
    example = {
        "host": "db.example.org",
        "database": "billing",
        "user": "towpath",
        "password": "${secrets.db_password}",
        "table": "invoices",
    }
    guarantee = (
        "Exactly once. A read is one snapshot. A write waits in the spool and is published in one transaction, which"
        f" also records it in the table `{RECEIPTS}` of the same schema. Readers see the old rows or the new."
    )
    limitations = [
        shared.CHECKED_EARLY,
        shared.RECEIPTS_EXPIRE,
        "`append` and `replace` use COPY, which ignores rules and refuses plain views and row-level security.",
        "A time goes into a `timestamp` column as UTC.",
        "`replace` deletes the rows, so grants, indexes and views stay and triggers fire. It refuses a table whose"
        " deletes cascade to others, and a view of such a table.",
        "A `numeric` without a precision, arrays, intervals and other types that Towpath lacks are read as text.",
        "`timeout` bounds connecting and waiting for a lock, not a query that is at work.",
        "Without `watch`, each look of a `change` trigger reads the whole table on the server.",
        "The login comes only from the resource: never from `PG…` variables, `.pgpass` or a client certificate.",
    ]

    @property
    def table(self) -> str | None:
        return self.settings.table

    @property
    def address(self) -> str:
        own = self.settings
        return f"postgres://{own.host}:{own.port}/{own.database}" + f"/{own.schema_name}.{own.table}" * bool(own.table)

    @contextmanager
    def transaction(self, *, read_only: bool = True) -> Iterator["psycopg.Connection[Any]"]:
        """It is rolled back unless the caller commits."""
        import psycopg

        own, patience = self.settings, max(round(seconds(self.settings.timeout)), 2)
        authority = authorities(own.ca_file) or "system"
        with without_variables(r"PG.*"):
            connection = psycopg.connect(
                host=own.host,
                port=own.port,
                dbname=own.database,
                user=own.user,
                password=own.password,
                passfile=f"{os.devnull}/none",
                sslmode="verify-full" if own.tls else "disable",
                sslrootcert=authority if own.tls else None,
                sslcertmode="disable",
                gssencmode="disable",
                require_auth="!gss,!sspi",
                connect_timeout=patience,
                keepalives_idle=patience,
                keepalives_interval=10,
                client_encoding="UTF8",
                application_name="towpath",
                prepare_threshold=None,
            )
        with closing(connection):
            connection.read_only = read_only
            levels = psycopg.IsolationLevel
            connection.isolation_level = levels.REPEATABLE_READ if read_only else levels.READ_COMMITTED
            connection.execute(_SESSION.format(patience) + _DURABLE * (not read_only))
            yield connection

    def _select(self) -> "sql.Composable":
        from psycopg import sql

        if self.settings.table:
            return sql.SQL("SELECT * FROM {}").format(sql.Identifier(self.settings.schema_name, self.settings.table))
        return sql.SQL(self.required(self.settings.query))

    def read(self, step: Step) -> Rows:
        from towpath.data.interfaces.postgres_parts.reading import read

        with self.transaction() as connection:
            yield from read(connection, self._select(), self.settings.table or "the query", step)

    def _ask(self, question: str) -> "psycopg.Cursor[Any] | None":
        """None if the resource's table is missing. `question` calls the rows {rows}."""
        from psycopg import errors, sql

        parts = {"rows": self._select(), "watch": sql.Identifier(self.settings.watch or "")}
        with self.transaction() as connection:
            try:
                return connection.execute(sql.SQL(question).format(**parts))
            except errors.UndefinedTable:
                if self.settings.query:
                    raise
                return None

    def ping(self) -> str:
        if not (self.settings.table or self.settings.query):
            with self.transaction() as connection:
                tables = connection.execute("SELECT FROM pg_tables WHERE schemaname = %s", [self.settings.schema_name])
                return f"Tables at {self.address}: {tables.rowcount}."
        answer = self._ask("SELECT * FROM ({rows}) AS q LIMIT 0")
        return self.found(len(answer.description or ()) if answer else None)

    def look(self) -> State:
        mark = "max(q.{watch})" if self.settings.watch else "sum(hashtextextended(ROW(q.*)::text, 0))"
        answer = self._ask(f"SELECT count(*), {mark}::text FROM ({{rows}}) AS q")
        return State(digest(answer.fetchall()), {self.address: 0}) if answer else State()

    def columns(self) -> dict[str, Target]:
        from towpath.data.interfaces.postgres_parts.writing import Table

        with self.transaction() as connection:
            return Table(connection, self.settings.schema_name, self.table or "").columns()

    def new_column(self, name: str, dtype: pl.DataType, keys: Sequence[str]) -> Target:
        if len(name.encode()) > _LONGEST_NAME:
            raise StepError(f"A column's name must have 1 to {_LONGEST_NAME} bytes in PostgreSQL. Use `rename`.")
        type_name = column_type(dtype)
        if dtype == pl.Time or getattr(dtype, "time_unit", "") == "ns":  # The server would round nanoseconds.
            return existing_column(type_name, -1, required=False)
        return Target("json" if type_name == "json" else "other", type_name=type_name)

    def same_name(self, name: str) -> str:
        return name

    def for_client(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        arrays = {name: as_array(casting.cells(rows, name), each) for name, each in targets.items() if is_array(each)}
        rows = casting.replace_columns(rows, arrays, step)
        for name in (name for name in targets if rows.schema[name] == pl.String):
            nul = rows[name].str.contains("\0", literal=True)
            rows = step.reject(rows, nul, column=name, reason="PostgreSQL's text cannot hold the character NUL")
        return spelled(rows)

    def encode(self, cells: pl.DataFrame, file: BinaryIO) -> None:
        # Alone on its line and without quotes, \. would end the data.
        if cells.width:
            cells.write_csv(
                file, include_header=not file.tell(), quote_style="non_numeric" if cells.width == 1 else "necessary"
            )

    def publish(self, intent: Intent) -> None:
        import psycopg

        from towpath.data.interfaces.postgres_parts.writing import Table, place_of

        with self.transaction(read_only=False) as connection:
            table = Table(connection, self.settings.schema_name, self.table or "")
            try:
                table.publish(intent, self.mode)
            except (psycopg.DataError, psycopg.IntegrityError) as error:
                raise self._refusal(error, place_of(error, intent)) from None
            connection.commit()
            with suppress(psycopg.Error):  # The rows are published, also if this user may not delete.
                table.prune_receipts()
                connection.commit()

    def explain(self, error: Exception) -> StepError | None:
        import psycopg

        if not isinstance(error, psycopg.Error):
            return None
        if error.sqlstate:
            return self._refusal(error)
        if why := next((why for sign, why in _NO_CONNECTION.items() if re.search(sign, str(error))), None):
            return StepError(f"{self.address} cannot be opened. {why}")
        what = f"The connection to {self.address} failed. Check `host`, `port` and the network."
        return StepError(what, retryable=True)

    def _refusal(self, error: "psycopg.Error", place: str = "") -> StepError:
        state = error.sqlstate or ""
        words = re.sub(r"(?<=.)([A-Z])", r" \1", type(error).__name__).lower()
        named = error.diag.constraint_name or error.diag.column_name
        advice = _ADVICE.get(state) or _ADVICE.get(state[:2], "The server's log has more.")
        what = f"{self.address} refused{place}: {words}{f' on {named!r}' if named else ''} (SQLSTATE {state})."
        return StepError(f"{what} {advice}", retryable=state.startswith(_PASSING))


INTERFACE = Postgres
