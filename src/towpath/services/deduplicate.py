"""Removing repeated rows."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from threading import Condition
from typing import Annotated, Any, Literal

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import cells, text_of
from towpath.data.columns import find, find_all, visible
from towpath.data.evaluation.faults import faults_where, reject
from towpath.data.formats.batches import Backlog
from towpath.data.one_pass import one_pass
from towpath.data.state.records import checked_identity, event_times, key_texts, now_ms
from towpath.data.values import JSON, as_text
from towpath.definitions.fields import Duration, seconds
from towpath.sdk import Column, Field, Rows, Step, service

_BATCHES_AHEAD = 4
_Judged = Iterator[tuple[pl.DataFrame, pl.Series]]
"""Batches, each with a mask of its duplicates."""


@service(
    raw=True,
    keeps_state="within",
    reports=["duplicates"],
    column_use=lambda settings: "named" if settings.get("keys") and settings.get("duplicates") != "reject" else "all",
    limitations=[
        "Values are compared exactly: Ann and ann differ, and so do 7 and 07. Use `clean` or `cast` first.",
        "Nested JSON is compared as it is written, with its spaces and the order of its keys.",
        "Without `within`, the distinct keys must fit in memory. A row whose `keys` are all blank is always kept.",
        "`within` needs `collect` and an `id`. A row without a key is then a bad row, and each key takes 26 bytes.",
    ],
    example={"keys": ["email"], "keep": "last"},
)
def deduplicate(
    rows: Rows,
    *,
    keys: Annotated[
        Annotated[list[Column], Field(min_length=1)] | None,
        Field(description="The columns that make two rows the same. Left out: all of them."),
    ] = None,
    keep: Annotated[Literal["first", "last"], Field(description="Which of the same rows stays.")] = "first",
    duplicates: Annotated[
        Literal["drop", "reject", "route"],
        Field(description="Drop them, put them in the error store, or have the ports `unique` and `duplicate`."),
    ] = "drop",
    within: Annotated[
        Duration | None, Field(description="How long keys are remembered from file to file, such as `30d`.")
    ] = None,
    time: Annotated[
        Column | None,
        Field(description="The time of each record. `within` then counts back from the newest, not from the present."),
    ] = None,
    too_old: Annotated[
        Literal["reject", "pass"],
        Field(description="A record whose `time` is before the window is a bad row, or passes unchecked."),
    ] = "reject",
    step: Step,
) -> Rows:
    """Keep one of each set of rows that have the same keys, in their order: in one run, or across files."""
    first = next(rows)
    empty, rows = first.clear(), chain([first], rows)
    judged: _Judged = iter(())
    if columns := visible(empty.columns):
        columns = find_all(keys, columns) if keys else columns
        if within:
            time = time and find(time, empty.columns)
            judged = _across_files(rows, columns, round(seconds(within) * 1000), time, too_old == "pass", step)
        else:
            compared = [part for key in columns for part in _comparable(empty, key)]
            judged = _after_the_first(rows, compared) if keep == "first" else _before_the_last(rows, compared, step)
            if keys:
                judged = ((batch, _with_a_key(repeated, batch, columns)) for batch, repeated in judged)
    yield _dealt_out(empty, pl.Series(dtype=pl.Boolean), duplicates, step)
    count = 0
    for batch, repeated in judged:
        count += int(repeated.sum())
        yield _dealt_out(batch, repeated, duplicates, step)
    step.report(duplicates=count)


def _with_a_key(repeated: pl.Series, batch: pl.DataFrame, keys: list[str]) -> pl.Series:
    """Two customers without an e-mail address are not thereby the same."""
    keyless = repeated
    for key in keys:
        if not keyless.any():
            return repeated
        values = cells(batch, key)
        is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum, JSON)
        keyless = keyless & (is_blank(text_of(values)) if is_text else values.is_null())
    return repeated & ~keyless


def _dealt_out(batch: pl.DataFrame, repeated: pl.Series, duplicates: str, step: Step) -> Any:
    if duplicates == "route":
        return {"unique": batch.filter(~repeated), "duplicate": batch.filter(repeated)}
    if duplicates == "reject":
        return step.reject(batch, repeated, column=None, reason="another record has the same key")
    step.dropped(int(repeated.sum()))
    return batch.filter(~repeated)


def _across_files(rows: Rows, keys: list[str], window: int, time: str | None, passes_old: bool, step: Step) -> _Judged:
    from towpath.data.state.seen import SeenKeys

    seen, now = SeenKeys(step.state), now_ms()
    manifest = seen.manifest
    manifest.identity = checked_identity(manifest.identity, keys, time, setting="keys")
    if not time:
        seen.forget_before(now - window)
    newest = manifest.since
    for batch in rows:
        key = key_texts(batch, keys)
        texts, faults = key.values, key.faults
        times = pl.repeat(max(now, manifest.since), batch.height, dtype=pl.Int64, eager=True)
        if time:
            event = event_times(batch, time, now)
            times, faults = event.values, faults + event.faults
            if not passes_old:
                reason = "the record is older than `within`, so nobody can tell whether it came before; see `too_old`"
                faults += faults_where(times < manifest.since, reason, time)
        if faults:
            good = reject(step, batch, faults)
            batch, texts, times = batch.filter(good), texts.filter(good), times.filter(good)
        newest = int(times.to_numpy().max(initial=newest))
        yield batch, seen.check_and_add(texts, times.clip(lower_bound=manifest.since))
    seen.forget_before(min(newest, now) - window)
    manifest.kept_until = now + window
    seen.save()


def _after_the_first(rows: Rows, compared: list[pl.Expr]) -> _Judged:
    waiting: deque[pl.DataFrame] = deque()
    changed, is_handing_on = Condition(), False

    def set_aside(batch: pl.DataFrame) -> None:
        # Polars would read dozens of batches for each core ahead of a slow next step. It may need a few to answer.
        with changed:
            changed.wait_for(lambda: len(waiting) < _BATCHES_AHEAD or not is_handing_on)
            waiting.append(batch)

    with one_pass(_keys(rows, compared, set_aside)) as table:
        marks = pl.Series(dtype=pl.Boolean)
        for more in table.select(~pl.col("key").is_first_distinct()).collect_batches():
            marks, is_handing_on = pl.concat([marks, more.to_series()]), True
            try:
                while waiting and (height := waiting[0].height) <= len(marks):
                    yield waiting.popleft(), marks.head(height)
                    marks = marks.slice(height)
            finally:
                with changed:
                    is_handing_on = False
                    changed.notify()


def _before_the_last(rows: Rows, compared: list[pl.Expr], step: Step) -> _Judged:
    with closing(Backlog(lambda: step.scratch)) as backlog:
        with one_pass(_keys(rows, compared, backlog.add)) as table:
            lasts = table.with_row_index("position").group_by("key").agg(pl.col("position").max())
            kept = lasts.select(pl.col("position").sort()).collect(engine="streaming").to_series()
        start = 0
        for batch in backlog:
            first, end = kept.search_sorted(start), kept.search_sorted(start + batch.height)
            yield batch, pl.repeat(True, batch.height, eager=True).scatter(kept[first:end] - start, False)
            start += batch.height


def _keys(rows: Rows, parts: list[pl.Expr], set_aside: Callable[[pl.DataFrame], None]) -> Rows:
    key = pl.struct(part.alias(str(index)) for index, part in enumerate(parts)) if len(parts) > 1 else parts[0]
    for batch in rows:
        keys = batch.select(key=key)
        set_aside(batch)
        yield keys


def _comparable(rows: pl.DataFrame, key: str) -> list[pl.Expr]:
    values, dtype = pl.nth(rows.columns.index(key)), rows.schema[key]
    if dtype != JSON:
        return [values]
    # A string can be escaped in several ways, and is not the number that it spells.
    return [as_text(values, dtype), values.ext.storage().str.starts_with('"').fill_null(False)]
