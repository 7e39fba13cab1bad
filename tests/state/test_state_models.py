"""The state of `deduplicate` and `sessions` against plain models, however the records are split into files."""

import json
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count, pairwise
from types import SimpleNamespace

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.data.state import seen
from towpath.data.state.records import key_texts
from towpath.data.state.segments import Digests, Segment
from towpath.errors import StepError
from towpath.expressions import sql
from towpath.sdk import ORIGIN, Aggregation, Condition
from towpath.services.sessions import SessionSettings, sessions


class Memory:
    def __init__(self, folder):
        self.folder, self.value, self._names = folder, None, map(str, count())

    def path(self, name):
        return self.folder / name

    @contextmanager
    def create(self):
        with self.path(name := next(self._names)).open("wb") as file:
            yield name, file

    def save(self, value, files=()):
        self.value = json.loads(msgspec.json.encode(value))
        for path in self.folder.glob("[0-9]*"):
            if path.name.isdecimal() and path.name not in files:
                path.unlink()


def test_a_key_has_the_digest_that_stored_states_rely_on():
    moment = datetime(2024, 5, 1, 12, tzinfo=UTC)
    rows = pl.DataFrame({"f": [moment], "a": "é:", "B": 7, "c": Decimal("1.10"), "d": 2.5, "e": date(2024, 5, 1)})
    texts = key_texts(rows, rows.columns).values
    assert texts.item() == "3:é::1:7:3:1.1:3:2.5:10:2024-05-01:2024-05-01 12:00:00.000000000"
    digests = seen.digests_of(pl.Series([""]), pl.Series([0]), 0)
    assert f"{digests.high[0]:x}{digests.low[0]:x}" == "99aa06d3014798d86001c324468d497f"  # XXH3's, of nothing.


def test_digests_that_share_a_half_are_told_apart():
    def digests(*pairs):
        return Digests(*np.array(pairs, np.uint64).T, np.zeros(len(pairs), np.int64))

    segment = Segment.of(digests((5, 2**40), (5, 2**41), (5, 2**42)))
    assert sorted(segment.find(digests((5, 2**42), (5, 2**43), (5, 2**40), (6, 2**40)), 0)) == [0, 2]


def test_seen_keys_match_a_dict_through_merges_and_expiry(tmp_path, monkeypatch):
    monkeypatch.setattr(seen, "FULL", 300)
    random, memory, model, window = np.random.default_rng(1), Memory(tmp_path), {}, 60
    for now in range(200):
        keys = seen.SeenKeys(memory)
        keys.forget_before(now - window)
        for size in random.choice([0, 1, 5, 40, 400], random.integers(1, 4), p=[0.1, 0.3, 0.35, 0.23, 0.02]):
            texts, expected = list(map(str, random.integers(0, 5000, size))), []
            for text in texts:
                expected.append(model.get(text, -999) >= now - window)
                model[text] = model[text] if expected[-1] else now
            found = keys.check_and_add(pl.Series(texts, dtype=pl.String), pl.Series([now] * size, dtype=pl.Int64))
            assert found.to_list() == expected
        keys.save()
    assert len(keys) < 2 * sum(time >= now - window for time in model.values())
    assert len(list(tmp_path.iterdir())) < 30
    next(tmp_path.iterdir()).write_bytes(b"")
    with pytest.raises(StepError, match="cut short"):
        seen.SeenKeys(memory)


TIMEOUT = 5
COLUMNS = {"sum": "sum(n)", "records": "count(*)", "first": "first(n)"}
SETTINGS = SessionSettings(
    by=["id"],
    columns={name: Aggregation(text, sql.parse(text, "sql-aggregation").tree) for name, text in COLUMNS.items()},
    close_when=Condition("stop", sql.parse("stop", "sql-condition").tree),
    time="at",
    timeout=f"{TIMEOUT}s",
)


def one_by_one(records):
    clock, newest, ended, pending, done = -99, {}, {}, {}, []
    for key, time, stop, n in records:
        clock = max(clock, time)
        for quiet in [each for each in pending if clock - newest[each] > TIMEOUT]:
            done.append((quiet, pending.pop(quiet), "timeout"))
        if time < max(clock - TIMEOUT, ended.get(key, -99)):
            done.append((key, [(time, n)], "late"))
            continue
        newest[key] = max(time, newest.get(key, time))
        pending.setdefault(key, []).append((time, n))
        if stop:
            ended[key] = time
            done.append((key, pending.pop(key), "condition"))
    done += [(key, parts, "flush") for key, parts in pending.items()]
    return Counter(
        (key, sum(Decimal(n) for _, n in parts), len(parts), min(parts, key=lambda part: part[0])[1], why)
        for key, parts, why in done
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(-7, 4), st.integers(0, 3)), min_size=8, max_size=30),
    st.lists(st.integers(0, 30), max_size=4),
)
def test_sessions_match_the_model_wherever_files_end(tmp_path_factory, drawn, cuts):
    records = [(key, index + jitter, not stop, f"0.{index}1") for index, (key, jitter, stop) in enumerate(drawn)]
    rows = pl.DataFrame(records, schema=["id", "at", "stop", "n"], orient="row").with_row_index(ORIGIN)
    rows = rows.with_columns(at=pl.from_epoch(pl.col("at") + 10**9).dt.to_string("%FT%T"))
    folder = tmp_path_factory.mktemp("sessions")
    step = SimpleNamespace(state=Memory(folder), scratch=folder, origin=lambda *_: 0, report=lambda **_: None)
    files = [rows[start:end] for start, end in pairwise([0, *sorted(cuts), 30])]
    results = [sessions(file, settings=SETTINGS, step=step) for file in (rows.select(ORIGIN).clear(), *files)]
    flush = SETTINGS.model_copy(update={"flush": True, "batch_kind": "flush"})
    step.state.value["heard_at"] = 2**52  # No time passes before the flush.
    results.append(sessions(rows.select(ORIGIN).clear(), settings=flush, step=step))
    assert Counter(row for result in results for row in result.rows()) == one_by_one(records)
