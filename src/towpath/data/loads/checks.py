"""What must hold for a table before its load commits. A failure counts rows, and shows none."""

from collections.abc import Iterator, Sequence

from towpath.data.columns import find_all
from towpath.data.loads.adding import rows_in_words
from towpath.data.loads.selects import select_of
from towpath.data.loads.settings import LoadCheck
from towpath.data.loads.warehouse import Warehouse, listed
from towpath.data.locked_duckdb import quoted
from towpath.sdk import StepError


def run_checks(warehouse: Warehouse, checks: Sequence[LoadCheck]) -> None:
    failures = []
    for number, check in enumerate(checks, 1):
        try:
            failures += [f"Check {number} failed: {each}." for each in _failures(warehouse, check)]
        except StepError as error:
            error.args = (f"Check {number} could not run. {error}",)
            raise
    if failures:
        raise StepError(" ".join([*failures, "The table is as it was."]))


def _failures(warehouse: Warehouse, check: LoadCheck) -> Iterator[str]:
    columns = list(warehouse.columns()) if check.unique or check.not_null else []
    if names := find_all(check.unique or [], columns):
        # As in a UNIQUE constraint, an empty value equals no other.
        filled = " AND ".join(f"{quoted(name)} IS NOT NULL" for name in names)
        groups = f"SELECT count(*) AS n FROM {warehouse.table} WHERE {filled} GROUP BY {listed(names)}"
        if count := warehouse.ask(f"SELECT sum(n) FROM ({groups}) AS g WHERE n > 1")[0][0]:
            yield f"{rows_in_words(int(count))} share their {' and '.join(map(repr, names))} with another"
    if names := find_all(check.not_null or [], columns):
        counts = ", ".join(f"count(*) - count({quoted(name)})" for name in names)
        for name, count in zip(names, warehouse.ask(f"SELECT {counts} FROM {warehouse.table}")[0], strict=True):
            if count:
                yield f"'{name}' is empty in {rows_in_words(count)}"
    if check.sql:
        warehouse.vet(select := select_of(check.sql))
        if count := warehouse.ask(f"SELECT count(*) FROM ({select.sql}) AS wrong", select.values)[0][0]:
            yield f"its SQL finds {rows_in_words(count)}"
