"""Appending or merging rows, perhaps only those beyond a cursor."""

import re

from towpath.data.columns import find, find_all, match
from towpath.data.loads.settings import Load
from towpath.data.loads.warehouse import NEW, Select, Warehouse, listed, literal
from towpath.data.locked_duckdb import quoted
from towpath.sdk import StepError

_TEXT = re.compile(r"text|varchar|character.*|name|\"null\"", re.IGNORECASE)


class Addition:
    def __init__(self, warehouse: Warehouse, load: Load, existing: dict[str, str]) -> None:
        self._warehouse, self._load, self._existing = warehouse, load, existing
        self._new: dict[str, str] = {}

    def add(self, select: Select, cursor: str | None) -> tuple[int, str | None]:
        """Return the number of rows, and the new cursor."""
        warehouse, load, boundary = self._warehouse, self._load, None
        rows = f"SELECT * FROM ({select.sql}) AS towpath_rows"
        takes_over = bool(load.incremental and load.mode == "append" and self._existing and cursor is None)
        if takes_over and load.only_load:
            column = quoted(find(load.incremental or "", list(self._existing)))
            cursor = warehouse.ask(f"SELECT CAST(max({column}) AS text) FROM {warehouse.table}")[0][0]
        if load.incremental and cursor is not None:
            column = find(load.incremental, list(self._existing))
            boundary = f"CAST({literal(cursor)} AS {self._existing[column]})"
            rows += f" WHERE {quoted(column)} >= {boundary} OR {quoted(column)} IS NULL"
        count = warehouse.change(f"CREATE TEMP TABLE {NEW} AS {rows}", select.values)
        self._new = warehouse.columns(new=True)
        if self._existing:
            self._check_fit()
        if takes_over and not load.only_load:
            self._check_unseen()
        if load.incremental:
            column = find(load.incremental, list(self._new))
            cursor = self._highest(column) or cursor
            if boundary and load.mode == "append":
                count -= self._drop_loaded(f"{quoted(column)} = {boundary}")
        keys = find_all(load.keys, list(self._new))
        if keys:
            self._check_keys(keys)
        if not self._existing:
            warehouse.change(f"CREATE TABLE {warehouse.table} AS SELECT * FROM {NEW}")
        elif keys:
            self._merge(keys)
        else:
            warehouse.change(f"INSERT INTO {warehouse.table} ({self._targets}) SELECT * FROM {NEW}")
        return count, cursor

    def _own(self, name: str) -> str:
        """The table's name for a column of the new rows."""
        if (found := match(name, list(self._existing))) is None:
            raise StepError(
                f"The table has no column '{name}'. Add it there, or run the load once with `mode: replace`."
            )
        return found

    @property
    def _targets(self) -> str:
        return listed([self._own(name) for name in self._new])

    def _count(self, rest: str) -> int:
        return int(self._warehouse.ask(f"SELECT count(*) FROM {rest}")[0][0])

    def _check_fit(self) -> None:
        """Both databases would round or cut a value without a word."""
        for name, given in self._new.items():
            wanted, column = self._existing[self._own(name)], quoted(name)
            if given == wanted or _TEXT.fullmatch(wanted):
                continue
            back = f"CAST(CAST({column} AS {wanted}) AS {given})"
            changed = f"{column} IS NOT NULL" if _TEXT.fullmatch(given) else f"{back} <> {column}"
            if self._count(f"{NEW} WHERE {changed}"):
                raise StepError(
                    f"The column '{name}' is {given} in the rows and {wanted} in the table, which could change its"
                    " values. Give it the table's type with `types` or CAST, or alter the table."
                )

    def _check_unseen(self) -> None:
        """Among the rows of several loads, there is no telling how far this one had come under another name or mode."""
        if count := self._count(
            f"(SELECT * FROM {NEW} INTERSECT SELECT {self._targets} FROM {self._warehouse.table}) AS both_have"
        ):
            raise StepError(
                f"It has no `incremental` value to go on from, and would append {rows_in_words(count)} that the table"
                " has already. If it was renamed, give it its old `name`. Otherwise use `mode: merge`, drop the table,"
                " or add a column that tells its rows from those of other loads."
            )

    def _highest(self, name: str) -> str | None:
        if _TEXT.fullmatch(self._new[name]):
            raise StepError(
                f"The `incremental` column '{name}' is text, where 9 comes after 10. Give it a type: `types` or CAST."
            )
        column = quoted(name)
        ((highest, empty),) = self._warehouse.ask(
            f"SELECT CAST(max({column}) AS text), count(*) - count({column}) FROM {NEW}"
        )
        if empty:
            raise StepError(f"The `incremental` column '{name}' is empty in {rows_in_words(empty)}.")
        return None if highest is None else str(highest)

    def _drop_loaded(self, at_cursor: str) -> int:
        """Rows that have the cursor's own value may be old, or may have come since. Return how many were old."""
        warehouse = self._warehouse
        given, loaded = (self._count(f"{table} WHERE {at_cursor}") for table in (NEW, warehouse.table))
        if not given:
            return 0
        unseen = (
            f"(SELECT * FROM {NEW} WHERE {at_cursor} EXCEPT ALL"
            f" SELECT {self._targets} FROM {warehouse.table} WHERE {at_cursor}) AS unseen"
        )
        late = self._count(unseen)
        if late and late != given - loaded:
            if given != loaded:
                raise StepError(
                    f"Some rows share the highest '{self._load.incremental}' of the last run, and there is no telling"
                    " which of them are new. Use `mode: merge` with `keys`."
                )
            late = 0  # The same rows, with a column that differs from run to run.
        if late:
            warehouse.change(f"INSERT INTO {warehouse.table} ({self._targets}) SELECT * FROM {unseen}")
        warehouse.change(f"DELETE FROM {NEW} WHERE {at_cursor}")
        return given - late

    def _check_keys(self, keys: list[str]) -> None:
        if empty := self._count(f"{NEW} WHERE " + " OR ".join(f"{quoted(key)} IS NULL" for key in keys)):
            raise StepError(f"A column of `keys` is empty in {rows_in_words(empty)}.")
        if self._count(f"(SELECT 1 FROM {NEW} GROUP BY {listed(keys)} HAVING count(*) > 1) AS twice"):
            raise StepError("Several of its rows have the same `keys`. Keep one of each, or add a column to `keys`.")

    def _merge(self, keys: list[str]) -> None:
        table, change = self._warehouse.table, self._warehouse.change
        pairs = {name: f"{quoted(self._own(name))} = n.{quoted(name)}" for name in self._new}
        same = " AND ".join(f"t.{pairs[key]}" for key in keys)
        if updates := ", ".join(pair for name, pair in pairs.items() if name not in keys):
            change(f"UPDATE {table} AS t SET {updates} FROM {NEW} AS n WHERE {same}")
        change(
            f"INSERT INTO {table} ({self._targets}) SELECT * FROM {NEW} AS n"
            f" WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {same})"
        )


def rows_in_words(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
