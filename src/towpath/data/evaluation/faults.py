"""Rows for which an expression has no value, and handing them to the step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from towpath.sdk import Step


@dataclass(frozen=True)
class Fault:
    rows: pl.Series
    """True for each bad row, and never null."""
    reason: str
    column: str | None = None


@dataclass(frozen=True)
class Outcome:
    values: pl.Series
    """One for each row. Those of bad rows mean nothing."""
    faults: list[Fault]
    column: str | None = None
    """The column that the expression reads, if it reads just one."""


def faults_where(bad: pl.Series, reason: str, column: str | None = None) -> list[Fault]:
    return [Fault(bad.fill_null(False), reason, column)] if bad.any() else []


def within(faults: Iterable[Fault], needed: pl.Series) -> list[Fault]:
    """The faults, as far as they concern the rows where `needed` is true."""
    narrowed = (replace(fault, rows=fault.rows & needed.fill_null(False)) for fault in faults)
    return [fault for fault in narrowed if fault.rows.any()]


def reject(step: Step, rows: pl.DataFrame, faults: list[Fault]) -> pl.Series:
    """Reject each bad row once, for the first of its faults. The result is true for the rows that are left."""
    good = pl.repeat(True, rows.height, eager=True)
    separate: list[Fault] = []
    for fault in faults:
        separate += within([fault], good)
        good &= ~fault.rows
    # The first call may fail the run, and should then name the first bad row.
    for fault in sorted(separate, key=lambda fault: fault.rows.arg_max() or 0):
        step.reject(rows, fault.rows, column=fault.column, reason=fault.reason)
    return good
