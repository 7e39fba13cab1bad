"""What SQL databases share: a table or a query, matching rows to a table's columns, and receipts."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, TypeVar

import polars as pl

from towpath.data.columns import match, visible
from towpath.data.interfaces.base.remote_table import RemoteTable, TableSettings
from towpath.data.interfaces.base.target_columns import Target, fitted
from towpath.sdk import ORIGIN, Field, Rows, Step, StepError
from towpath.sdk.step import Intent

RECEIPTS = "towpath_published"
"""The table in which a database notes each `receipt`, in the transaction that writes the rows."""
RECEIPT_DAYS = 90

TableName = Annotated[str | None, Field(description="A table or a view. Writing creates a missing table.")]
QueryText = Annotated[str | None, Field(description="One SELECT, in place of `table`. It can only be read.")]
WatchedColumn = Annotated[
    str | None,
    Field(description="A column that rises with each change. A trigger then compares its maximum and the count."),
]
Parallel = Annotated[int, Field(ge=1, le=32, description="How many loads may run in it at once.")]

CHECKED_EARLY = (
    "A value of the wrong type, too long or too precise for its column, or missing where one is required, is a row"
    " error. What only the database can judge, such as a constraint, fails the run as it publishes, whatever `on_error`"
    " says."
)
RECEIPTS_EXPIRE = f"A write removes receipts older than {RECEIPT_DAYS} days. A retry after that may append rows again."
BAD_VALUE = "A value does not suit its column."
BROKEN_CONSTRAINT = "A row breaks a constraint of the table."
NO_TABLE = "There is no such table. Check `schema`, and `table` or `query`; case matters."

POSTGRES_CASCADES = """
    WITH RECURSIVE reached(id) AS (
        SELECT {oid}::oid
        UNION
        SELECT link.below FROM reached JOIN (
            SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
            WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_type IN ('1', '4')
            UNION ALL
            SELECT inhparent, inhrelid FROM pg_inherits
        ) link(above, below) ON link.above = reached.id
    )
    SELECT 'CASCADE' FROM pg_constraint
    WHERE confrelid IN (SELECT id FROM reached) AND confdeltype IN ('c', 'n', 'd')
    AND (conrelid NOT IN (SELECT id FROM reached) OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = {oid}))
"""
"""The foreign keys that a DELETE would set off, also beneath views and in partitions. A key within the table counts
only beneath a view, which may show just some of its rows."""

S = TypeVar("S", bound=TableSettings)


class DatabaseTable(RemoteTable[S]):
    """Its `intent.facts` hold `columns`, which maps the table's name for each staged column to its `type_name`."""

    step_settings = ("types", "mode", "keys")

    @property
    @abstractmethod
    def table(self) -> str | None: ...

    @abstractmethod
    def columns(self) -> dict[str, Target]:
        """None if the table is missing."""

    @abstractmethod
    def new_column(self, name: str, dtype: pl.DataType, keys: Sequence[str]) -> Target:
        """For a table that is still to be created."""

    def for_client(self, rows: pl.DataFrame, targets: dict[str, Target], step: Step) -> pl.DataFrame:
        """The last conversion of rows that fit."""
        return rows

    def same_name(self, name: str) -> str:
        """What is left of a column's name when the database compares it."""
        return name.lower()

    def check_writable(self) -> None:
        if not self.table:
            raise StepError("A resource without a `table` can only be read. Write to one that has a `table`.")

    def prepare(self, rows: Rows, intent: Intent, step: Step) -> Rows:
        first, keys = next(rows), intent.facts["keys"]
        existing = self.columns()
        names = {name: self._column_for(name, existing) for name in visible(first.columns)}
        if len(set(map(self.same_name, names.values()))) < len(names):
            raise StepError(f"Two columns of the rows fit the same column of {self.address}. Drop or rename one.")
        targets = {
            name: existing[own] if existing else self.new_column(name, first.schema[name], keys)
            for name, own in names.items()
        }
        intent.facts["columns"] = {own: targets[name].type_name for name, own in names.items()}
        intent.facts["keys"] = [names[key] for key in keys]
        for batch in chain([first], rows):
            yield self.for_client(fitted(batch, targets, step), targets, step)

    def _column_for(self, name: str, existing: dict[str, Target]) -> str:
        if not name:
            raise StepError(f"A column without a name cannot be written to {self.address}. Use `rename`.")
        if (found := match(name, list(existing)) if existing else name) is None:
            raise StepError(f"{self.address} has no column '{name}'. Add it there, or use `drop` or `rename`.")
        return found

    def required(self, query: str | None) -> str:
        """For a resource without a table."""
        if not query:
            raise StepError(f"To read or watch {self.address}, give the resource a `table` or a `query`.")
        return one_statement(query)

    def found(self, columns: int | None) -> str:
        """The answer to a ping."""
        if columns is None:
            return f"There is no table {self.address} yet. The first write creates it."
        return f"Columns at {self.address}: {columns}."


def check_one_source(table: str | None, query: str | None) -> None:
    if table and query:
        raise ValueError("Give `table` or `query`, not both")


def needs_receipt(intent: Intent) -> bool:
    """A deployment never publishes an intent twice, and would leave millions of them."""
    return not intent.facts.get("once")


def receipt_for(intent: Intent, table: str) -> dict[str, str]:
    """Its row in `RECEIPTS`. A `replace` removes the others of its run and target, so that a retry appends anew."""
    return {"id": intent.facts["receipt"], "run": intent.key.rpartition(":")[0], "target": table}


def one_statement(query: str) -> str:
    """Fit to stand in parentheses, although it may end with a comment."""
    return query.rstrip("; \t\r\n") + "\n"


def check_distinct(columns: Sequence[str], source: str) -> None:
    if len({*columns, ORIGIN}) <= len(columns):
        raise StepError(f"{source} gives two columns of the same name. Rename one with AS.")


def same_keys(table: str) -> StepError:
    return StepError(
        f"Several rows for '{table}' have the same `keys`. Put `deduplicate` before the step,"
        " and a `filter` if the keys may be blank."
    )


def cascades(table: str) -> StepError:
    return StepError(f"Replacing '{table}' would change the tables that refer to it. Use `mode: merge`.")
