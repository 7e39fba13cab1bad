"""Batches as a table that Polars' streaming engine reads once, while they are still coming."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import polars as pl
from polars.io.plugins import register_io_source

from towpath.sdk import Rows


@contextmanager
def one_pass(batches: Rows) -> Iterator[pl.LazyFrame]:
    """If the batches fail, a query sees their end, and the error is raised when the block ends."""
    waiting = [next(batches)]
    if (second := next(batches, None)) is None:  # Starting a source takes longer than most work on one batch.
        yield waiting[0].lazy()
        return
    waiting.append(second)
    failures: list[BaseException] = []

    def source(columns: list[str] | None, condition: pl.Expr | None, *_hints: object) -> Rows:
        try:
            for batch in chain((waiting.pop(0) for _ in range(2)), batches):
                kept = batch if condition is None else batch.filter(condition)
                yield kept if columns is None else kept[columns]
        except GeneratorExit:
            raise
        except BaseException as error:  # Polars would turn it into an error of its own.
            failures.append(error)

    try:
        yield register_io_source(source, schema=waiting[0].schema)
    except GeneratorExit:
        failures.clear()  # Nobody is left to tell, and Python would print it.
        raise
    finally:
        if failures:
            raise failures[0]
