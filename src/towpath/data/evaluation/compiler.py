"""From an expression's tree to a program, once for each schema."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import polars as pl

from towpath.data import columns, numbers
from towpath.data.evaluation import arithmetic, casts, coercion, dates, fields, logic, strings
from towpath.data.evaluation.faults import Outcome
from towpath.data.evaluation.program import Program, Value, constant
from towpath.data.evaluation.readers import TIMESTAMP
from towpath.data.values import NUMBER
from towpath.errors import StepError, suggest
from towpath.sdk import Condition, Expression

Node = list[Any]

FUNCTIONS = arithmetic.FUNCTIONS | dates.FUNCTIONS | logic.FUNCTIONS | strings.FUNCTIONS

# Some functions use an argument several times. Storing results every few levels keeps that from multiplying.
_LEVELS_PER_EXPRESSION = 3


def evaluate(expression: Expression, rows: pl.DataFrame, *, condition: bool = False) -> Outcome:
    """The expression's value for each row. A `condition` gives true, false or null."""
    program, result = _compiled(expression, tuple(rows.columns), tuple(rows.dtypes), condition)
    return program.run(rows, result)


def holds(condition: Condition | Expression) -> bool:
    """Whether a condition without columns is true. Null is not."""
    outcome = evaluate(condition, pl.DataFrame({"row": [0]}), condition=True)
    if outcome.faults:
        raise StepError(f"`{condition.sql}` cannot be worked out: {outcome.faults[0].reason}.")
    return outcome.values.item() is True


def constant_of(node: Node, values: Mapping[str, Any]) -> Any:
    """The value of a look-up, or of text with look-ups inside it."""
    return _look_up(node, values) if node[0] == "lookup" else Compiler({}, values).value(node).constant


@lru_cache(maxsize=2048)
def _compiled(
    expression: Expression, names: tuple[str, ...], dtypes: tuple[pl.DataType, ...], condition: bool
) -> tuple[Program, Value]:
    compiler = Compiler(dict(zip(names, dtypes, strict=True)), expression.values)
    result = compiler.value(expression.tree)
    if condition:
        result = coercion.boolean(compiler.program, result)
    return compiler.program, coercion.text(result) if result.dtype == coercion.NULL else result


class Compiler:
    def __init__(self, schema: Mapping[str, pl.DataType], values: Mapping[str, Any]) -> None:
        self.program = Program()
        self._schema = schema
        self._values = values

    def value(self, node: Node, depth: int = 1) -> Value:
        match node:
            case ["column", *path]:
                return self._column(path)
            case ["number", digits]:
                return _number(digits)
            case ["text" | "boolean", value]:
                return _constant(value)
            case ["null"]:
                return _constant(None)
            case ["lookup", *_]:
                return _constant(_look_up(node, self._values))
            case ["cast", operand, target, sizes, trying]:
                result = casts.cast(self.program, self.value(operand, depth + 1), target, sizes, trying)
            case ["call", "in", operand, *choices]:
                listed = [value for choice in choices for value in self._choices(choice, depth + 1)]
                result = FUNCTIONS["in"](self.program, self.value(operand, depth + 1), *listed)
            case ["call", name, *arguments]:
                result = FUNCTIONS[name](self.program, *(self.value(each, depth + 1) for each in arguments))
            case _:
                raise StepError("This expression works on a group of rows. Use it in the `aggregate` service.")
        return result if depth % _LEVELS_PER_EXPRESSION else self.program.stored(result)

    def _choices(self, node: Node, depth: int) -> list[Value]:
        if node[0] == "lookup" and isinstance(listed := _look_up(node, self._values), list):
            return [_constant(each) for each in listed]
        return [self.value(node, depth)]

    def _column(self, path: list[str]) -> Value:
        """A column whose own name has dots comes before a field of a column."""
        names = list(self._schema)
        length = next((size for size in range(len(path), 1, -1) if columns.match(".".join(path[:size]), names)), 1)
        column = columns.find(".".join(path[:length]), names)
        value = self.program.input(column, self._schema[column])
        for name in path[length:]:
            value = fields.field(self.program, value, name)
        return value


def _look_up(node: Node, values: Mapping[str, Any]) -> Any:
    _, name, *path = node
    value = values[name]
    for key in path:
        known = value if isinstance(value, dict) else {}
        if key not in known:
            raise StepError(f"{name} has no field '{key}'.{suggest(key, known, noun='fields')}")
        value = known[key]
    return value


def _constant(value: Any) -> Value:
    match value:
        case None:
            return constant(None, coercion.NULL)
        case bool():
            return constant(value, coercion.BOOLEAN)
        case str():
            return constant(value, coercion.TEXT)
        case int() | float() | Decimal():
            return _number(str(value))
        case datetime.datetime():
            return constant(value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value, TIMESTAMP)
        case datetime.date():
            return constant(value, coercion.DATE)
    raise StepError("A list can only follow IN, and an object needs a field, as in ${params.limits.low}.")


def _number(digits: str) -> Value:
    if digits.removeprefix("-").isdecimal() and len(digits) <= 18:
        return coercion.whole(int(digits))
    exact = numbers.read(pl.Series([digits])).item()
    if exact is None:
        raise StepError(
            f"A number in the expression must be finite, with at most {numbers.WHOLE_DIGITS} digits before the point"
            f" and {numbers.DECIMALS} after it. For others, write cast('1e30' as double)."
        )
    return constant(exact, NUMBER)
