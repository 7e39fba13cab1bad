import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pytest
from site_under_test import READ, completed, failure

from towpath.data.casting import text_of
from towpath.data.values import JSON

INTERFACES = ["duckdb"]
ONE = pl.DataFrame({"id": ["a"]})


def test_a_new_table_keeps_types_exactly(site):
    rows = pl.DataFrame(
        {
            "amount": pl.Series([Decimal("12345678901234567890.10"), None], dtype=pl.Decimal(30, 2)),
            "at": [datetime(2027, 3, 28, 1, 30, 0, 123456, UTC), None],
            "day": [date(2027, 1, 31), None],
            "bytes": [b"\0\xff", b""],
            "nested": [[{"a": 1}], None],
            "odd": [float("nan"), 5e-324],
        }
    )
    completed(site.write(rows))
    back = site.result(site.read())
    assert back.schema == rows.schema
    assert back.equals(rows)


def test_a_query_reaches_nothing_else_and_quotes_no_value(site):
    site.put(ONE)
    (other := site.project.folder / "other.csv").write_text("a\nplanted\n")
    site.settings |= {"table": None, "query": "SELECT INTERVAL 1 DAY AS i, sum(1) AS n, '[1.10]'::JSON AS j"}
    completed(site.run([READ, {"uses": "write", "with": {"path": "out.jsonl"}}]))
    assert (site.project.folder / "out.jsonl").read_text() == '{"i":"1 day","n":1,"j":[1.10]}\n'
    for query, message in {
        f"FROM read_csv('{other}')": "only the tables of this file",
        "SELECT 1; SELECT 2": "one SELECT",
        "SELECT 'infinity'::DATE AS d": "Row 1 of the query, column 'd'",
        "SELECT if(range < 900000, '1', 'planted')::INT FROM range(1000000)": "fails on one",
    }.items():
        site.settings["query"] = query
        assert message in failure(run := site.read())
        assert "planted" not in run.error + site.project.log(run)


def test_readers_and_writers_wait_their_turn(site, server):
    site.put(ONE)
    server.write("one.csv", "id\nb\n")
    add = [{"uses": "read", "with": {"path": "one.csv"}}, {"uses": "write", "with": {"resource": "turns"}}]
    copy = [{"uses": "read", "with": {"resource": "turns"}}, {"uses": "write", "with": {"resource": "copy"}}]
    # No patience at all, so that only taking turns can make it work.
    site.settings["timeout"] = "1ms"
    resources = site.resource("turns"), site.resource("copy") | {"table": "copy", "mode": "replace"}
    server.apply(*resources, {"name": "add", "steps": add}, {"name": "copy", "steps": copy})
    with ThreadPoolExecutor(6) as threads:
        runs = list(threads.map(lambda name: server.client.run(name, wait=True), ["add", "copy"] * 3))
    assert [run.error for run in runs] == [None] * 6
    assert site.get().height == 4


def test_one_stage_reads_a_file_twice(site):
    site.put(ONE)
    sources = [READ | {"id": name, "after": []} for name in "ab"]
    run = site.run([*sources, {"uses": "union", "from": ["a", "b"]}, {"uses": "write", "with": READ["with"]}])
    completed(run)
    assert site.get().height == 3


def test_another_program_is_waited_for_until_the_timeout(site):
    site.put(ONE)
    with duckdb.connect(site.settings["path"]) as other:
        site.settings["timeout"] = "100ms"
        assert "Another program" in failure(site.read())
        site.settings["timeout"] = "1m"
        threading.Timer(0.5, other.close).start()
        completed(site.write(ONE))


def test_a_resource_may_name_the_file_alone(site):
    site.put(ONE)
    site.settings["table"] = None
    assert site.reach().ping().endswith(": 1.")
    assert "give the resource a `table`" in failure(site.read())


def test_a_preview_frees_the_file(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} AS SELECT range::TEXT AS id FROM range(900000)")
    assert len(site.project.client.preview(site.apply(), rows=3).rows) == 3
    site.settings["timeout"] = "1ms"
    completed(site.write(ONE))


def test_the_items_of_a_list_are_not_rounded(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (a int[], b decimal(3, 1)[][], c int[])")
    good = {"a": [1.0, None], "b": [[0.5], []], "c": "[1, null, 2 ]"}
    changes = [{}, {"a": [], "b": None, "c": "[]"}, {"a": [2.0, 1.5]}, {"b": [[0.5], [0.25]]}, {"c": "[1.5]"}]
    source, write = site.writing(pl.DataFrame([good | each for each in changes]))
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 3
    assert site.remote.sql(site.place, f"SELECT a, c FROM {site.place}") == [([1, None], [1, None, 2]), ([], [])]


def test_a_huge_integer_is_not_rounded(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (n HUGEINT)")
    completed(site.write(pl.DataFrame({"n": [str(2**100)]})))
    assert "0 decimals" in failure(site.write(pl.DataFrame({"n": ["1.10"]})))


@pytest.mark.parametrize("as_text", [False, True])
def test_the_members_of_a_struct_or_map_are_neither_rounded_nor_dropped(site, as_text):
    columns = 's struct(n int, "b, c" float[]), l struct(n int)[], m map(text, int)'
    site.remote.sql(site.place, f"CREATE TABLE {site.place} ({columns})")
    good = {"s": {"n": 1.0, "b, c": [0.1]}, "l": [{"n": 2.0}, None], "m": '{"k": 3}'}
    changes = [{}, {"s": {"n": 1.5, "b, c": None}}, {"s": {"n": None, "b, c": [16777217.0]}}, {"l": [{"n": 2.5}]}]
    rows = pl.DataFrame([good | each for each in [*changes, {"m": '{"k": 3.5}'}]])
    if as_text:
        rows = rows.with_columns(text_of(rows[name]).alias(name) for name in "sl")
    source, write = site.writing(rows.with_columns(m=pl.col("m").ext.to(JSON)))
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 4
    assert site.remote.sql(site.place, f"SELECT s.n, l, m FROM {site.place}") == [(1, [{"n": 2}, None], {"k": 3})]
    assert "lacks one of" in failure(site.write(pl.DataFrame({"s": [{"n": 1, "other": 2}]})))


def test_nested_doubles_keep_their_integers_and_nested_times_their_nanoseconds(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (l double[], s struct(n double, t timestamp_ns))")
    good = {"l": [2**53], "s": {"n": 1, "t": "2020-01-01 10:00:00.123456789"}}
    changes = [{}, {"l": [2**53 + 1]}, {"s": good["s"] | {"n": 2**53 + 1}}]
    source, write = site.writing(pl.DataFrame([good | each for each in changes]))
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 2
    assert site.remote.sql(site.place, f"SELECT l, s.t::text FROM {site.place}") == [([2**53], good["s"]["t"])]


def test_a_nested_time_does_not_lose_its_offset(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (l timestamp[], s struct(t timestamp), z timestamptz[])")
    shifted = "2020-01-01T10:00:00+02:00"
    good = {"l": ["2020-01-01T10:00:00+00:00", "2020-01-01"], "s": {"t": "2020-01-01T10:00:00Z"}, "z": [shifted]}
    source, write = site.writing(pl.DataFrame([good, good | {"l": [shifted]}, good | {"s": {"t": shifted}}]))
    assert "would drop this time's offset" in failure(site.run([source, write]))
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 2
    assert site.remote.sql(site.place, f"SELECT hour(l[1]), hour(timezone('UTC', z[1])) FROM {site.place}") == [(10, 8)]
