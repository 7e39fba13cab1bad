"""A compiled expression: Polars expressions, with checked operations between them.

Polars works out every branch of an expression and fails as a whole, quoting the cell. So whatever can fail on a row
is an operation of its own, which gives null there and notes a fault. Only when a batch has faults are they traced
through the guards above them, to see which of them matter.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import polars as pl

from towpath.data.evaluation.faults import Fault, Outcome, within


@dataclass
class Batch:
    """The state of one evaluation."""

    frame: pl.DataFrame
    faults: dict[str, list[Fault]] = field(default_factory=dict)

    def series(self, expr: pl.Expr) -> pl.Series:
        # Unlike `select`, this repeats a constant for each row.
        return self.frame.with_columns(result=expr).get_column("result")


Trace = Callable[[Batch], list[Fault]]
Operation = Callable[..., Outcome]


@dataclass(frozen=True, eq=False)
class Value:
    """What a node of the tree stands for."""

    expr: pl.Expr
    dtype: pl.DataType
    traces: tuple[Trace, ...] = ()
    column: str | None = None
    """The column to name when this value makes a row bad."""
    is_constant: bool = False
    constant: Any = None
    is_cast_text: bool = False
    """The user asked for text, so it is ordered as text."""
    slot: str | None = None
    """The column of the batch that holds it, if one does."""

    def faults(self, batch: Batch) -> list[Fault]:
        return [fault for trace in self.traces for fault in trace(batch)]

    def only_where(self, needed: pl.Expr) -> "Value":
        """The same value, whose faults count only where it is needed."""

        def trace(batch: Batch) -> list[Fault]:
            faults = self.faults(batch)
            return within(faults, batch.series(needed)) if faults else []

        return replace(self, traces=(trace,)) if self.traces else self


def constant(value: Any, dtype: pl.DataType) -> Value:
    # Handed a `Decimal`, Polars imports NumPy, which takes a fifth of a small run.
    expr = pl.lit(f"{value:f}").cast(dtype) if isinstance(value, Decimal) else pl.lit(value, dtype)
    return Value(expr, dtype, is_constant=True, constant=value)


def derived(expr: pl.Expr, dtype: pl.DataType | type[pl.DataType], *sources: Value) -> Value:
    """The result of a Polars expression that cannot fail."""
    dtype = dtype() if isinstance(dtype, type) else dtype
    if all(source.is_constant for source in sources):
        return constant(pl.select(expr).item(), dtype)
    return Value(expr, dtype, _traces(sources), _column(sources))


def _traces(sources: Sequence[Value]) -> tuple[Trace, ...]:
    return tuple(dict.fromkeys(trace for source in sources for trace in source.traces))


def _column(sources: Sequence[Value]) -> str | None:
    return next((source.column for source in sources if source.column), None)


class Program:
    """Built by one thread; after that, any number may run it."""

    def __init__(self) -> None:
        self._inputs: dict[str, Value] = {}
        self._operations: list[tuple[str, Operation, Sequence[Value]]] = []
        self._shared: dict[Hashable, Value] = {}

    def input(self, column: str, dtype: pl.DataType) -> Value:
        # A name of our own, since Polars reads names such as `*` and `^a$` as patterns.
        slot = f"input {len(self._inputs)}"
        return self._inputs.setdefault(column, Value(pl.col(slot), dtype, column=column, slot=slot))

    def checked(self, operation: Operation, dtype: pl.DataType, *sources: Value) -> Value:
        """The result of a function from series to an `Outcome`. The same one on the same values runs once."""
        if all(source.is_constant for source in sources):
            outcome = operation(*(pl.select(source.expr).to_series() for source in sources))
            if not outcome.faults:
                return constant(outcome.values.item(), dtype)
        key = (operation, *(source.slot or source for source in sources))
        if key not in self._shared:
            slot = f"operation {len(self._operations)}"
            self._operations.append((slot, operation, sources))
            column = _column(sources)

            def trace(batch: Batch) -> list[Fault]:
                return [replace(fault, column=column) for fault in batch.faults.get(slot, ())]

            self._shared[key] = Value(pl.col(slot), dtype, (trace,), column, slot=slot)
        result = self._shared[key]
        return replace(result, traces=_traces([*sources, result]))

    def stored(self, value: Value) -> Value:
        """The same value, worked out once however often it is used."""
        if value.slot or value.is_constant:
            return value
        slot = f"stored {len(self._operations)}"
        self._operations.append((slot, lambda values: Outcome(values, []), [value]))
        return replace(value, expr=pl.col(slot), slot=slot)

    def run(self, rows: pl.DataFrame, result: Value) -> Outcome:
        inputs = {value.slot: rows.get_column(column) for column, value in self._inputs.items()}
        batch = Batch(pl.DataFrame(inputs or {"row": pl.repeat(None, rows.height, eager=True)}))
        for slot, operation, sources in self._operations:
            outcome = operation(*(_series(batch, source) for source in sources))
            batch.frame = batch.frame.hstack([outcome.values.alias(slot)])
            if outcome.faults:
                batch.faults[slot] = outcome.faults
        only_column = next(iter(self._inputs)) if len(inputs) == 1 else None
        return Outcome(_series(batch, result), result.faults(batch) if batch.faults else [], only_column)


def _series(batch: Batch, value: Value) -> pl.Series:
    return batch.frame.get_column(value.slot) if value.slot else batch.series(value.expr)
