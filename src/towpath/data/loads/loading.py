"""A step's loads, in order: which of them an earlier attempt has done, and a transaction for each of the others."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from towpath.data.interfaces import reach
from towpath.data.interfaces.base.remote import digest
from towpath.data.loads.adding import Addition, rows_in_words
from towpath.data.loads.checks import run_checks
from towpath.data.loads.journal import Journal
from towpath.data.loads.selects import select_of
from towpath.data.loads.settings import Load
from towpath.data.loads.warehouse import Interrupted, Warehouse
from towpath.sdk import ORIGIN, Rows, Step, StepError

_TRIES = 3


class Loading:
    def __init__(self, loads: Sequence[Load], step: Step) -> None:
        self._loads, self._step = loads, step
        self._is_repeat = step.attempt > 1 or step.idempotency_key != f"{step.run_id}:{step.id}"
        self._is_behind = True
        """No load of this attempt has run yet."""

    def run(self) -> int:
        """Return how many rows were loaded."""
        total, several = 0, len(self._loads) > 1
        for number, load in enumerate(self._loads, 1):
            try:
                total += self._rehearse(load) if self._step.dry_run else self._load(load)
            except StepError as error:
                error.args = (f"Load '{load.label}': {error}",) if several else error.args
                raise
            self._step.progress(number / len(self._loads))
        return total

    def _rows(self, load: Load) -> Rows:
        source = reach({"resource": load.resource, "types": load.types})
        with source.explaining():
            for batch in source.typed(source.read(self._step), self._step):
                if batch.columns == [ORIGIN]:
                    raise StepError(f"{source.address} is empty, and has not even columns. The table is as it was.")
                yield batch

    def _rehearse(self, load: Load) -> int:
        count = sum(map(len, self._rows(load))) if load.resource else 0
        self._step.log(f"A real run would load {load.table} (`mode: {load.mode}`).")
        return count

    def _load(self, load: Load) -> int:
        warehouse, file = _warehouse_of(load), None
        if load.resource:
            warehouse.stage(self._rows(load), file := self._step.scratch / "rows", self._step)
        tries = 1
        while True:
            try:
                with warehouse.transaction():
                    return self._transact(warehouse, load, file)
            except Interrupted:
                self._is_repeat = True
                if (tries := tries + 1) > _TRIES:
                    raise

    def _transact(self, warehouse: Warehouse, load: Load, file: Path | None) -> int:
        journal, fingerprint = Journal(warehouse, load.label, self._step), _fingerprint(load, file)
        existing = warehouse.columns() if self._is_repeat or load.mode != "replace" else {}
        if existing and self._is_repeat and (count := self._done_before(journal, load, fingerprint)) is not None:
            return count
        if load.sql:
            warehouse.vet(select := select_of(load.sql), is_first=True)
        else:
            assert file
            select = warehouse.staged(file)
        if load.mode == "replace":
            count, cursor = warehouse.replace(select), None
        else:
            cursor = journal.cursor(load.incremental) if load.incremental and existing else None
            count, cursor = Addition(warehouse, load, existing).add(select, cursor)
        run_checks(warehouse, load.checks)
        if load.mode == "replace" or not existing:
            records = [journal.forgetting_table()] * warehouse.is_in_journal
        else:
            records = [journal.forgetting_cursor(), journal.pruning()]
        if self._is_repeat or len(self._loads) > 1 or not _is_repeatable(load):
            records.append(journal.noting(fingerprint, count, load.incremental, cursor))
        if len(self._loads) > 1 and load is self._loads[-1]:
            records.append(journal.closing_step())
        warehouse.commit(records)
        self._is_behind = False
        if len(self._loads) > 1:
            self._step.log(f"Load '{load.label}' has written {rows_in_words(count)}.")
        return count

    def _done_before(self, journal: Journal, load: Load, fingerprint: str) -> int | None:
        """The rows of an earlier attempt, unless the load has to run again."""
        if not (receipt := journal.receipt()):
            return None
        resumes = len(self._loads) > 1 and not receipt.overtaken
        same = receipt.fingerprint == fingerprint and self._is_behind
        if same and (receipt.run_id == self._step.run_id or resumes):
            self._step.log(f"Load '{load.label}' is done: an earlier attempt has committed it.")
        elif load.mode == "append" and not load.incremental:
            what = f"An earlier attempt has appended the rows of load '{load.label}', so it is not repeated."
            self._step.log(f"{what} They stay as they are, also if their source has changed.", level="warning")
        else:
            return None
        return receipt.rows


def _warehouse_of(load: Load) -> Warehouse:
    database = reach({"resource": load.database})
    # Each client is slow to import.
    if load.database["interface"] == "duckdb":
        from towpath.data.loads.in_duckdb import DuckDbWarehouse

        return DuckDbWarehouse(database, load.schema_name, load.table)
    from towpath.data.loads.in_postgres import PostgresWarehouse

    return PostgresWarehouse(database, load.schema_name, load.table)


def _is_repeatable(load: Load) -> bool:
    """Such a load needs no receipt, which takes longer to write than a small table does."""
    return load.mode == "replace" and not (load.sql and load.table.lower() in load.sql.sql.lower())


def _fingerprint(load: Load, file: Path | None) -> str:
    """Of all that decides a load's result, but for other tables."""
    queries = [select_of(each) for each in (load.sql, *(check.sql for check in load.checks)) if each]
    rules = [(check.unique, check.not_null) for check in load.checks]
    content = ""
    if file:
        with file.open("rb") as rows:
            content = hashlib.file_digest(rows, "sha256").hexdigest()
    return digest((queries, rules, load.mode, load.keys, load.incremental, content))
