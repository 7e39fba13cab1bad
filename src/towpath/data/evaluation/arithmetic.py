"""Operators and functions on numbers."""

import decimal
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any

import polars as pl

from towpath.data.evaluation import coercion, readers
from towpath.data.evaluation.coercion import DOUBLE, INTEGER
from towpath.data.evaluation.faults import Outcome, faults_where
from towpath.data.evaluation.program import Operation, Program, Value, constant, derived
from towpath.data.numbers import DECIMALS, WHOLE_DIGITS
from towpath.data.values import NUMBER
from towpath.errors import StepError

Binary = Callable[[Any, Any], Any]

TOO_LARGE = f"the result has more than {WHOLE_DIGITS} digits before the point; cast(… as double) can approximate it"


def calculate(operation: Binary, program: Program, left: Value, right: Value) -> Value:
    left, right = coercion.numeric(program, left, right)
    if operation is operator.truediv and left.dtype == INTEGER:
        left, right = coercion.exact(program, left), coercion.exact(program, right)
    if operation in (operator.truediv, _remainder):
        right = program.checked(_divisor, right.dtype, right)
    return program.checked(_on_series(operation), left.dtype, left, right)


def _divisor(values: pl.Series) -> Outcome:
    faults = faults_where(values == 0, "division by zero; divide by nullif(…, 0) to get a blank there")
    return Outcome(values.set(faults[0].rows, None) if faults else values, faults)


def _remainder(left: pl.Series, right: pl.Series) -> pl.Series:
    """With the sign of the left side, as in SQL; Polars takes that of the right."""
    size = pl.col("left").abs() % pl.col("right").abs()
    signed = pl.when(pl.col("left") < 0).then(pl.lit(0, left.dtype) - size).otherwise(size)
    return pl.DataFrame({"left": left, "right": right}).select(signed).to_series()


@cache
def _on_series(operation: Binary) -> Operation:
    def run(left: pl.Series, right: pl.Series) -> Outcome:
        if left.dtype == DOUBLE:
            return readers.finite(operation(left, right))
        if left.dtype == INTEGER:
            return readers.integer(operation(left.cast(pl.Int128), right.cast(pl.Int128)))
        try:
            return Outcome(operation(left, right), [])
        except pl.exceptions.ComputeError:
            return _row_by_row(operation, left, right)

    return run


def _row_by_row(operation: Binary, left: pl.Series, right: pl.Series) -> Outcome:
    """Polars says that some row overflows, but not which."""
    smallest, limit = Decimal(1).scaleb(-DECIMALS), 10**WHOLE_DIGITS
    with decimal.localcontext(decimal.Context(prec=120)):
        pairs = zip(left, right, strict=True)
        results = [None if a is None or b is None else operation(a, b).quantize(smallest) for a, b in pairs]
        values = pl.Series([None if each is None or abs(each) >= limit else each for each in results], dtype=NUMBER)
    return Outcome(values, faults_where(values.is_null() & left.is_not_null() & right.is_not_null(), TOO_LARGE))


def _negate(program: Program, value: Value) -> Value:
    return calculate(operator.sub, program, coercion.whole(0), value)


def _abs(program: Program, value: Value) -> Value:
    (value,) = coercion.numeric(program, value)
    if value.dtype == INTEGER:
        return coercion.integer(program, derived(value.expr.cast(pl.Int128).abs(), pl.Int128, value))
    return derived(value.expr.abs(), value.dtype, value)


def _sign(program: Program, value: Value) -> Value:
    (value,) = coercion.numeric(program, value)
    return derived((value.expr > 0).cast(INTEGER) - (value.expr < 0).cast(INTEGER), INTEGER, value)


def to_places(way: str, program: Program, value: Value, places: Value | None = None) -> Value:
    """`round`, `trunc`, `floor` or `ceil`."""
    digits = 0 if places is None else coercion.fixed(coercion.integer(program, places), "The number of decimals")
    if not -WHOLE_DIGITS < digits <= DECIMALS:
        raise StepError(f"{way}() takes from {1 - WHOLE_DIGITS} to {DECIMALS} decimals.")
    (value,) = coercion.numeric(program, value)
    if value.dtype == INTEGER and digits >= 0:
        return value
    if value.dtype == DOUBLE:
        return derived(_double_to_places(way, value.expr, digits), DOUBLE, value)

    # Built from exact steps, so that rounding up past the largest number is a bad row like any other overflow.
    value = coercion.exact(program, value)
    unit = constant(Decimal(1).scaleb(-digits), NUMBER)
    rest = calculate(_remainder, program, value, unit)
    away = {
        "round": rest.expr.abs() >= unit.expr - rest.expr.abs(),
        "trunc": pl.lit(False),
        "floor": rest.expr < 0,
        "ceil": rest.expr > 0,
    }[way]
    step = pl.when(~away).then(pl.lit(0, NUMBER)).when(rest.expr < 0).then(-unit.expr).otherwise(unit.expr)
    return calculate(operator.add, program, value, derived(step - rest.expr, NUMBER, rest))


def _double_to_places(way: str, values: pl.Expr, digits: int) -> pl.Expr:
    if way in ("floor", "ceil"):
        return values.floor() if way == "floor" else values.ceil()
    scale, digits = 10.0 ** max(-digits, 0), max(digits, 0)
    scaled = values / scale
    return (scaled.round(digits, "half_away_from_zero") if way == "round" else scaled.truncate(digits)) * scale


def _approximate(function: Callable[..., pl.Expr], program: Program, *values: Value) -> Value:
    doubles = [coercion.double(program, value) for value in values]
    return coercion.double(program, derived(function(*(each.expr for each in doubles)), DOUBLE, *doubles))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "*": partial(calculate, operator.mul),
    "/": partial(calculate, operator.truediv),
    "mod": partial(calculate, _remainder),
    "negate": _negate,
    "abs": _abs,
    "sign": _sign,
    **{way: partial(to_places, way) for way in ("round", "trunc", "floor", "ceil")},
    "power": partial(_approximate, pl.Expr.pow),
    "sqrt": partial(_approximate, pl.Expr.sqrt),
    "ln": partial(_approximate, pl.Expr.log),
    "log10": partial(_approximate, pl.Expr.log10),
    "exp": partial(_approximate, pl.Expr.exp),
}
