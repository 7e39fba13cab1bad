"""Summing up the records of a call or a visit, which may come in several files."""

from datetime import datetime
from typing import Annotated, Literal

import polars as pl
from pydantic.json_schema import SkipJsonSchema

from towpath.data.columns import find, find_all, match, visible
from towpath.data.evaluation.compiler import evaluate
from towpath.data.evaluation.faults import reject
from towpath.data.evaluation.grouping import Reductions
from towpath.data.state.held import SESSION, TIME, Held
from towpath.data.state.records import checked_identity, event_times, key_texts, now_ms
from towpath.data.state.sessions import assign
from towpath.definitions.fields import Duration, seconds
from towpath.sdk import ORIGIN, Aggregation, Column, Condition, Field, Settings, Step, StepError, service
from towpath.services.aggregate import aggregate

CLOSED_BY = "closed_by"


class SessionSettings(Settings):
    by: Annotated[list[Column], Field(min_length=1, description="The columns that the records of a session share.")]
    columns: Annotated[
        dict[str, Aggregation],
        Field(min_length=1, description="An expression for each column of the result, such as `sum(bytes)`."),
    ]
    timeout: Annotated[Duration, Field(description="A session closes when it has had no record for so long.")]
    close_when: Annotated[Condition | None, Field(description="True for the last record of a session.")] = None
    time: Annotated[Column | None, Field(description="The time of each record. Default: that of its file.")] = None
    late: Annotated[
        Literal["separate", "reject"],
        Field(description="A record that comes too late is a session of its own, or goes to the error store."),
    ] = "separate"
    flush: Annotated[
        bool, Field(description="Close every session once no file waits. Look it up from a parameter.")
    ] = False
    batch_kind: SkipJsonSchema[str] = "file"
    batch_time: SkipJsonSchema[datetime | None] = None


@service(
    raw=True,
    keeps_state=True,
    reports=["open", "held", "late"],
    limitations=[
        "It needs `collect` and an `id`. The column `closed_by` says `condition`, `timeout`, `late` or `flush`.",
        "Time moves with the newest record. Records that lag behind it by more than `timeout` are late.",
        "When no more files come, sessions time out in the next run. Give the workflow a `cron` trigger for that.",
        "The records of open sessions are kept as they are in Towpath's home, and written again for each file."
        " They and one file must fit in memory, so `select` the columns that are needed first.",
    ],
    example={
        "by": ["session_id"],
        "columns": {"bytes": "sum(bytes)", "records": "count(*)"},
        "close_when": "type = 'stop'",
        "time": "at",
        "timeout": "2h",
    },
)
def sessions(rows: pl.DataFrame, *, settings: SessionSettings, step: Step) -> pl.DataFrame:
    """Hold records across files until their session closes or times out, then give one row for it."""
    held, now, timeout = Held(step.state), now_ms(), round(seconds(settings.timeout) * 1000)
    manifest, reasons = held.manifest, pl.DataFrame(schema={"session": pl.Int64, CLOSED_BY: pl.String})
    if any(match(name, [CLOSED_BY]) for name in (*settings.by, *settings.columns)):
        raise StepError(f"The result has a column '{CLOSED_BY}' of its own. Choose another name.")
    manifest.identity = checked_identity(manifest.identity, settings.by, settings.time, setting="by")
    if visible(rows.columns):
        reasons = _take_in(rows, held, settings, now, timeout, step)
    elif not manifest.files:
        step.report(open=0, held=0, late=0)
        return rows
    # The clock stays where it is, or the files that an outage has held up would all be late.
    idle = max(now - manifest.heard_at, 0) if settings.batch_kind == "flush" else 0
    held.close_those_older_than(manifest.clock + idle - timeout)
    if settings.flush and settings.batch_kind == "flush":
        reasons = held.open.select(session="open", closed_by=pl.lit("flush"))
        held.close_those_older_than(float("inf"))
    result = _summed_up(held.take_closed(), reasons, settings, step)
    held.save(timeout)
    step.report(open=held.open.height, held=held.rows.height, late=int((reasons[CLOSED_BY] == "late").sum()))
    return result


def _take_in(
    rows: pl.DataFrame, held: Held, settings: SessionSettings, now: int, timeout: int, step: Step
) -> pl.DataFrame:
    """Return the sessions that these records close, and why."""
    manifest = held.manifest
    arrived = int(settings.batch_time.timestamp() * 1000) if settings.batch_time else now
    # A replay has no place in the order of the files.
    arrived = manifest.clock if settings.batch_kind == "replay" and manifest.numbered else min(arrived, now)
    rows, records = _usable(rows, settings, now, max(arrived, manifest.clock), step)
    assigned = assign(records, held.keys, clock=manifest.clock, now=now, timeout=timeout, first=manifest.numbered)
    manifest.clock, manifest.numbered, held.keys = assigned.clock, manifest.numbered + rows.height, assigned.keys
    manifest.heard_at = now if rows.height else manifest.heard_at
    kept = rows.drop(ORIGIN, SESSION, TIME, strict=False).hstack(
        [assigned.records["session"].alias(SESSION), records["time"].alias(TIME)]
    )
    if settings.late == "reject":
        is_late = assigned.records[CLOSED_BY].eq_missing("late")
        step.reject(rows, is_late, column=None, reason="the record is late: its session has closed or timed out")
        kept = kept.filter(~is_late)
    held.add(kept)
    return assigned.records.drop_nulls(CLOSED_BY)


def _usable(
    rows: pl.DataFrame, settings: SessionSettings, now: int, arrived: int, step: Step
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The good rows, and the key, time and closing of each. A bad one is found now, while its place is known."""
    keys = find_all(settings.by, rows.columns)
    found = {"key": key_texts(rows, keys)}
    if settings.time:
        found["time"] = event_times(rows, find(settings.time, rows.columns), now)
    if settings.close_when:
        found["closes"] = evaluate(settings.close_when, rows, condition=True)
    reductions = Reductions(rows.schema, keys)
    for expression in settings.columns.values():
        reductions.extract(expression)
    faults = [fault for each in found.values() for fault in each.faults]
    good = reject(step, rows, faults + [fault for each in reductions for fault in each.input(rows)[1]])
    records = found["key"].values.to_frame("key").with_columns(time=pl.lit(arrived, pl.Int64), closes=False)
    records = records.with_columns(each.values.alias(name) for name, each in found.items())
    return rows.filter(good), records.filter(good).with_columns(pl.col("closes").fill_null(False))


def _summed_up(closed: pl.DataFrame, reasons: pl.DataFrame, settings: SessionSettings, step: Step) -> pl.DataFrame:
    # Equal keys can be spelled in several ways, as 1.0 and 1.00 are in JSON.
    start = closed.select(pl.when(pl.col(SESSION).is_first_distinct()).then(pl.int_range(pl.len())).forward_fill())
    keys = find_all(settings.by, closed.columns)
    closed = closed.with_columns(closed[key].gather(start.to_series()) for key in keys)
    closed = closed.with_columns(pl.lit(step.origin("an earlier file", "record"), pl.UInt64).alias(ORIGIN))
    result = aggregate(iter([closed]), by=[SESSION, *keys], columns=settings.columns, step=step)
    why = result[SESSION].replace_strict(*reasons, default="timeout", return_dtype=pl.String)
    return result.drop(SESSION).with_columns(why.alias(CLOSED_BY))
