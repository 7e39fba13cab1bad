"""The key and the time of each record. Stored state must stay valid, so nothing here may change what they are."""

import json
import time
from collections.abc import Sequence
from hashlib import sha256

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import cast_values, cells
from towpath.data.columns import fold
from towpath.data.evaluation.faults import Outcome, faults_where
from towpath.data.join_keys import canonical
from towpath.errors import StepError

_MOST_AHEAD_MS = 86_400_000
"""A local time without an offset can be 14 hours ahead."""


def now_ms() -> int:
    return int(time.time() * 1000)


def key_texts(rows: pl.DataFrame, keys: Sequence[str]) -> Outcome:
    """Text that is equal just where all keys are, in whichever order they are listed."""
    parts = pl.DataFrame(
        canonical(cells(rows, key)).fill_null("").alias(str(index)) for index, key in enumerate(sorted(keys, key=fold))
    )
    blank = is_blank(parts.to_series())
    for part in parts.get_columns()[1:]:
        blank = blank & is_blank(part) if blank.any() else blank
    *leading, last = map(pl.col, parts.columns)
    pieces = [piece for part in leading for piece in (part.str.len_bytes().cast(pl.String), part)]
    texts = parts.select(pl.concat_str(*pieces, last, separator=":")).to_series()
    return Outcome(texts, faults_where(blank, "the key is blank, so the record cannot be told from others", keys[0]))


def event_times(rows: pl.DataFrame, column: str, now: int) -> Outcome:
    """In milliseconds since 1970."""
    converted = cast_values(cells(rows, column), "datetime")
    times, reasons = converted.values.dt.epoch("ms"), converted.reasons
    faults = [
        fault
        for reason in (() if reasons is None else reasons.drop_nulls().unique(maintain_order=True))
        for fault in faults_where(reasons == reason, reason, column)
    ]
    faults += faults_where(times.is_null(), "the time is blank", column)
    # One such time would make all that follow look old.
    faults += faults_where(times > now + _MOST_AHEAD_MS, "the time is more than a day in the future", column)
    return Outcome(times, faults)


def checked_identity(saved: str | None, keys: Sequence[str], time_column: str | None, *, setting: str) -> str:
    """What a state is about. It is a digest, since the names in a file without a header are cell values."""
    identity = sha256(json.dumps([sorted(map(fold, keys)), time_column and fold(time_column)]).encode()).hexdigest()
    if saved not in (None, identity[:16]):
        first = "flush its sessions with the old ones, then " if setting == "by" else ""
        raise StepError(
            f"It remembers earlier files by other columns than `{setting}` and `time` now stand for. Put those back;"
            f" or {first}give the step a new `id`, with which it starts afresh."
        )
    return identity[:16]
