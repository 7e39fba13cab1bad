"""A table or a query in any database that SQLAlchemy has a driver for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import polars as pl
from pydantic import model_validator

from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.database_table import DatabaseTable, QueryText, TableName, WatchedColumn
from towpath.data.interfaces.base.home import outside_home
from towpath.data.interfaces.base.remote import CaFile, State, digest
from towpath.data.interfaces.base.remote_table import TableSettings
from towpath.data.interfaces.base.target_columns import Target
from towpath.outside.environment import without_variables
from towpath.sdk import Field, FilePath, Rows, Secret, Step, StepError
from towpath.sdk.step import Intent

if TYPE_CHECKING:
    import sqlalchemy as sa

    from towpath.data.interfaces.sql_parts.dialect import Dialect
    from towpath.data.interfaces.sql_parts.writing import Table

_SECRET_OPTIONS = "|".join(
    re.sub(".", lambda c: f"[{c[0]}{c[0].upper()}]", each) for each in ("pass", "pwd", "secret", "token")
)
_HOLDS_PASSWORD = rf"^[^/]*://[^/:]*:.*@|\?.*({_SECRET_OPTIONS})\w*(=|%3[Dd])"
_NO_PASSWORD = "A password does not belong in `url`. Give it as a secret, in `password`"


class SqlSettings(TableSettings):
    url: Annotated[
        # In the schema, so that it is refused before the definition is stored.
        Annotated[str, Field(json_schema_extra={"not": {"description": _NO_PASSWORD, "pattern": _HOLDS_PASSWORD}})]
        | None,
        Field(description="SQLAlchemy's URL without a password, such as `mysql://user@host/database`."),
    ] = None
    path: Annotated[FilePath | None, Field(description="A SQLite file, in place of `url`.")] = None
    password: Annotated[Secret | None, Field(description="The password of the user in `url`.")] = None
    tls: Annotated[
        bool | None,
        Field(description="For MySQL and MariaDB: encrypt, and verify the server. Default: unless it is on loopback."),
    ] = None
    ca_file: CaFile = None
    schema_name: Annotated[
        str | None, Field(alias="schema", description="The schema of `table`. Default: the login's.")
    ] = None
    table: TableName = None
    query: QueryText = None
    watch: WatchedColumn = None

    @model_validator(mode="after")
    def _names_one_database(self) -> Self:
        if bool(self.url) == bool(self.path):
            raise ValueError("Give exactly one of `url` and `path`")
        if re.search(_HOLDS_PASSWORD, self.url or ""):
            raise ValueError(_NO_PASSWORD)
        return self


class Sql(DatabaseTable[SqlSettings]):
    """A table or a query in MySQL, MariaDB, SQLite or any other database that SQLAlchemy has a driver for."""

    model = SqlSettings
    extra, client = "sql", "sqlalchemy"
    one_of = ("table", "query")
    example = {
        "url": "mysql://towpath@db.example.org/billing",
        "password": "${secrets.db_password}",
        "table": "invoices",
    }
    guarantee = (
        "Exactly once. A read is one statement. A write waits in the spool and is published in one transaction, which"
        f" also records it in the table `{shared.RECEIPTS}` of the same schema. A missing table is created before that"
        " transaction, so a failure may leave it there, empty."
    )
    limitations = [
        "Install the database's driver yourself. For MySQL and MariaDB that is `pymysql`.",
        "It is tested against MariaDB and SQLite, and what serves all other databases against PostgreSQL alone.",
        "For those others, `url` sets TLS and time-outs, and the driver decides whether a read streams. Give a `query`"
        " a login that can only read. With psycopg, a server that is not on loopback is verified unless `url` sets"
        " `sslmode`. Any other driver has its own defaults, which may verify nothing.",
        "A `query` must be valid as a subquery.",
        "`timeout` bounds connecting and waiting for a lock, not a query that is at work.",
        shared.CHECKED_EARLY,
        shared.RECEIPTS_EXPIRE,
        "Times are written as UTC. MySQL's `DATETIME` and SQLite keep no zone. NaN and infinity are row errors.",
        "Outside MySQL and MariaDB, values decide a column's type: all rows are fetched before the first is handed on,"
        " though a preview takes only the first. Decimals are read as text there.",
        "In MySQL and MariaDB, a `query` with ORDER BY has to cast each `FLOAT` to `DOUBLE`, or it is refused.",
        "SQLite stores decimals and times as text. An array is read as JSON, and only `postgres` writes one.",
        "`replace` deletes the rows, and refuses a table whose deletes cascade to others. MySQL and MariaDB"
        " hide the foreign keys of tables on which the user has no rights. In databases other than those, PostgreSQL"
        " and SQLite, only the table's own schema is searched.",
        "`merge` compares keys by the table's collation. Give them an index.",
        "A table without transactions, such as MyISAM, cannot be written.",
        "Without `watch`, each look of a `change` trigger fetches the whole table.",
    ]

    def __init__(self, settings: SqlSettings) -> None:
        super().__init__(settings)
        self._new_types: dict[str, pl.DataType] = {}

    @property
    def table(self) -> str | None:
        return self.settings.table

    @cached_property
    def _url(self) -> "sa.URL":
        import sqlalchemy as sa

        try:
            url = sa.make_url(self.settings.url or "sqlite://")
        except (sa.exc.ArgumentError, ValueError):
            raise StepError("`url` is not valid. It has the form dialect+driver://user@host:port/database.") from None
        if url.get_backend_name() == "sqlite":
            path = self.settings.path or url.database or ""
            if url.query or not Path(path).is_absolute():
                raise StepError("Name a SQLite file with `path`, in place of `url`.")
            return sa.URL.create("sqlite", database=str(outside_home(path)))
        if url.get_backend_name() == "duckdb":
            raise StepError("For a DuckDB file, use `interface: duckdb`.")
        if url.get_backend_name() in ("mysql", "mariadb"):
            return url.set(drivername=f"mysql+{url.drivername.partition('+')[2] or 'pymysql'}")
        if self.settings.tls is not None or self.settings.ca_file:
            raise StepError("`tls` and `ca_file` are for MySQL and MariaDB. Set this driver's own options in `url`.")
        return url

    @cached_property
    def _dialect(self) -> "Dialect":
        from towpath.data.interfaces.sql_parts import dialect, libpq, mysql, sqlite

        own: dict[str, type[Dialect]] = {"mysql": mysql.MySql, "sqlite": sqlite.Sqlite}
        if self._url.get_backend_name() == "postgresql" and self._url.get_driver_name() in libpq.DRIVERS:
            return libpq.Libpq(self._url, self.settings)
        return own.get(self._url.get_backend_name(), dialect.Dialect)(self._url, self.settings)

    @property
    def address(self) -> str:
        url, table = self._url, ".".join(filter(None, (self.settings.schema_name, self.table)))
        server = f"{url.host or ''}{f':{url.port}' if url.port else ''}"
        return f"{url.get_backend_name()}://{server}/{(url.database or '').lstrip('/')}" + f"/{table}" * bool(
            self.table
        )

    @property
    def _file(self) -> Path | None:
        return Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None

    @contextmanager
    def _connect(self, *, writing: bool = False) -> Iterator["sa.Connection"]:
        """It is rolled back unless the caller commits."""
        import sqlalchemy as sa

        try:
            engine = self._dialect.engine(writing=writing)
        except ImportError as error:
            raise StepError(
                f"The driver for `url` is missing. Install the package that provides `{error.name}`."
            ) from None
        except sa.exc.NoSuchModuleError:
            raise StepError(f"SQLAlchemy has no driver '{self._url.drivername}'. Install it, or check `url`.") from None
        with without_variables(r"PG.*|MYSQL_.*"):
            connection = engine.connect()
        with connection:
            yield connection

    def _table_in(self, connection: "sa.Connection") -> "Table":
        from towpath.data.interfaces.sql_parts.writing import Table

        return Table(connection, self._dialect, self.table or "")

    @contextmanager
    def _source(self) -> Iterator[tuple["sa.Connection", str, int] | None]:
        """A connection, the SELECT and the number of its columns. None if the table or its file is missing."""
        if self._file and not self._file.exists():  # Connecting would create it.
            yield None
            return
        with self._connect() as connection:
            if self.table and not self._table_in(connection).exists():
                yield None
                return
            name = ".".join(_quoted(connection, each) for each in (self.settings.schema_name, self.table) if each)
            query = f"SELECT * FROM {name}" if self.table else shared.one_statement(self.settings.query or "")
            # Only a SELECT passes as a subquery. It is not read as one, where MariaDB would drop its ORDER BY.
            with self._dialect.fetch(connection, f"SELECT * FROM ({query}) q WHERE 1 = 0") as empty:
                width = len(empty.keys())
            yield connection, query, width

    def read(self, step: Step) -> Rows:
        with self._source() as source:
            if not source:
                raise StepError(f"{self.address} is missing. {shared.NO_TABLE}", retryable=True)
            yield from self._dialect.read(*source[:2], self.table or "the query", step)

    def ping(self) -> str:
        with self._source() as source:
            return self.found(source[2] if source else None)

    def look(self) -> State:
        with self._source() as source:
            if not source:
                return State()
            connection, query, _ = source
            if self.settings.watch:
                query = f"SELECT count(*), max(q.{_quoted(connection, self.settings.watch)}) FROM ({query}) q"
            # A sum, since the order of the rows is no change.
            total = sum(int(digest(tuple(row)), 16) for row in self._dialect.fetch(connection, query))
            return State(digest(total), {self.address: 0})

    def columns(self) -> dict[str, Target]:
        if self._file and not self._file.exists():
            return {}
        with self._connect() as connection:
            return self._table_in(connection).columns()

    def new_column(self, name: str, dtype: pl.DataType, keys: Sequence[str]) -> Target:
        self._new_types[name] = dtype
        return self._dialect.target(self._dialect.new_type(dtype, len(keys) * (name in keys)))

    def for_client(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        return self._dialect.for_driver(rows, targets, step)

    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        super().stage(rows, intent, step)
        intent.facts["new_types"] = pl.DataFrame(schema=self._new_types).write_ipc_stream(None).getvalue().hex()

    def publish(self, intent: Intent) -> None:
        from towpath.data.interfaces.sql_parts.writing import RefusedRow

        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
        new_types = pl.read_ipc_stream(bytes.fromhex(intent.facts["new_types"])).schema
        with self._connect(writing=True) as connection:
            try:
                self._table_in(connection).publish(intent, self.mode, new_types, self.staged_rows(intent))
            except RefusedRow as row:
                raise self._refusal(row.__cause__, f" at row {row.number:,} of those written") from None

    def discard(self, intent: Intent) -> None:
        if self.mode == "merge" and not self._dialect.has_temporary_tables:
            with self._connect(writing=True) as connection:
                self._table_in(connection).drop_staging(intent)

    def explain(self, error: Exception) -> StepError | None:
        from_client = type(error).__module__.partition(".")[0] in ("sqlalchemy", "pymysql", "sqlite3", "ssl")
        return self._refusal(error) if from_client else None

    def _refusal(self, error: Any, place: str = "") -> StepError:
        kind = type(error).__name__
        usual = {
            "IntegrityError": shared.BROKEN_CONSTRAINT,
            "DataError": shared.BAD_VALUE,
            "OperationalError": "The connection or the login failed. Check `url`, `password` and the network.",
        }.get(kind, "Check `table`, `query`, `watch` and the user's grants.")
        advice, passing = self._dialect.refusal(getattr(error, "orig", None) or error) or (
            f"{kind}. {usual}",
            kind == "OperationalError",
        )
        return StepError(f"{self.address} failed{place}: {advice}", retryable=passing)


def _quoted(connection: "sa.Connection", name: str) -> str:
    """For a statement without parameters, in which no driver would undo a doubled percent sign."""
    quoted = connection.dialect.identifier_preparer.quote(name)
    return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted


INTERFACE = Sql
