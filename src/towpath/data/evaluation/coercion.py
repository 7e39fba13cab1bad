"""What a value becomes when it is used as text, a number, a date or a condition."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from towpath.data.evaluation import readers
from towpath.data.evaluation.program import Operation, Program, Value, constant, derived
from towpath.data.evaluation.readers import TIMESTAMP
from towpath.data.values import JSON, NUMBER, as_text
from towpath.errors import StepError

TEXT, INTEGER, DOUBLE, BOOLEAN, DATE, NULL = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean(), pl.Date(), pl.Null()


def is_text(value: Value) -> bool:
    return value.dtype in (TEXT, JSON) or isinstance(value.dtype, pl.Categorical | pl.Enum)


def is_moment(value: Value) -> bool:
    return isinstance(value.dtype, pl.Date | pl.Datetime)


def describe(value: Value) -> str:
    kinds = {
        "text": is_text(value),
        "a number": value.dtype.is_numeric(),
        "a date": is_moment(value),
        "true or false": value.dtype == BOOLEAN,
    }
    kind = next((kind for kind, fits in kinds.items() if fits), f"a {value.dtype.base_type().__name__.lower()}")
    return f"{kind} (from column '{value.column}')" if value.column else kind


def _misfit(value: Value, wanted: str) -> StepError:
    return StepError(f"The expression has {describe(value)} where it needs {wanted}.")


def _retyped(value: Value, dtype: pl.DataType) -> Value:
    return value if value.dtype == dtype else derived(value.expr.cast(dtype), dtype, value)


def _read(program: Program, value: Value, reader: Operation, dtype: pl.DataType, wanted: str) -> Value:
    if value.dtype == NULL:
        return _retyped(value, dtype)
    if not is_text(value):
        raise _misfit(value, wanted)
    result = program.checked(reader, dtype, text(value))
    if value.is_constant and not result.is_constant:
        # No row is to blame, and with `on_error: reject` every one of them would go.
        raise StepError(f"A quoted text or a parameter in the expression is used as {wanted}, but is not one.")
    return result


def text(value: Value) -> Value:
    if value.dtype == TEXT:
        return value
    return derived(as_text(value.expr, value.dtype), TEXT, value)


def exact(program: Program, value: Value) -> Value:
    if value.dtype == NUMBER:
        return value
    if value.dtype.is_numeric():
        return program.checked(readers.widened, NUMBER, value)
    return _read(program, value, readers.number, NUMBER, "a number")


def double(program: Program, value: Value) -> Value:
    if value.dtype == DOUBLE:
        return program.checked(readers.finite, DOUBLE, value)
    # By way of text, a 32-bit 0.1 stays 0.1, and a decimal becomes the float that is nearest to it.
    return _read(program, text(value) if value.dtype.is_numeric() else value, readers.double, DOUBLE, "a number")


def integer(program: Program, value: Value) -> Value:
    if value.dtype == INTEGER:
        return value
    return program.checked(readers.integer, INTEGER, value if value.dtype.is_integer() else exact(program, value))


def numeric(program: Program, *values: Value) -> list[Value]:
    """The values in one type of number: doubles if one is, integers if all are, and otherwise exact decimals."""
    if any(value.dtype.is_float() for value in values):
        return [double(program, value) for value in values]
    if all(value.dtype == NULL or _is_small_integer(value.dtype) for value in values):
        return [_retyped(value, INTEGER) for value in values]
    return [exact(program, value) for value in values]


def _is_small_integer(dtype: pl.DataType) -> bool:
    return dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128)


def boolean(program: Program, value: Value) -> Value:
    return value if value.dtype == BOOLEAN else _read(program, value, readers.boolean, BOOLEAN, "true or false")


def date(program: Program, value: Value) -> Value:
    if is_moment(value):
        return value if value.dtype == DATE else derived(value.expr.dt.date(), DATE, value)
    return _read(program, value, readers.date, DATE, "an ISO date")


def timestamp(program: Program, value: Value, *, utc: bool = True) -> Value:
    """In UTC, or else as the clock showed it."""
    if not is_moment(value):
        return _read(program, value, readers.instant if utc else readers.clock, TIMESTAMP, "an ISO date")
    expr = value.expr
    if getattr(value.dtype, "time_zone", None):
        expr = (expr.dt.convert_time_zone("UTC") if utc else expr).dt.replace_time_zone(None)
    return derived(expr.cast(TIMESTAMP), TIMESTAMP, value)


def alike(program: Program, values: Sequence[Value]) -> list[Value]:
    """The values in one type, to compare them or choose between them. Text adapts to the others."""
    typed = [value for value in values if value.dtype != NULL and not is_text(value)]
    if not typed:
        return [text(value) for value in values]
    if all(value.dtype.is_numeric() for value in typed):
        return numeric(program, *values)
    if all(value.dtype == DATE for value in typed):
        return [date(program, value) for value in values]
    if all(map(is_moment, typed)):
        return [timestamp(program, value) for value in values]
    if all(value.dtype == BOOLEAN for value in typed):
        return [boolean(program, value) for value in values]
    first = typed[0]
    other = next((value for value in values if value.dtype not in (first.dtype, NULL)), None)
    if other:
        raise StepError(f"The expression mixes {describe(first)} and {describe(other)}. Cast one of them.")
    return [_retyped(value, first.dtype) for value in values]


def comparable(program: Program, values: Sequence[Value], *, ordered: bool) -> list[Value]:
    """Like `alike`, but never orders as text what may be numbers, and compares a date with the day of a timestamp."""
    if any(value.dtype == DATE for value in values):
        values = [date(program, value) if is_moment(value) else value for value in values]
    present = [value for value in values if value.dtype != NULL]
    if ordered and len(present) > 1 and all(is_text(value) and not value.is_cast_text for value in present):
        return _ordered_text(program, values)
    if ordered and (nested := next((value for value in values if value.dtype.is_nested()), None)):
        raise _misfit(nested, "something that has an order")
    return alike(program, values)


def _ordered_text(program: Program, values: Sequence[Value]) -> list[Value]:
    quoted = pl.Series([value.constant for value in values if value.is_constant], dtype=TEXT)
    if quoted.is_empty():
        names = " and ".join(f"'{name}'" for name in dict.fromkeys(value.column for value in values) if name)
        raise StepError(
            f"The expression orders text against text ({names}), by which 9 comes after 10. Say what they hold with"
            " cast(… as number), cast(… as date) or cast(… as text), or set `types` where they are read."
        )
    if not readers.number(quoted).faults:
        return [exact(program, value) for value in values]
    if not readers.date(quoted).faults:
        convert = timestamp if quoted.str.contains(":", literal=True).any() else date
        return [convert(program, value) for value in values]
    if quoted.str.contains(r"^\s*[0-9]+([-/.][0-9]+){2}|^\s*[0-9]+,[0-9]+\s*$").any():
        raise StepError(
            "The expression orders text against a date or a number that it cannot read. Write dates as '2024-01-31'"
            " and numbers as 12.5, or use cast(… as text) to order letter by letter."
        )
    return [text(value) for value in values]


def cast_text(value: Value) -> Value:
    return replace(text(value), is_cast_text=True)


def fixed(value: Value, what: str) -> Any:
    """The value of an argument that has to be the same for every row."""
    if not value.is_constant or value.constant is None:
        raise StepError(f"{what} must be written in the expression or given as a parameter; it cannot be a column.")
    return value.constant


def whole(number: int) -> Value:
    return constant(number, INTEGER)
