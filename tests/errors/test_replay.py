"""Searching, correcting, replaying and discarding, on a node without a server."""

import io
import json
import os
import sqlite3
from contextlib import closing
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import own, step_of

from towpath import bitsets
from towpath.errors import Conflict, Invalid, Locked, NotFound, TowpathError

WRITE = {"uses": "write", "with": {"path": "out/${batch.sequence}_${batch.stem}.csv"}}
FORMAT = {
    "layout": "fixed",
    "header": {"fields": [{"value": "H", "width": 1}, {"name": "switch", "width": 2, "public": True}]},
    "records": {
        "call": {"fields": [{"value": "C", "width": 1}, {"name": "n", "width": 3, "type": "integer"}]},
        "sms": {"fields": [{"value": "S", "width": 1}, {"name": "to", "width": 3}]},
    },
    "trailer": {"fields": [{"value": "T", "width": 1}, {"holds": "count", "width": 2}]},
}
_names = (f"mended{n}" for n in count())


def check(rule="n > 0", **keys):
    return {"uses": "validate", "with": {"rules": {"rule": rule}}, "on_error": "reject"} | keys


def derive(id="derive", **columns):
    return {"uses": "derive", "id": id, "with": {"columns": columns}}


class Flow:
    def __init__(self, project):
        self.project, self.client, self.name = project, project.client, next(_names)

    def apply(self, *steps):
        self.client.apply(self.project.define({"name": self.name, "steps": list(steps)}))

    def collecting(self, *steps, on_error="fail", **settings):
        settings = {"path": "inbox/*", "archive": "done", "settle": "1ms"} | settings
        self.apply({"uses": "collect", "with": settings, "on_error": on_error}, *steps)

    def run(self, **files):
        for name, content in files.items():
            self.project.write(f"inbox/{name.replace('_', '.')}", content)
        run = self.client.run(self.name, wait=True)
        assert run.status == "completed", run.error
        return run

    def find(self, **search):
        return self.client.search_errors(workflow=self.name, values=True, **search).rejects

    def replay(self, status="completed", **which):
        runs = self.client.replay_errors(workflow=self.name, wait=True, **which)
        assert {run.status for run in runs} == {status}, [run.error for run in runs]
        return runs

    def outputs(self):
        return [self.project.read(f"out/{name}") for name in sorted(os.listdir(self.project.folder / "out"))]


@pytest.fixture
def flow(project):
    return Flow(project)


@given(st.sets(st.integers(0, 299)))
def test_a_bit_set_survives_packing(chosen):
    assert list(bitsets.indexes(bitsets.unpack(bitsets.pack(bitsets.of(chosen, 300))))) == sorted(chosen)


def test_a_fixed_rule_lets_only_the_rejects_through_and_only_once(flow):
    before = [{"uses": "write", "id": "raw", "with": {"path": "raw/${batch.sequence}.csv"}}, derive(n="n * 2")]
    flow.collecting(*before, check("n > 4"), WRITE, types={"day": "date"})
    run = flow.run(a_csv="n,day\n1,2027-01-01\n3,2027-01-02\n2,2027-01-03\n0,\n", b_csv="n,day\n9,\n")
    assert [(r.source, r.position, r.row["n"]) for r in flow.find(run=run.id)] == [
        ("a.csv", 2, "2"),
        ("a.csv", 4, "4"),
        ("a.csv", 5, "0"),
    ]
    assert [(e.step, e.count) for e in flow.client.errors() if e.workflow == flow.name] == [("validate", 3)]
    flow.collecting(*before, check("n > 0"), derive("later", day="day + interval 1 day"), WRITE, types={"day": "date"})
    first = flow.find()[0]
    (replay,) = flow.replay()
    assert flow.outputs()[2:] == ["n,day\n2,2027-01-02\n4,2027-01-04\n"]
    assert "3_a-replay" in replay.published[0]
    assert (step_of(replay, "raw").status, len(os.listdir(flow.project.folder / "raw"))) == ("skipped", 2)
    assert [(r.source, r.position, r.row["n"]) for r in flow.find()] == [("a.csv", 5, "0")]
    (done,) = flow.find(ids=[first.id], state="all")
    assert (done.state, [(each.action, each.run) for each in done.history]) == ("replayed", [("replay", replay.id)])
    with pytest.raises(Conflict, match="only once"):
        flow.replay(ids=[first.id])
    with pytest.raises(Conflict, match="was a replay"):
        flow.client.retry(replay.id)

    with pytest.raises(TowpathError, match="'day' reaches the step as date"):
        flow.client.correct_errors({"day": "soon"}, workflow=flow.name)
    with pytest.raises(TowpathError, match="no column 'm'"):
        flow.client.correct_errors({"m": "1"}, workflow=flow.name)
    assert flow.client.correct_errors({"N": "7", "day": "2027-03-31"}, workflow=flow.name) == 1
    assert [(r.row, r.original["n"]) for r in flow.find(text="03-31")] == [({"n": "7", "day": "2027-03-31"}, "0")]
    flow.replay()
    assert (flow.outputs()[3:], flow.find()) == (["n,day\n7,2027-04-01\n"], [])


