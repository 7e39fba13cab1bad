"""Staged rows into a table, in one transaction with their receipt."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import sqlalchemy as sa

from towpath.data.interfaces.base.contract import Mode
from towpath.data.interfaces.base.database_table import (
    RECEIPT_DAYS,
    RECEIPTS,
    cascades,
    needs_receipt,
    receipt_for,
    same_keys,
)
from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.base.target_columns import Target
from towpath.data.interfaces.sql_parts.dialect import Dialect, SqlType, never_ignored
from towpath.sdk import Rows
from towpath.sdk.step import Intent

_SENT_ROWS = 10_000


class RefusedRow(Exception):
    """Its cause is the database's error."""

    def __init__(self, number: int) -> None:
        self.number = number


class Table:
    def __init__(self, connection: sa.Connection, dialect: Dialect, name: str) -> None:
        self._connection, self._dialect, self._name = connection, dialect, name
        self._schema = dialect.settings.schema_name

    def exists(self, name: str | None = None) -> bool:
        return sa.inspect(self._connection).has_table(name or self._name, self._schema)

    def columns(self) -> dict[str, Target]:
        """It is empty if there is no such table."""
        if not self.exists():
            return {}
        self._dialect.check_transactional(self._connection, self._name)
        return {
            name: replace(
                self._dialect.target(each["type"]),
                # A database may fill in such a column also where it is given as null.
                required=not (each["nullable"] or each.get("default") or each.get("autoincrement") is True),
            )
            for name, each in self._dialect.reflect(self._connection, self._name).items()
        }

    def publish(self, intent: Intent, mode: Mode, dtypes: dict[str, pl.DataType], rows: Rows) -> None:
        """`dtypes` are for a table that is missing."""
        names, keys = list(intent.facts["columns"]), intent.facts["keys"]
        if not names and not self.exists():
            return
        # Tables come first, since creating one commits in MySQL, MariaDB and Oracle.
        receipts = self._receipts()
        table = self._ensure(names, keys, dtypes)
        new = self._staging(table, intent) if mode == "merge" and names else None
        self._connection.rollback()
        if not needs_receipt(intent) or self._record(receipts, intent, mode):
            if mode == "replace":
                self._empty(table)
            if names:
                self._load(table if new is None else new, rows)
            if new is not None:
                self._merge(table, new, [f"c{names.index(key)}" for key in keys])
            self._connection.commit()
        self._connection.rollback()
        with suppress(sa.exc.DBAPIError):  # The rows are published, also if this user may not delete.
            self.drop_staging(intent)
            expired = receipts.c.published_at < _now() - timedelta(days=RECEIPT_DAYS)
            self._connection.execute(sa.delete(receipts).where(expired))
            self._connection.commit()

    def _define(self, name: str, *columns: sa.Column[object]) -> sa.Table:
        return sa.Table(name, sa.MetaData(), *columns, schema=self._schema, **self._dialect.table_options)

    def _create(self, table: sa.Table) -> None:
        # Looking first lets a user who may not create tables write to one that exists.
        if not self.exists(table.name):
            try:
                table.create(self._connection)
                self._connection.commit()
            except sa.exc.DBAPIError:
                self._connection.rollback()
                if not self.exists(table.name):  # Else another run was quicker.
                    raise

    def _receipts(self) -> sa.Table:
        layout: dict[str, SqlType] = {
            "id": sa.String(128),
            "run": sa.Unicode(255),
            "target": sa.Unicode(255),
            "published_at": sa.DateTime(),
        }
        receipts = self._define(RECEIPTS, *(sa.Column(n, t, primary_key=n == "id") for n, t in layout.items()))
        self._create(receipts)
        return receipts

    def _ensure(self, names: list[str], keys: list[str], dtypes: dict[str, pl.DataType]) -> sa.Table:
        """The columns that are written. Their keys are c0, c1 and so on, as a name may be unfit for a parameter."""
        if not self.exists():
            mariadb = getattr(self._connection.dialect, "is_mariadb", False)
            columns = [
                sa.Column(
                    name,
                    self._dialect.new_type(dtypes[name], len(keys) * (name in keys), mariadb=mariadb),
                    primary_key=name in keys,
                    autoincrement=False,
                    quote=True,
                )
                for name in names
            ]
            self._create(self._define(self._name, *columns))
        # JSON is text already, which its type would encode once more.
        found = self._dialect.reflect(self._connection, self._name)
        types = {name: each["type"] for name, each in found.items() if not isinstance(each["type"], sa.JSON)}
        return self._define(
            self._name, *(sa.Column(name, types.get(name), key=f"c{n}", quote=True) for n, name in enumerate(names))
        )

    def _staging_name(self, intent: Intent) -> str:
        return f"towpath_new_{digest(intent.id)[:16]}"

    def _staging(self, table: sa.Table, intent: Intent) -> sa.Table:
        """It is copied from the table, so that keys compare as they do there."""
        self.drop_staging(intent)
        name, temporary = self._staging_name(intent), self._dialect.has_temporary_tables
        schema = None if temporary else self._schema
        empty = sa.select(*(each.label(each.key) for each in table.c)).where(sa.false())
        self._connection.execute(empty.into(name, schema=schema, temporary=temporary))
        self._connection.commit()
        return sa.Table(name, sa.MetaData(), *(sa.Column(each.key, each.type) for each in table.c), schema=schema)

    def drop_staging(self, intent: Intent) -> None:
        if not self._dialect.has_temporary_tables:
            self._define(self._staging_name(intent)).drop(self._connection, checkfirst=True)
            self._connection.commit()

    def _record(self, receipts: sa.Table, intent: Intent, mode: Mode) -> bool:
        """False if this was published before. It waits for a killed worker's transaction to end."""
        receipt = receipt_for(intent, self._name)
        try:
            self._connection.execute(sa.insert(receipts), receipt | {"published_at": _now()})
        except sa.exc.IntegrityError:
            self._connection.rollback()
            if self._connection.scalar(sa.select(receipts.c.id).filter_by(id=receipt["id"])):
                return False
            raise
        if mode == "replace":
            # By id, or the delete would wait for the receipt of every other write under way.
            same_run = sa.select(receipts.c.id).filter_by(run=receipt["run"], target=self._name)
            for other in set(self._connection.scalars(same_run)) - {receipt["id"]}:
                self._connection.execute(sa.delete(receipts).filter_by(id=other))
        return True

    def _empty(self, table: sa.Table) -> None:
        actions = self._dialect.delete_actions(self._connection, self._name)
        if any(each.upper().startswith(("CASCADE", "SET")) for each in actions):
            raise cascades(self._name)
        self._connection.execute(sa.delete(table))

    def _load(self, table: sa.Table, rows: Rows) -> None:
        done = 0
        for part in (part for batch in rows for part in batch.iter_slices(_SENT_ROWS) if part.height):
            self._insert(table, part, done)
            done += part.height

    def _insert(self, table: sa.Table, rows: pl.DataFrame, before: int) -> None:
        """Rows that are refused are halved, until the first bad one is found."""
        savepoint = self._connection.begin_nested()
        try:
            self._dialect.insert(self._connection, table, rows)
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or (self._dialect.refusal(error.orig or error) or ("", False))[1]:
                raise
            if rows.height == 1:
                raise RefusedRow(before + 1) from error
            savepoint.rollback()
            self._insert(table, rows.head(half := rows.height // 2), before)
            self._insert(table, rows.slice(half), before + half)
        else:
            savepoint.commit()

    def _merge(self, table: sa.Table, new: sa.Table, keys: list[str]) -> None:
        self._dialect.respell_keys(self._connection, table, new, keys)
        run, new_keys = self._connection.execute, [new.c[key] for key in keys]
        if run(
            sa.select(sa.literal(1)).group_by(*new_keys).select_from(new).having(sa.func.count() > 1).limit(1)
        ).first():
            raise same_keys(self._name)
        same = sa.and_(*(table.c[key] == new.c[key] for key in keys))
        if others := {table.c[each.key]: each for each in new.c if each.key not in keys}:
            run(never_ignored(sa.update(table)).values(others).where(same))
        missing = sa.select(new).select_from(new.outerjoin(table, same)).where(table.c[keys[0]].is_(None))
        run(never_ignored(sa.insert(table)).from_select(list(table.c), missing))


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)
