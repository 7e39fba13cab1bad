"""Comparisons, and the operators that choose between values. These are the guards that make a fault harmless."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import polars as pl

from towpath.data.evaluation import coercion
from towpath.data.evaluation.coercion import BOOLEAN, NULL
from towpath.data.evaluation.faults import Fault, within
from towpath.data.evaluation.program import Batch, Program, Value, constant, derived
from towpath.data.values import JSON

Comparison = Callable[[pl.Expr, pl.Expr], pl.Expr]


def _compare(comparison: Comparison, program: Program, left: Value, right: Value) -> Value:
    ordered = comparison in (operator.lt, operator.le, operator.gt, operator.ge)
    left, right = coercion.comparable(program, [left, right], ordered=ordered)
    return derived(comparison(left.expr, right.expr), BOOLEAN, left, right)


def _between(program: Program, value: Value, low: Value, high: Value) -> Value:
    value, low, high = coercion.comparable(program, [value, low, high], ordered=True)
    return derived((value.expr >= low.expr) & (value.expr <= high.expr), BOOLEAN, value, low, high)


def _in(program: Program, value: Value, *choices: Value) -> Value:
    if not choices:
        return constant(False, BOOLEAN)
    if not all(choice.is_constant for choice in choices):
        value = program.stored(value)
        return _connect(True, program, *(_compare(operator.eq, program, value, choice) for choice in choices))
    value, *same = coercion.comparable(program, [value, *choices], ordered=False)
    listed = pl.Series([choice.constant for choice in same], dtype=value.dtype)
    found = value.expr.is_in(listed.drop_nulls().implode())
    return derived(found | pl.lit(None, BOOLEAN) if listed.has_nulls() else found, BOOLEAN, value)


def _is_null(program: Program, value: Value) -> Value:
    value = coercion.text(value) if value.dtype == JSON else value
    return derived(value.expr.is_null(), BOOLEAN, value)


def _not(program: Program, value: Value) -> Value:
    value = coercion.boolean(program, value)
    return derived(~value.expr, BOOLEAN, value)


def _connect(deciding: bool, program: Program, *operands: Value) -> Value:
    """AND or OR. Where one sound operand has the `deciding` value, the others are not needed."""
    tests = [coercion.boolean(program, operand) for operand in operands]

    def trace(batch: Batch) -> list[Fault]:
        faults = [test.faults(batch) for test in tests]
        if not any(faults):
            return []
        decisions = (
            reduce(operator.and_, (~fault.rows for fault in own), batch.series(test.expr.eq_missing(deciding)))
            for test, own in zip(tests, faults, strict=True)
        )
        return within((fault for own in faults for fault in own), ~reduce(operator.or_, decisions))

    combine = pl.any_horizontal if deciding else pl.all_horizontal
    result = derived(combine(test.expr for test in tests), BOOLEAN, *tests)
    return replace(result, traces=(trace,)) if result.traces else result


def _options(program: Program, values: Sequence[Value]) -> list[Value]:
    """Values to choose between. They keep their type if they share one."""
    dtypes = {value.dtype for value in values} - {NULL}
    if len(dtypes) != 1:
        return coercion.alike(program, values)
    (dtype,) = dtypes
    if dtype == JSON:
        nothing = pl.lit(None, pl.String)
        sources = [(nothing if each.dtype == NULL else each.expr.ext.storage(), each) for each in values]
        return [Value(source, JSON, each.traces, each.column) for source, each in sources]
    return [value if value.dtype == dtype else derived(value.expr.cast(dtype), dtype, value) for value in values]


def _choose(program: Program, tests: Sequence[Value], results: Sequence[Value]) -> Value:
    """The result that belongs to the first true test, or else the last result."""
    results = _options(program, results)
    branches = [pl.when(test.expr).then(index) for index, test in enumerate(tests)]
    chosen = pl.coalesce(*branches, len(tests))
    expr, dtype = results[-1].expr, results[-1].dtype
    for test, result in zip(reversed(tests), reversed(results[:-1]), strict=True):
        expr = pl.when(test.expr).then(result.expr).otherwise(expr)
    return derived(
        expr.ext.to(JSON) if dtype == JSON else expr,
        dtype,
        *(result.only_where(chosen == index) for index, result in enumerate(results)),
        *(test.only_where(chosen >= index) for index, test in enumerate(tests)),
    )


def _case(program: Program, *arguments: Value) -> Value:
    if len(arguments) % 2 == 0:
        arguments = (*arguments, constant(None, NULL))
    tests = [coercion.boolean(program, test) for test in arguments[:-1:2]]
    return _choose(program, tests, [*arguments[1::2], arguments[-1]])


def _coalesce(program: Program, *values: Value) -> Value:
    # Blank text is null once it is read as a number, so the values get their common type first.
    same = values if len({value.dtype for value in values} - {NULL}) == 1 else coercion.alike(program, values)
    return _choose(program, [_not(program, _is_null(program, value)) for value in same[:-1]], same)


def _nullif(program: Program, value: Value, unwanted: Value) -> Value:
    return _choose(program, [_compare(operator.eq, program, value, unwanted)], [constant(None, NULL), value])


def _extreme(pick: Callable[..., pl.Expr], program: Program, *values: Value) -> Value:
    same = coercion.comparable(program, values, ordered=True)
    return derived(pick(value.expr for value in same), same[0].dtype, *same)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "=": partial(_compare, operator.eq),
    "<>": partial(_compare, operator.ne),
    "<": partial(_compare, operator.lt),
    "<=": partial(_compare, operator.le),
    ">": partial(_compare, operator.gt),
    ">=": partial(_compare, operator.ge),
    "same": partial(_compare, pl.Expr.eq_missing),
    "between": _between,
    "in": _in,
    "is_null": _is_null,
    "not": _not,
    "and": partial(_connect, False),
    "or": partial(_connect, True),
    "case": _case,
    "coalesce": _coalesce,
    "nullif": _nullif,
    "greatest": partial(_extreme, pl.max_horizontal),
    "least": partial(_extreme, pl.min_horizontal),
}
