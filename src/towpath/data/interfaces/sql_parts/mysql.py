"""MySQL and MariaDB, through PyMySQL."""

import re
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.engine.interfaces import ReflectedColumn

from towpath.data.interfaces.base import database_table as shared
from towpath.data.interfaces.base.network import LOCAL_HOSTS, verifying_context
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.base.text_cells import parsed
from towpath.data.interfaces.sql_parts.dialect import DirectDialect, SqlType, transposed
from towpath.data.values import JSON
from towpath.definitions.fields import seconds
from towpath.sdk import Rows, Step, StepError

_STRICT = "STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_KEY_CHARACTERS = 768
"""What InnoDB can index, for all keys together."""
_BITS = {mysql.TINYINT: 8, mysql.SMALLINT: 16, mysql.MEDIUMINT: 24, mysql.INTEGER: 32}
_ADVICE = {
    (1044, 1045, 1130, 1698): "The login was refused. Check the user in `url`, and `password`.",
    (1049,): "There is no such database. Check `url`.",
    (
        1142,
        1143,
    ): f"Check the user's grants. Writing also needs the table {shared.RECEIPTS}, or the right to create it.",
    (1146,): shared.NO_TABLE,
    (1060,): "It gives two columns of the same name. Rename one with AS.",
    (1059, 1166): "A column's name must have 1 to 64 characters, and not end with a space. Use `rename`.",
    (1264, 1265, 1292, 1366, 1406): shared.BAD_VALUE,
    (1048, 1062, 1364, 1451, 1452, 3819, 4025): shared.BROKEN_CONSTRAINT,
    (1064, 1792): "A `query` may only read. Give it one valid SELECT.",
    (1021, 1114): "The server's disk or the table is full.",
    (1040, 1203, 1226): "The server, or the user's share of it, has too many connections or requests.",
    (1047, 1290, 1836): "The server is read-only or not ready, as a replica is, or any during a failover.",
    (1173, 3750): "The server demands a primary key. Create the table with one.",
    (1317, 1969, 3024): "The server's limit on a statement's time ran out, or someone cancelled it.",
    (3159,): "The server demands TLS. Set `tls: true`.",
    (1153,): "A row is larger than the server's `max_allowed_packet`.",
    (1205, 1213): "Another session has held a lock for longer than `timeout`, or in a deadlock.",
    (2026,): "The server offers no TLS. On a network that you trust, set `tls: false`.",
    (0, 1053, 1927, 2003, 2006, 2013, 4031): "The connection failed. Check `url` and the network.",
}
_QUALIFIED = re.compile(r"`((?:[^`]|``)+)`\.`((?:[^`]|``)+)`")
_PASSING = (0, 1040, 1047, 1053, 1203, 1205, 1213, 1226, 1290, 1317, 1836, 1927, 2003, 2006, 2013, 4031)


