"""Aggregations, in three parts: an expression for each row, a reduction for each group, an expression over those."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from towpath.data import columns, numbers
from towpath.data.evaluation import coercion
from towpath.data.evaluation.compiler import Compiler, Node
from towpath.data.evaluation.faults import Fault
from towpath.data.evaluation.ordering import Census
from towpath.data.evaluation.program import Program, Value, derived
from towpath.data.evaluation.strings import is_blank
from towpath.data.values import JSON, NUMBER
from towpath.errors import StepError
from towpath.sdk import Expression

_SUM_LIMITS: dict[pl.DataType, float] = {
    NUMBER: 10.0 ** (numbers.WHOLE_DIGITS + numbers.DECIMALS),
    coercion.INTEGER: 2.0**63,
    coercion.DOUBLE: float("inf"),
}


def plain(values: pl.Series) -> pl.Series:
    """Polars cannot group or reduce an extension type."""
    return values.ext.storage() if values.dtype == JSON else values


@dataclass
class Reduction:
    """One call of an aggregate function. Its `name` is that of its column, before and after grouping."""

    name: str
    function: str
    program: Program
    argument: Value
    census: Census = field(default_factory=Census)

    @property
    def _orders_text(self) -> bool:
        return self.function in ("min", "max") and self.argument.dtype == pl.String and not self.argument.is_cast_text

    def input(self, rows: pl.DataFrame) -> tuple[pl.Series, list[Fault]]:
        outcome = self.program.run(rows, self.argument)
        return plain(outcome.values).alias(self.name), outcome.faults

    def order_keys(self, inputs: pl.DataFrame) -> list[pl.Series]:
        if not self._orders_text:
            return []
        read = self.census.read(inputs[self.name])
        return [(read.clear(inputs.height) if self.census.has_other_text else read).alias(f"{self.name} as number")]

    def reduce(self) -> Iterator[pl.Expr]:
        values = pl.col(self.name)
        match self.function:
            case "count":
                yield values.count().cast(pl.Int64)
            case "count distinct":
                yield (values.n_unique().cast(pl.Int64) - (values.null_count() > 0).cast(pl.Int64))
            case "sum":
                wide = values.cast(pl.Int128) if self.argument.dtype == pl.Int64 else values
                yield pl.when(values.count() > 0).then(wide.sum())
                # A sum of decimals in a group wraps around without a word, which a rough sum beside it reveals.
                yield values.to_physical().cast(pl.Float64).sum().alias(f"{self.name} roughly")
            case "lower middle" | "upper middle":
                index = (values.count().cast(pl.Int64) - (self.function == "lower middle")) // 2
                yield values.sort(nulls_last=True).get(index.clip(lower_bound=0), null_on_oob=True)
            case "first" | "last":
                yield getattr(values, self.function)(ignore_nulls=True)
            case _ if self._orders_text:
                # Later rows can only confirm what the first have shown, or fail the step.
                if not self.census.has_other_text:
                    as_number = f"{self.name} as number"
                    yield getattr(values, f"{self.function}_by")(pl.col(as_number)).alias(as_number)
                if not self.census.numbers:
                    yield getattr(values, self.function)()
            case _:
                yield getattr(values, self.function)()

    def result(self, groups: pl.DataFrame) -> pl.Series:
        if self._orders_text and self.census.is_numeric(self.argument.column, "use cast(… as text)"):
            return groups[f"{self.name} as number"].alias(self.name)
        values = groups[self.name]
        if self.function == "sum":
            limit = _SUM_LIMITS[self.argument.dtype]
            if not (groups[f"{self.name} roughly"].abs() < limit).all():
                raise too_large()
            return values.cast(self.argument.dtype)
        return values.ext.to(JSON) if self.argument.dtype == JSON and self.function in ("first", "last") else values


def too_large() -> StepError:
    return StepError("A sum is too large to be kept exact. Use sum(cast(… as double)) to approximate it.")


class Reductions:
    """Collects the aggregate calls of some expressions. Equal calls are worked out once."""

    def __init__(self, schema: Mapping[str, pl.DataType], keys: Sequence[str]) -> None:
        self._schema = schema
        self._keys = keys
        self._by_call: dict[str, Reduction] = {}

    def __iter__(self) -> Iterator[Reduction]:
        return iter(self._by_call.values())

    def extract(self, expression: Expression) -> Expression:
        """The expression over a group, in which a column stands for each aggregate call."""
        return Expression(expression.sql, self._replace(expression.tree, expression.values), expression.values)

    def _replace(self, node: Node, values: Mapping[str, Any]) -> Node:
        match node:
            case ["aggregate", "avg", _, argument]:
                total = self._column("sum", argument, values)
                count = self._column("count", argument, values, numeric=True)
                return ["call", "/", total, ["call", "nullif", count, ["number", "0"]]]
            case ["aggregate", "median", _, argument]:
                low, high = (self._column(f"{end} middle", argument, values) for end in ("lower", "upper"))
                return ["call", "/", ["call", "+", low, high], ["number", "2"]]
            case ["aggregate", function, distinct, argument]:
                return self._column("count distinct" if distinct else function, argument, values)
            case ["call", name, *arguments]:
                return ["call", name, *(self._replace(argument, values) for argument in arguments)]
            case ["cast", operand, *rest]:
                return ["cast", self._replace(operand, values), *rest]
            case ["column", *path] if not any(columns.match(name, self._keys) for name in (path[0], ".".join(path))):
                raise StepError(f"'{path[0]}' is not in `by`, so it needs a function such as first({path[0]}).")
        return node

    def _column(self, function: str, argument: Node, values: Mapping[str, Any], *, numeric: bool = False) -> Node:
        key = repr((function, argument, numeric))
        if key not in self._by_call:
            compiler = Compiler(self._schema, values)
            value = compiler.value(argument)
            if numeric or function in ("sum", "lower middle", "upper middle"):
                (value,) = coercion.numeric(compiler.program, value)
            else:
                value = _prepared(function, compiler.program, value)
            self._by_call[key] = Reduction(f"aggregate {len(self._by_call) + 1}", function, compiler.program, value)
        return ["column", self._by_call[key].name]


def _prepared(function: str, program: Program, value: Value) -> Value:
    if value.dtype == coercion.NULL or (coercion.is_text(value) and function not in ("first", "last")):
        value = coercion.text(value)
    if function not in ("min", "max"):
        return value
    if value.dtype.is_float():
        return coercion.double(program, value)
    if value.is_cast_text:
        return value
    if value.dtype != pl.String:
        return coercion.comparable(program, [value], ordered=True)[0]
    return derived(pl.when(~is_blank(value.expr, value.dtype)).then(value.expr), pl.String, value)
