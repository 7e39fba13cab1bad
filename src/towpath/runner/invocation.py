"""Calling a service's function: its arguments from batches, and batches from its result."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import polars as pl
from pydantic import ValidationError

from towpath.data.columns import all_as_text
from towpath.data.formats.batches import bounded
from towpath.data.values import JSON, as_json, as_text
from towpath.errors import StepError
from towpath.jobs import Sql
from towpath.runner import functions
from towpath.runner.channel import Overflow
from towpath.runner.context import RunningStep
from towpath.runner.origins import numbered
from towpath.sdk import ORIGIN, Aggregation, Condition, Expression, Query, Rows
from towpath.sdk.settings import LoadQuery
from towpath.sdk.signature import InputShape

Ports = dict[str, pl.DataFrame]

_EXPRESSIONS = {kind.format: kind for kind in (Expression, Condition, Aggregation, Query, LoadQuery)}


def expression(sql: Sql) -> Expression:
    values = {
        name: Decimal(value) if tag == "number" else date.fromisoformat(value) if tag == "date" else value
        for name, (tag, value) in sql.values.items()
    }
    return _EXPRESSIONS[sql.format](sql.text, sql.tree, values)


class Invocation:
    def __init__(self, step: RunningStep) -> None:
        job = step.job
        self.step = step
        self.signature = functions.own(job.code, job.function) if job.code else functions.builtin(job.function)
        self.declared = self.signature.declared
        if job.code and job.code.package:
            self._record_release(job.code.package, functions.release_of(job.code))
        for path, root in job.paths.items():
            step.guard(path, root)
        for sql in job.sql:
            holder: Any = job.settings
            for parent in sql.location[:-1]:
                holder = holder[parent]
            holder[sql.location[-1]] = expression(sql)
        try:
            self._keywords = self.signature.keywords(job.settings, step)
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            raise StepError(f"The setting `{'.'.join(map(str, first['loc']))}`: {message}.") from None

    def _record_release(self, applied: str, running: str) -> None:
        if running != applied:
            change = f"The workflow was applied with {applied}, and the worker has {running}."
            if self.step.context.job.pinned:
                raise StepError(f"{change} Apply it again, and move the offering's pin.")
            self.step.log(f"{change} Apply it again to check its settings.", level="warning")
        self.step.report(package=running)

    def _call(self, *inputs: Any) -> Any:
        result = self.signature.function(*inputs, **self._keywords)
        if inspect.iscoroutine(result):
            import asyncio

            return asyncio.run(result)
        return result

    @cached_property
    def _own_origin(self) -> int:
        return self.step.origin(f"the result of '{self.step.id}'")

    def on_batch(self, batch: pl.DataFrame) -> Ports:
        """One call of a row-wise function."""
        if batch.shape == (0, 1):  # No rows, as in the JSON [], and so no telling which columns they would have.
            return dict.fromkeys(self.step.job.outputs, batch)
        self.step.current.origins, self.step.current.arrived[0] = batch[ORIGIN], batch
        ports = {}
        for port, result in self._by_port(self._call(batch if self.declared.raw else _plain(batch))).items():
            rows = result.collect() if isinstance(result, pl.LazyFrame) else result
            if not isinstance(rows, pl.DataFrame):
                raise self._wrong_result(result)
            rows = rows if self.declared.raw else _with_json_restored(rows, [batch])
            if ORIGIN not in rows.columns:
                origins = self.step.current.origins
                unknown = pl.repeat(self._own_origin, rows.height, dtype=pl.UInt64, eager=True)
                rows = rows.with_columns((origins if len(origins) == rows.height else unknown).alias(ORIGIN))
            ports[port] = self._checked(rows)
        return ports

    def on_streams(self, streams: Sequence[Rows]) -> Iterator[Ports]:
        """The only call of any other function."""
        if self.step.job.reject:
            streams = [self._noted(rows, index) for index, rows in enumerate(streams)]
        yield from self._results(streams)
        if self.step.job.reject:
            self.step.rejects.flush()

    def _noted(self, rows: Rows, index: int) -> Rows:
        for batch in rows:
            self.step.current.arrived[index] = batch
            yield batch

    def _results(self, streams: Sequence[Rows]) -> Iterator[Ports]:
        shapes = list(self.signature.inputs.values())
        whole: list[pl.DataFrame] = []
        result = self._call(
            *(self._argument(rows, shapes[min(n, len(shapes) - 1)], n, whole) for n, rows in enumerate(streams))
        )
        if not self.step.job.outputs or self.declared.passes_rows or self.step.job.calls:
            if isinstance(result, pl.DataFrame | pl.LazyFrame | Iterator):
                raise StepError("The function gave rows, but does not say so. Annotate it with `-> pl.DataFrame`.")
            return
        # A stream may feed several ports as it goes.
        is_dealt_out = isinstance(result, Iterator) and self.step.job.outputs != [""]
        positions = dict.fromkeys(self.step.job.outputs, 1)
        for port, table in (
            each for part in (result if is_dealt_out else [result]) for each in self._by_port(part).items()
        ):
            if isinstance(table, pl.DataFrame) and whole:
                table = _with_origins_restored(_with_json_restored(self._checked(table), whole), whole[0])
            for batch in self._batches(table):
                batch = self._checked(batch)
                yield {port: batch if ORIGIN in batch.columns else numbered(batch, self._own_origin + positions[port])}
                positions[port] += batch.height

    def _argument(self, rows: Rows, shape: InputShape, index: int, whole: list[pl.DataFrame]) -> Any:
        if shape == "frame":
            table = self.step.current.arrived[index] = pl.concat(rows, rechunk=False)
            if self.declared.raw:
                return table
            whole.append(table)
            self.step.current.origins = table[ORIGIN] if index == 0 else None
            return _plain(table)
        rows = rows if self.declared.raw else map(self._without_origin, rows)
        if shape == "stream":
            return rows
        return Overflow(partial(self.step.context.scratch, self.step.id, str(index))).table(rows)

    def _without_origin(self, batch: pl.DataFrame) -> pl.DataFrame:
        self.step.current.origins = batch[ORIGIN]
        return batch.drop(ORIGIN)

    def _by_port(self, result: Any) -> Mapping[str, Any]:
        ports = self.step.job.outputs
        if ports == [""]:
            return {"": result}
        if not isinstance(result, Mapping) or set(result) != set(ports):
            raise StepError(f"The function must return a dict with exactly the ports {', '.join(ports)}.")
        return result

    def _batches(self, table: Any) -> Rows:
        empty = pl.DataFrame()
        if isinstance(table, pl.LazyFrame):
            empty, table = pl.DataFrame(schema=table.collect_schema()), iter(table.collect_batches())
        elif isinstance(table, pl.DataFrame):
            table = iter([table])
        elif not isinstance(table, Iterator):
            raise self._wrong_result(table)
        batch = None
        for batch in table:
            if not isinstance(batch, pl.DataFrame):
                raise self._wrong_result(batch)
            yield from bounded(batch)
        if batch is None:
            yield empty

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.step.job.code and pl.Object in rows.dtypes:
            name = rows.columns[rows.dtypes.index(pl.Object())]
            raise StepError(f"The column '{name}' holds Python objects, which no file can. Turn them into text first.")
        return rows

    def _wrong_result(self, result: Any) -> StepError:
        hint = "If it gives no rows, annotate it with `-> None`." if result is None else "`pl.DataFrame(…)` makes one."
        return StepError(f"The function gave a {type(result).__name__} instead of a Polars table. {hint}")


def _json_columns(rows: pl.DataFrame) -> list[str]:
    return [name for name, dtype in rows.schema.items() if dtype == JSON]


def _plain(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.drop(ORIGIN)
    return rows.with_columns(all_as_text(rows.select(names))) if (names := _json_columns(rows)) else rows


def _with_origins_restored(result: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """If a column that tells all rows apart is as it was, the rows are the same and in the same order."""
    shared = [
        name for name, dtype in result.schema.items() if given.schema.get(name) == dtype and not dtype.is_nested()
    ]
    unchanged = (result[name] for name in shared[:3] if result[name].equals(given[name]))
    same_rows = result.height == given.height and any(each.n_unique() == len(each) for each in unchanged)
    return result.with_columns(given[ORIGIN]) if same_rows else result


def _with_json_restored(result: pl.DataFrame, inputs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A plain function saw JSON values as text. Those that it left alone become JSON again."""
    for original in (rows[name] for rows in inputs for name in _json_columns(rows)):
        if result.schema.get(original.name) != pl.String:
            continue
        given, now = original.to_frame("json").with_columns(text=as_text(pl.col("json"), JSON)), result[original.name]
        if not now.equals(given["text"]):
            known = given.drop_nulls("text").unique("text", keep="first")
            quoted = as_json(pl.first(), pl.String)
            source = pl.first().replace_strict(known["text"], known["json"].ext.storage(), default=quoted)
            given = now.to_frame().select(json=source.ext.to(JSON))
        result = result.with_columns(given["json"].alias(original.name))
    return result
