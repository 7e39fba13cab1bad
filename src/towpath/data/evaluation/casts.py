"""CAST and TRY_CAST."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from towpath.data.evaluation import arithmetic, coercion
from towpath.data.evaluation.coercion import BOOLEAN, INTEGER
from towpath.data.evaluation.faults import Outcome, faults_where
from towpath.data.evaluation.program import Program, Value, derived

_CONVERSIONS: dict[str, Callable[[Program, Value], Value]] = {
    "text": lambda program, value: coercion.cast_text(value),
    "number": coercion.exact,
    "integer": coercion.integer,
    "double": coercion.double,
    "boolean": coercion.boolean,
    "date": coercion.date,
    "timestamp": coercion.timestamp,
}


def cast(program: Program, value: Value, target: str, sizes: Sequence[int], trying: bool) -> Value:
    if trying:
        # Only the faults of the conversion itself are forgiven, also those of a constant.
        bare = Value(value.expr, value.dtype, column=value.column, slot=value.slot)
        return replace(cast(program, bare, target, sizes, False), traces=value.traces)
    if value.dtype == BOOLEAN and target in ("number", "integer", "double"):
        value = derived(value.expr.cast(INTEGER), INTEGER, value)
    elif value.dtype.is_numeric() and target == "boolean":
        (value,) = coercion.numeric(program, value)
        return derived(value.expr != 0, BOOLEAN, value)
    if not sizes:
        return _CONVERSIONS[target](program, value)
    dtype = pl.Decimal(*sizes)
    rounded = arithmetic.to_places("round", program, value, coercion.whole(dtype.scale))
    return program.checked(partial(_narrowed, dtype), dtype, coercion.exact(program, rounded))


def _narrowed(dtype: pl.Decimal, values: pl.Series) -> Outcome:
    narrow = values.cast(dtype, strict=False)
    reason = f"the number is too large for decimal({dtype.precision}, {dtype.scale})"
    return Outcome(narrow, faults_where(narrow.is_null() & values.is_not_null(), reason))