class MySql(DirectDialect):
    table_options = {"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4"}

    def engine_options(self, *, writing: bool) -> dict[str, Any]:
        own, patience = self.settings, max(round(seconds(self.settings.timeout)), 1)
        if self.url.get_driver_name() != "pymysql" or self.url.query.keys() - {"unix_socket", "charset"}:
            what = "For MySQL and MariaDB, `url` takes the driver pymysql, and no option but `unix_socket`."
            raise StepError(f"{what} Use the settings `tls` and `ca_file`.")
        session = (
            # A slow step must not make the server give up on its reader.
            f"SET SESSION time_zone = '+00:00', net_write_timeout = 86400, lock_wait_timeout = {patience},"
            f" innodb_lock_wait_timeout = {patience},"
            # A server may be set to end each result early, and to refuse a DELETE of all rows.
            f" sql_select_limit = {2**64 - 1}, sql_safe_updates = 0"
        )
        # MariaDB needs leave to join by hash, without which a merge on columns without an index would never end.
        session += f", sql_mode = '{_STRICT}' /*M! , join_cache_level = 4 */" if writing else ""
        encrypted = self.url.host not in LOCAL_HOSTS or bool(own.ca_file) if own.tls is None else own.tls
        arguments: dict[str, Any] = {"init_command": session, "connect_timeout": patience, "charset": "utf8mb4"}
        arguments["read_timeout"] = patience
        arguments["password"] = (own.password or "").encode()  # The driver would take text for Latin-1.
        arguments |= {"ssl": verifying_context(own.ca_file)} if encrypted else {"ssl_disabled": True}
        return {"connect_args": arguments, "paramstyle": "format"}

    def engine(self, *, writing: bool) -> sa.Engine:
        engine = super().engine(writing=writing)

        def logged_in(driver: Any, _: object) -> None:
            driver._read_timeout = None  # It was for the login. A query may be at work for longer.
            if not writing:
                driver.query("SET SESSION TRANSACTION READ ONLY")

        sa.event.listen(engine, "connect", logged_in)
        return engine

    def reflect(self, connection: sa.Connection, table: str) -> dict[str, ReflectedColumn]:
        # SQLAlchemy leaves a name as SHOW CREATE TABLE has escaped it.
        return {name.replace("``", "`"): each for name, each in super().reflect(connection, table).items()}

    def check_transactional(self, connection: sa.Connection, table: str) -> None:
        lacking = sa.text(
            "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) WHERE"
            " table_schema = coalesce(:schema, database()) AND table_name = :name AND transactions <> 'YES'"
        )
        if connection.scalar(lacking, {"schema": self.settings.schema_name, "name": table}):
            raise StepError(f"'{table}' has no transactions, so a failure would leave it half written. Use InnoDB.")

    def delete_actions(self, connection: sa.Connection, table: str) -> list[str]:
        """From every schema, and for a view those of the tables that it names."""
        view = sa.text(
            "SELECT view_definition FROM information_schema.views WHERE table_schema = :schema AND table_name = :name"
        )
        links = sa.text(
            "SELECT delete_rule, constraint_schema, table_name FROM information_schema.referential_constraints"
            " WHERE unique_constraint_schema = :schema AND referenced_table_name = :name"
        )
        own = self.settings.schema_name or connection.scalar(sa.text("SELECT database()")), table
        reached, actions = [own], list[str]()
        for schema, name in reached:
            names = {"schema": schema, "name": name}
            if (definition := connection.scalar(view, names)) is None:
                actions += [action for action, *other in connection.execute(links, names) if tuple(other) != own]
            elif not definition:
                raise StepError(f"Replacing the view '{table}' might change other tables. Grant SHOW VIEW, to tell.")
            else:
                named = {(a.replace("``", "`"), b.replace("``", "`")) for a, b in _QUALIFIED.findall(definition)}
                reached += named.difference(reached)
        return actions

    def refusal(self, error: BaseException) -> tuple[str, bool] | None:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return "The server's certificate is not trusted. Check `url`, or set `ca_file`.", False
        if not error.args or not isinstance(code := error.args[0], int):
            return None
        advice = next((advice for codes, advice in _ADVICE.items() if code in codes), "The server's manual has more.")
        return f"Error {code}. {advice}", code in _PASSING

    def target(self, sql_type: SqlType) -> Target:
        target = super().target(sql_type)
        if target.kind == "integer":
            bits = next((bits for kind, bits in _BITS.items() if isinstance(sql_type, kind)), 64)
            return replace(target, size=bits, unsigned=getattr(sql_type, "unsigned", False))
        if target.kind == "float":
            bits = 32 if isinstance(sql_type, mysql.FLOAT) else 64
            return replace(target, float_bits=bits, scale=getattr(sql_type, "scale", None))
        if target.kind in ("timestamp", "time"):  # Even a strict server drops further decimals.
            return replace(target, scale=getattr(sql_type, "fsp", None) or 0)
        own: dict[type[SqlType], Target] = {mysql.SET: Target("text"), mysql.BIT: Target("bytes")}
        return own.get(type(sql_type), target)

    def new_type(self, dtype: pl.DataType, keys: int, *, mariadb: bool = False) -> SqlType:
        usual = super().new_type(dtype, keys)
        # The usual collations would take keys that differ in case, accents or trailing spaces for the same.
        exact = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"
        own: dict[type[SqlType], SqlType] = {
            sa.Unicode: mysql.VARCHAR(_KEY_CHARACTERS // max(keys, 3), collation=exact),
            sa.UnicodeText: mysql.LONGTEXT(),
            sa.LargeBinary: mysql.LONGBLOB(),
            sa.DateTime: mysql.DATETIME(fsp=6),
            sa.Time: mysql.TIME(fsp=6),
        }
        return own.get(type(usual), usual)

    def read(self, connection: sa.Connection, query: str, source: str, step: Step) -> Rows:
        """The driver hands over the server's text, and Polars parses it."""
        driver: Any = connection.connection.driver_connection
        driver.decoders = {}
        cursor = driver.cursor(connection.dialect.loaded_dbapi.cursors.SSCursor)
        query, floats = _with_whole_floats(driver, query)
        cursor.execute(query)
        result = cursor._result  # The public description lacks the sign and the character set.
        try:
            shared.check_distinct([field.name for field in result.fields], source)
            schema = {field.name: _polars_type(field) for field in result.fields}
            for columns, numbers in transposed(cursor, len(schema), step.origin(source)):
                texts = [
                    pl.Series(name, values, dtype if dtype == pl.Binary else pl.String)
                    for (name, dtype), values in zip(schema.items(), columns, strict=True)
                ]
                # By way of four bytes, 0.10000000149011612 is 0.1 again.
                texts = [each.cast(pl.Float32).cast(pl.String) if each.name in floats else each for each in texts]
                yield parsed(pl.DataFrame([*texts, numbers]), schema, step)
        finally:
            result.unbuffered_active = False  # Or the driver would fetch all the rest, also for a preview.
            connection.invalidate()


def _with_whole_floats(driver: Any, query: str) -> tuple[str, list[str]]:
    """The server rounds a FLOAT to six digits, so that 1234567 would be 1234570. These are asked for as DOUBLE."""
    from pymysql.constants import FIELD_TYPE  # type: ignore[import-untyped]

    with driver.cursor() as cursor:
        cursor.execute(f"SELECT * FROM ({query}) q WHERE 1 = 0")
        types = {name: code for name, code, *_ in cursor.description}
    if not (floats := [name for name, code in types.items() if code == FIELD_TYPE.FLOAT]):
        return query, []
    if re.search(r"\border\s+by\b", query, re.IGNORECASE):  # A subquery would lose its order.
        raise StepError(f"The server would round '{floats[0]}' to six digits. In `query`, cast it to DOUBLE.")
    quoted = {name: "`" + name.replace("`", "``") + "`" for name in types}
    columns = (f"{each} + 0e0 AS {each}" if name in floats else each for name, each in quoted.items())
    return f"SELECT {', '.join(columns)} FROM ({query}) q", floats


def _polars_type(field: Any) -> pl.DataType:
    from pymysql.constants import FIELD_TYPE, FLAG

    unsigned, binary = bool(field.flags & FLAG.UNSIGNED), 63
    match field.type_code:
        case FIELD_TYPE.LONGLONG if unsigned:
            return pl.UInt64()
        case FIELD_TYPE.TINY | FIELD_TYPE.SHORT | FIELD_TYPE.INT24 | FIELD_TYPE.LONG | FIELD_TYPE.LONGLONG:
            return pl.Int64()
        case FIELD_TYPE.NEWDECIMAL:
            digits = field.length - bool(field.scale) - (not unsigned)
            return pl.Decimal(digits, field.scale) if field.scale <= digits <= 38 else pl.String()
        case FIELD_TYPE.FLOAT | FIELD_TYPE.DOUBLE:
            return pl.Float64()
        case FIELD_TYPE.DATE:
            return pl.Date()
        case FIELD_TYPE.DATETIME | FIELD_TYPE.TIMESTAMP:
            return pl.Datetime("us", "UTC" if field.type_code == FIELD_TYPE.TIMESTAMP else None)
        case FIELD_TYPE.JSON:
            return JSON
        case FIELD_TYPE.TIME | FIELD_TYPE.YEAR | FIELD_TYPE.NULL:  # A time may be negative, or many days.
            return pl.String()
    return pl.Binary() if field.charsetnr == binary else pl.String()
