"""Calling a service as the runner does, with control over batches and column types."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import polars as pl

from towpath.data.values import JSON
from towpath.sdk import ORIGIN, Step
from towpath.sdk.signature import Signature


@dataclass
class Outcome:
    """Stands in for the running step, and keeps what the service did."""

    inputs: tuple[str, ...] = ("first", "second", "third")
    audience: str = ""
    dry_run: bool = False
    scratch: None = None
    filtered: int = 0
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    origins: list[int] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    reported: dict[str, Any] = field(default_factory=dict)
    logged: list[str] = field(default_factory=list)

    def reject(self, rows: pl.DataFrame, bad: pl.Series, *, column: str | None, reason: str) -> pl.DataFrame:
        self.reasons += [reason] * int(bad.sum())
        return rows.filter(~bad)

    def dropped(self, count: int) -> None:
        self.filtered += count

    def report(self, **attributes: Any) -> None:
        self.reported |= attributes

    def log(self, message: str, *, level: str = "info") -> None:
        self.logged.append(message)

    @property
    def columns(self) -> dict[str, list[Any]]:
        """JSON values show as their source text."""
        return {each.name: (each.ext.storage() if each.dtype == JSON else each).to_list() for each in self.rows}


def call(function: Callable[..., Any], *tables: dict[str, Any], released_to: str = "", **settings: Any) -> Outcome:
    """Streams and row-wise services get an empty batch, then one row at a time. Origins count from 0, 100, …"""
    signature, outcome = Signature(function), Outcome(audience=released_to)
    keywords = signature.keywords(settings, cast(Step, outcome))
    frames = [
        pl.DataFrame(table).with_row_index(ORIGIN, 100 * index).cast({ORIGIN: pl.UInt64})
        for index, table in enumerate(tables)
    ]
    streams = [iter([frame.clear(), *frame.iter_slices(1)]) for frame in frames]
    if signature.declared.rowwise:
        batches = [function(batch, **keywords) for batch in streams[0]]
    else:
        shapes = list(signature.inputs.values()) * (len(frames) if signature.variadic else 1)
        arguments = [
            {"frame": frame, "lazy": frame.lazy(), "stream": stream}[shape]
            for frame, stream, shape in zip(frames, streams, shapes, strict=True)
        ]
        result = function(*arguments, **keywords)
        batches = [result.lazy().collect()] if isinstance(result, pl.DataFrame | pl.LazyFrame) else list(result)
    assert all(batch.schema == batches[0].schema for batch in batches)
    outcome.rows = pl.concat(batches)
    outcome.origins = outcome.rows.drop_in_place(ORIGIN).to_list() if ORIGIN in outcome.rows.columns else []
    return outcome


def json_values(*sources: str | None) -> pl.Series:
    return pl.Series(sources, dtype=pl.String).ext.to(JSON)
