"""What a load needs of a database. All else is SQL that DuckDB and PostgreSQL both take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from towpath.data.locked_duckdb import quoted
from towpath.definitions.load import JOURNAL
from towpath.errors import StepError
from towpath.sdk import Rows, Step

NEW = "towpath_new"
"""The temporary table for a load's rows."""
JOURNAL_COLUMNS = (
    "target text, load text, run_key text, run_id text, step text, fingerprint text,"
    " cursor_column text, cursor_value text, row_count bigint, loaded_at timestamptz, step_done boolean"
)


class Interrupted(StepError):
    """The transaction was cut off through no fault of the load, and may or may not have been committed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retryable=True)


@dataclass(frozen=True)
class Select:
    """SQL that is fit to stand in parentheses, and what its `$1`, `$2`, … stand for."""

    sql: str
    values: Sequence[Any] = ()


class Warehouse(ABC):
    """One table of a database, for one load."""

    def __init__(self, home_schema: str, schema: str | None, name: str) -> None:
        self.home_schema, self.schema, self.name = home_schema, schema or home_schema, name
        self.table = f"{quoted(self.schema)}.{quoted(name)}"
        self.journal = f"{quoted(home_schema)}.{JOURNAL}"
        self.is_in_journal = True
        """False if, as its transaction begins, the journal is known to have nothing about the table."""

    @property
    def target(self) -> str:
        """The same for every spelling of the table's name."""
        return f"{self.schema}.{self.name}".lower()

    @abstractmethod
    def stage(self, rows: Rows, file: Path, step: Step) -> None:
        """Put rows in a file for `staged`. It comes first, so that a slow source keeps no transaction open."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """It begins once no other load has the table. The schema and the journal exist. Only `commit` keeps it."""

    @abstractmethod
    def staged(self, file: Path) -> Select: ...

    @abstractmethod
    def vet(self, select: Select, *, is_first: bool = False) -> None:
        """For a user's SQL, before it runs: raise unless it only reads. `is_first`: nothing is written yet."""

    @abstractmethod
    def ask(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def change(self, sql: str, values: Sequence[Any] = ()) -> int:
        """Return how many rows it has written."""

    @abstractmethod
    def commit(self, statements: Sequence[str]) -> None:
        """Run these last, all in one exchange."""

    @abstractmethod
    def columns(self, *, new: bool = False) -> dict[str, str]:
        """The type of each column of the table, or of `NEW`. It is empty if there is no such table."""

    @abstractmethod
    def replace(self, select: Select) -> int:
        """Give the table these columns and rows, and return their number."""


def literal(text: str | None) -> str:
    """For Towpath's own texts. A first bound value would make DuckDB's client import numpy."""
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names))
