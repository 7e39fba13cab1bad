"""The database's own record of loads. It commits with the rows, so the two never disagree."""

from dataclasses import dataclass

from towpath.data.interfaces.base.database_table import RECEIPT_DAYS
from towpath.data.loads.warehouse import Warehouse, literal
from towpath.sdk import Step


@dataclass(frozen=True)
class Receipt:
    run_id: str
    fingerprint: str
    rows: int
    overtaken: bool
    """What it builds on may have changed: its whole step has run, or a retry has run another load since."""


class Journal:
    def __init__(self, warehouse: Warehouse, load: str, step: Step) -> None:
        self._warehouse, self._table, self._load, self._step = warehouse, warehouse.journal, load, step
        self._key = literal(step.idempotency_key.rpartition(":")[0])
        self._target = f"target = {literal(warehouse.target)}"
        self._own = f"{self._target} AND load = {literal(load)}"
        self._same_step = f"run_key = {self._key} AND step = {literal(step.id)}"

    def receipt(self) -> Receipt | None:
        """From an earlier attempt of this step, in this run or one that it retries."""
        later = f"FROM {self._table} WHERE run_key = own.run_key AND run_id <> own.run_id AND loaded_at > own.loaded_at"
        found = self._warehouse.ask(
            f"SELECT run_id, fingerprint, row_count, step_done OR EXISTS (SELECT 1 {later}) FROM {self._table} AS own"
            f" WHERE {self._own} AND {self._same_step} ORDER BY loaded_at DESC LIMIT 1"
        )
        return Receipt(*found[0]) if found else None

    def cursor(self, column: str) -> str | None:
        found = self._warehouse.ask(
            f"SELECT cursor_value FROM {self._table} WHERE {self._own} AND cursor_column = {literal(column.lower())}"
        )
        return found[0][0] if found else None

    def forgetting_table(self) -> str:
        """With the table's rows go the cursors and receipts of all its loads."""
        return f"DELETE FROM {self._table} WHERE {self._target}"

    def forgetting_cursor(self) -> str:
        unset = "cursor_column = NULL, cursor_value = NULL"
        return f"UPDATE {self._table} SET {unset} WHERE {self._own} AND cursor_column IS NOT NULL"

    def pruning(self) -> str:
        old = f"loaded_at < now() - INTERVAL '{RECEIPT_DAYS} days'"
        return f"DELETE FROM {self._table} WHERE {self._own} AND cursor_column IS NULL AND {old}"

    def closing_step(self) -> str:
        """A retry runs a completed step only if something before it has changed, and then needs all its loads anew."""
        return f"UPDATE {self._table} SET step_done = true WHERE {self._same_step}"

    def noting(self, fingerprint: str, rows: int, column: str | None, cursor: str | None) -> str:
        step, column = self._step, column.lower() if column and cursor is not None else None
        names = ", ".join(map(literal, (self._warehouse.target, self._load)))
        rest = ", ".join(map(literal, (step.run_id, step.id, fingerprint, column, cursor)))
        return f"INSERT INTO {self._table} VALUES ({names}, {self._key}, {rest}, {rows}, now(), false)"