def test_search_pages_counts_reasons_and_discards(flow):
    flow.collecting(check(), WRITE)
    flow.run(a_csv="n,who\n" + "".join(f"{-n},Émile {n}\n" for n in range(60)) + "x,Ann\n")
    flow.run(b_csv="n,who\n-1,Bo\n")
    assert [r.row["n"] for r in flow.find(offset=0, limit=3)] == ["-1", "0", "-1"]
    assert [r.row["n"] for r in flow.find(offset=60)] == ["-59", "x"]
    assert [r.position for r in flow.find(text="éMILE 4", source="A.", offset=9)] == [50, 51]
    page = flow.client.search_errors(workflow=flow.name, reasons=True, limit=1)
    assert (page.total, [each.count for each in page.reasons], page.rejects[0].row) == (62, [61, 1], None)
    with pytest.raises(Conflict, match="61 open rejects match now, not 60"):
        flow.client.discard_errors(workflow=flow.name, reason="BREAKS", expect=60)
    assert flow.client.discard_errors("Test calls", workflow=flow.name, reason="BREAKS") == 61
    assert ([r.row["who"] for r in flow.find()], len(flow.find(state="discarded", limit=100))) == (["Ann"], 61)
    assert "Test calls" in flow.client.audit(action="discard")[0].detail
    with pytest.raises(Invalid, match="Say which"):
        flow.client.discard_errors()
    with pytest.raises(NotFound, match="no reject"):
        flow.find(ids=[flow.find()[0].id + "0"])


def test_what_a_reader_rejected_is_read_again(flow):
    flow.collecting(derive(n="n + 1"), WRITE, on_error="reject", types={"n": "integer"})
    flow.run(a_csv='n;who\n1;A\n2;"B\nb";extra\nthree;C\n4\n5;E\n', b_jsonl='{"n":1}\n{"n":2,}\n')
    by_place = {(r.source, r.position): r.id for r in flow.find()}
    flow.client.correct_errors({"text": '2;"B\nb"'}, ids=[by_place["a.csv", 3]])
    flow.client.correct_errors({"n": "3"}, ids=[by_place["a.csv", 4]])
    flow.client.correct_errors({"text": '{"n":2}'}, ids=[by_place["b.jsonl", 2]])
    flow.replay()
    assert sorted(flow.outputs()[2].split("\n")) == sorted(["n,who", '3,"B', 'b"', "4,C", ""])
    assert flow.outputs()[3] == "n\n3\n"
    assert [(r.source, r.position, r.row) for r in flow.find()] == [("a.csv", 5, {"text": "4"})]
    flow.replay()
    flow.client.correct_errors({"text": "4;D"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs()[-1] == "n,who\n5,D\n"


def test_records_are_decoded_and_encoded_again_with_their_own_trailer(flow):
    def apply(encoding="utf-8", factor=10):
        decode = {"uses": "decode", "with": {"format": FORMAT | {"encoding": encoding}}, "on_error": "reject"}
        settings = {"format": FORMAT, "header": {"switch": "${steps.decode.header_switch}"}, "records": ["call", "sms"]}
        encode = {"uses": "encode", "from": ["derive", "decode.sms"], "with": settings, "on_error": "reject"}
        write = {"uses": "write", "with": {"path": "out/${batch.sequence}.dat"}}
        flow.collecting(decode, derive(n=f"n * {factor}") | {"from": "decode.call"}, encode, write)

    apply()
    flow.run(a_dat=b"HX1\nC001\nC0x2\nSab\xe9\nSabc\nC500\nT05\n")
    assert flow.outputs() == ["HX1\nC010\nSabc\nT02\n"]
    found = {r.position: r for r in flow.find()}
    assert {position: r.step for position, r in found.items()} == {3: "decode", 4: "decode", 6: "encode"}
    flow.client.correct_errors({"text": "C002"}, ids=[found[3].id])
    flow.client.correct_errors({"n": "999"}, ids=[found[6].id])
    flow.replay()
    assert sorted(flow.outputs()[1:]) == ["HX1\nC020\nT01\n", "HX1\nC999\nT01\n"]
    apply("latin-1")  # The record's bytes count, not the text that stands for them.
    flow.replay()
    assert [(r.step, r.position, r.row) for r in flow.find()] == [("encode", 4, {"to": "abé"})]
    flow.client.correct_errors({"to": "abe"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs()[-1] == "HX1\nSabe\nT01\n"


def test_ber_records_are_replayed_from_their_bytes_or_a_correction(flow):
    def apply(kind):
        asn1 = "M DEFINITIONS IMPLICIT TAGS ::= BEGIN Call ::= SEQUENCE { n [0] IA5String } END"
        fields = [{"name": "n", "type": kind}]
        format = {"layout": "ber", "root": "Call", "asn1": asn1, "records": {"call": {"fields": fields}}}
        flow.collecting({"uses": "decode", "with": {"format": format}, "on_error": "reject"}, WRITE)

    apply("integer")
    flow.run(a_dat=bytes.fromhex("3003800131 3003800178 3003810132"))
    found = flow.find()
    assert [each.row for each in found] == [{"text": "3003800178"}, {"text": "3003810132"}]
    flow.client.correct_errors({"text": "no hex"}, ids=[found[1].id])
    apply("text")
    flow.replay()
    flow.client.correct_errors({"text": "30 03 80 01 33"}, workflow=flow.name)
    flow.replay()
    assert (flow.outputs(), flow.find()) == (["n\n1\n", "n\nx\n", "n\n3\n"], [])


def test_a_file_that_has_grown_is_not_replayed_whole_unasked(flow):
    flow.collecting(WRITE, archive=None, on_bad_file="set_aside")
    flow.run(a_csv="n\n1\n")
    flow.run(a_csv="n\n1\n2\n")
    with pytest.raises(Conflict, match="count twice"):
        flow.replay()


def test_an_earlier_duplicate_check_does_not_swallow_them_and_look_ups_are_read(flow):
    flow.project.write("rates.csv", "k,rate\na,1\nb,2\n")
    unique = {"uses": "deduplicate", "id": "once", "with": {"keys": ["k"], "within": "1d"}}
    rates = {"uses": "read", "id": "rates", "with": {"path": "rates.csv"}, "after": []}
    join = {"uses": "join", "from": ["validate", "rates"], "with": {"keys": ["k"], "how": "left"}}
    flow.collecting(unique, check(), rates, join, WRITE)
    flow.run(a_csv="k,n\na,1\nb,0\n")
    flow.collecting(unique, check("n >= 0"), rates, join, WRITE)
    flow.replay()
    flow.run(b_csv="k,n\nb,5\nc,6\n")
    assert flow.outputs()[1:] == ["k,n,rate\nb,0,2\n", "k,n,rate\nc,6,\n"]


def test_records_pass_a_new_step_before_theirs_and_bypass_no_other_unasked(flow):
    flow.collecting(derive(m="n"), check(), WRITE)
    flow.run(a_csv="n,name\n-1,Ann\n-2,Bo\n")
    first, second = flow.find()
    flow.collecting(derive(m="n"), derive("sign", n="-n"), check(), WRITE)
    flow.replay(ids=[first.id])
    assert flow.outputs()[1] == "n,name,m\n1,Ann,-1\n"
    flow.collecting({"uses": "drop", "with": {"columns": ["name"]}}, derive(m="n"), check("true"), WRITE)
    with pytest.raises(Conflict, match="'drop' is new or has changed"):
        flow.replay()
    flow.collecting(WRITE)
    with pytest.raises(Conflict, match="no longer has"):
        flow.replay()
    flow.collecting(derive(m="0"), check(on_error="fail"), WRITE)
    flow.replay("failed", anyway=True)
    assert ([r.id for r in flow.find()], len(flow.outputs())) == ([second.id], 2)
    flow.collecting(derive(m="n"), check("true", when="false"), WRITE)
    flow.replay()
    assert [r.id for r in flow.find()] == [second.id]


def test_a_function_gets_its_rows_again_as_they_first_came(flow):
    flow.project.code("""
        def doubled(rows: pl.DataFrame, *, most: int, step: Step) -> pl.DataFrame:
            rows = rows.with_columns(pl.col("n").cast(int) * 2)
            return step.reject(rows, rows["n"] > most, column="n", reason="it is too large")
    """)
    flow.collecting(own("doubled", settings={"most": 4}, on_error="reject"), WRITE)
    flow.run(a_csv="n\n1\n5\n")
    flow.collecting(own("doubled", settings={"most": 99}, on_error="reject"), WRITE)
    flow.replay()
    assert flow.outputs() == ["n\n2\n", "n\n10\n"]


def test_a_file_that_was_set_aside_is_fetched_replaced_and_taken_once(flow):
    flow.collecting(derive(n="n + 1"), WRITE, on_bad_file="set_aside")
    flow.run(a_csv="n\nx\n")
    flow.run(b_csv="n\nx\n")
    copy, bad = flow.find()
    assert (bad.kind, bad.source, bad.step) == ("file", "a.csv", "derive")
    flow.client.rejected_file(bad.id, content := io.BytesIO())
    assert content.getvalue() == b"n\nx\n"
    flow.replay("failed", ids=[bad.id])
    for each in (bad, copy):
        flow.client.correct_errors(file=flow.client.upload("mended.csv", io.BytesIO(b"n\n1\n")), ids=[each.id])
    flow.replay()
    assert (os.listdir(flow.project.folder / "out"), flow.outputs()) == (["1_a.csv"], ["n\n2\n"])
    assert [r.id for r in flow.find()] == [copy.id]


def test_without_collect_a_replay_only_adds(flow):
    project, read = flow.project, {"uses": "read", "with": {"path": "in.csv"}}
    project.write("in.csv", "n\n1\n0\n")
    table = {"kind": "resource", "name": flow.name, "interface": "duckdb", "path": "db.duckdb", "table": "t"}
    flow.client.apply(project.define(json.dumps(table), "table.yaml"))
    append, output = {"uses": "write", "with": {"resource": flow.name}}, {"uses": "output", "with": {"path": "all.csv"}}
    flow.apply(read, check(), append, output)
    flow.run()
    total = {"uses": "aggregate", "with": {"columns": {"n": "sum(n)"}}}
    for steps, refusal in (
        ([{"uses": "write", "with": {"path": "all.csv"}}], "would replace a full result"),
        ([{"uses": "write", "with": {"resource": flow.name, "mode": "replace"}}], "would replace a full result"),
        ([total, append], "works on the whole table"),
    ):
        flow.apply(read, check("true"), *steps)
        with pytest.raises(Conflict, match=refusal):
            flow.replay()
    flow.apply(read, check("true"), append, output)
    (run,) = flow.replay()
    flow.client.download(run.id, "output", kept := io.BytesIO())
    assert (project.read("all.csv"), kept.getvalue()) == ("n\n1\n", b"n\n0\n")
    rows = project.run([{"uses": "read", "with": {"resource": flow.name}}, {"uses": "output"}], output="table.csv")
    assert (rows.status, project.read("table.csv"), flow.find()) == ("completed", "n\n1\n0\n", [])


def test_only_runs_whose_rows_count_fill_the_store(flow):
    flow.project.write("in.csv", "n\n1\n0\n")
    read = {"uses": "read", "with": {"path": "in.csv"}}
    flow.apply(read, check(), derive(m="missing") | {"timeout": "1m"}, {"uses": "output"})
    assert flow.client.run(flow.name, wait=True).status == "failed"
    flow.apply(read, check(), {"uses": "output"})
    flow.client.run(flow.name, wait=True, dry_run=True)
    assert flow.find() == []


def test_records_enter_inside_a_sub_workflow(flow):
    called = Flow(flow.project)
    called.apply({"uses": "input"}, derive(n="n * 2"), check(), {"uses": "output"})
    flow.collecting({"uses": "workflow", "with": {"name": called.name}}, derive(n="n + 1"), WRITE)
    flow.run(a_csv="n\n1\n-2\n-9\n")
    called.apply({"uses": "input"}, derive(n="n * 2"), check("n > -5"), {"uses": "output"})
    flow.replay()
    assert (flow.outputs(), called.find()) == (["n\n3\n", "n\n-3\n"], [])
    assert [(r.step, r.position, r.row) for r in flow.find()] == [("workflow/validate", 4, {"n": "-18"})]
    flow.client.correct_errors({"n": "6"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs()[2] == "n\n7\n"


def test_the_commands_on_a_workflow_that_is_not_installed(project):
    collect = {"uses": "collect", "with": {"path": "inbox/*.csv", "archive": "done", "settle": "1ms"}}
    project.write("inbox/a.csv", "n,who\n1,Ann\n0,planted-old\n-1,Cy\n")
    project.define([collect, check(), WRITE])
    project.cli("run", "workflow.yaml")
    project.cli("errors", "correct", "1-1", "--set", "who=planted-new")
    project.cli("errors", "discard", "test", "--search", "cy")
    assert "corrected" in project.cli("errors", "list").stdout
    project.define([collect, check("n >= 0"), WRITE])
    project.cli("errors", "replay", "test")
    assert project.read("out/2_a-replay3.csv") == "n,who\n0,planted-new\n"
    shown = project.cli("errors", "show", "1-1").stdout
    assert all(part in shown for part in ("is replayed", "a.csv, position 3", "planted-new  planted-old"))
    with closing(sqlite3.connect(project.folder / ".towpath" / "store.db")) as store:
        assert "planted" not in "".join(store.iterdump())


def test_json_keeps_its_kinds_through_a_correction_and_one_branch_of_a_union_is_enough(flow):
    route = {"uses": "route", "with": {"routes": {"big": "n > 9"}}}
    union = {"uses": "union", "from": ["route.big", "validate"]}
    write = {"uses": "write", "with": {"path": "out/${batch.sequence}.jsonl"}}
    flow.collecting(route, check(**{"from": "route.other"}), union, write)
    flow.run(a_jsonl='{"n":10,"v":"x","id":1}\n{"n":0,"v":{"a":1},"id":2}\n{"n":0,"v":"7","id":3}\n')
    flow.client.correct_errors({"n": "1", "v": "[1.10]"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs()[1] == '{"n":1,"v":[1.10],"id":2}\n{"n":1,"v":"[1.10]","id":3}\n'


def test_what_a_writer_rejected_is_not_handed_on_twice(flow):
    typed = {"uses": "write", "id": "typed", "with": {"path": "out/${batch.sequence}.csv", "types": {"n": "integer"}}}
    flow.collecting(typed | {"on_error": "reject"}, {"uses": "write", "with": {"path": "all/${batch.sequence}.csv"}})
    flow.run(a_csv="n\n1\nx\n")
    flow.client.correct_errors({"n": "2"}, workflow=flow.name)
    flow.replay()
    assert (flow.outputs(), os.listdir(flow.project.folder / "all")) == (["n\n1\n", "n\n2\n"], ["1.csv"])


def test_an_instance_of_an_encrypted_workflow_has_its_own_behind_the_password(flow, project):
    flow.collecting(check(), WRITE)
    template, table = flow.name, {"kind": "instances", "name": "mended_switches", "rows": [{"name": "north"}]}
    flow.client.apply(project.define(table | {"workflow": template}))
    flow.client.encrypt("workflow", template, password := "correct horse battery")
    flow.name = "mended_switches-north"
    flow.run(a_csv="n\n1\n-2\n")
    flow.client.lock()
    assert flow.name not in {each.workflow for each in flow.client.errors()}
    with pytest.raises(Locked):
        flow.replay()
    flow.client.unlock("workflow", template, password)
    flow.client.correct_errors({"n": "2"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs() == ["n\n1\n", "n\n2\n"]


def test_a_member_of_a_group_has_its_own(flow):
    flow.project.write("in.csv", "n\n1\n0\n")
    write = {"uses": "write", "with": {"path": "out/${run.id}.csv"}}
    flow.apply({"uses": "read", "with": {"path": "in.csv"}}, check(), write)
    group = {"kind": "group", "name": flow.name + "s", "members": [flow.name]}
    flow.client.apply(flow.project.define(json.dumps(group), "group.yaml"))
    assert flow.client.run(group["name"], wait=True).status == "completed"
    assert flow.client.search_errors(workflow=group["name"]).total == 0
    flow.client.correct_errors({"n": "2"}, workflow=flow.name)
    flow.replay()
    assert flow.outputs() == ["n\n1\n", "n\n2\n"]
