"""`towpath test`."""

import json

import pytest

from towpath.client import read_sources
from towpath.errors import Forbidden, Invalid

DEFINITIONS = """
kind: service
name: remote_score
http: {url: "https://127.0.0.1:1/", token: "${secrets.never_set}"}
---
kind: workflow
name: paid
params: {minimum: {type: number, default: 0}}
steps:
  - {uses: read, with: {path: absent.csv, delimiter: ";"}}
  - {uses: filter, with: {where: "amount > :minimum"}, on_error: reject}
  - {uses: write, with: {path: out.csv}}
---
kind: workflow
name: scored
steps: [{uses: input}, {id: score, uses: remote_score}, {uses: drop, with: {columns: [raw]}}, {uses: output}]
"""
ROWS = [{"id": "007", "amount": 5}, {"id": "2", "amount": 0}, {"id": "3", "amount": "1.10"}]
PAID = [ROWS[0], ROWS[2]]
BAD = [{"id": 1, "amount": "x"}]


def write_test(project, **keys):
    project.write("definitions.yaml", DEFINITIONS)
    subject = {} if "service" in keys else {"workflow": "paid"}
    return project.write("paid.test.yaml", json.dumps({"kind": "test", "name": "t"} | subject | keys))


def result_of(project, **keys):
    write_test(project, **keys)
    [result] = project.client.run_tests([project.folder])
    return result


@pytest.mark.parametrize(
    "keys",
    [
        {"input": ROWS, "expect": {"rows": PAID, "steps": {"read": ROWS}}},
        {"input": "in.csv", "params": {"minimum": 2}, "expect": {"rows": "expected.jsonl"}},
        {"input": ROWS, "expect": {"rows": PAID[::-1], "ordered": False}},
        {"input": ROWS, "params": {"minimum": 9}, "expect": {"rows": []}},
        {"input": BAD, "expect": {"rejects": [{"column": "amount", "reason": "not a number", "row": {"id": 1}}]}},
        {"input": [{"id": 1}], "expect": {"error": "no column 'amount'"}},
        {"workflow": "scored", "input": ROWS, "given": {"score": [{"raw": 1, "s": 2}]}, "expect": {"rows": [{"s": 2}]}},
        {"service": "count", "input": "nested.jsonl", "expect": {"rows": [{"a": {"b": [1, "c d"]}, "e": None}]}},
        {"service": "steps.py:key", "with": {"key": "${secrets.k}"}, "secrets": {"k": "made up"}, "input": [{"a": 1}]}
        | {"expect": {"rows": [{"a": 1, "n": 7}]}},
        {"service": "route", "with": {"routes": {"big": "amount > 2"}}, "input": ROWS}
        | {"expect": {"steps": {"route.big": ROWS[:1]}}},
        {"service": "union", "given": {"a": ROWS[:1], "b": ROWS[:1]}, "expect": {"rows": ROWS[:1] * 2}},
        {"service": "cast", "with": {"columns": {"amount": "number"}}, "input": BAD, "expect": {"rejects": 1}},
    ],
)
def test_it_passes_and_leaves_nothing(project, keys):
    project.write("in.csv", "id;amount\n007;5\n3;1\n")
    project.write("expected.jsonl", '{"amount": 5, "id": "007"}\n')
    project.write("nested.jsonl", '{"a": {"b": [1, "c d"]}, "e": ""}\n')
    project.code("def key(rows, *, key: Secret): return rows.with_columns(n=len(key))")
    before = project.client.runs(limit=1)
    result = result_of(project, **keys)
    assert result.passed, result
    assert not (project.folder / "out.csv").exists()
    assert project.client.runs(limit=1) == before


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([ROWS[0], {"id": "3", "amount": 1.1}], {"missing_count": 1, "unexpected_count": 1}),
        ([*PAID, ROWS[0]], {"missing": [{"position": 3, "cells": ["007", "5"]}], "unexpected": []}),
        ([], {"unexpected_count": 2}),
        (PAID[::-1], {"out_of_order_at": 1}),
        ([{"id": "007", "x": 1}, {"id": "3"}], {"missing_columns": ["x"], "unexpected_columns": ["amount"]}),
    ],
)
def test_a_difference_is_found(project, rows, expected):
    result = result_of(project, input=ROWS, expect={"rows": rows})
    assert not result.passed
    assert result.differences[0].model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input": BAD, "expect": {"rows": []}}, "Rejected rows: 1, and not 0"),
        ({"input": BAD, "expect": {"rejects": [{"column": "id"}]}}, "does not fit"),
        ({"input": ROWS, "expect": {"error": "x"}}, "was expected to fail"),
        ({"input": [{"id": 1}], "expect": {"error": "other"}}, "but not with 'other'"),
        ({"service": "steps.py:boom", "input": ROWS, "expect": {}}, "return 1 / 0"),
    ],
)
def test_another_outcome_fails(project, keys, message):
    project.code("def boom(rows):\n    return 1 / 0")
    result = result_of(project, **keys)
    assert not result.passed
    assert message in "".join(result.failures + result.log)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"expects": {}}, r"paid.test.yaml:1: expects: .*Did you mean 'expect'"),
        ({"workflow": "payd", "expect": {}}, "Did you mean 'paid'"),
        ({"input": "gone.csv", "expect": {}}, "no file gone.csv"),
        ({"input": [1], "expect": {}}, "a list of rows"),
        ({"given": {"reed": []}, "expect": {}}, "Did you mean 'read'"),
        ({"expect": {"steps": {"filtr": []}}}, "Did you mean 'filter'"),
        ({"workflow": "scored", "expect": {}}, "'input' needs rows"),
        ({"service": "filter", "with": {"were": "a"}, "input": [], "expect": {}}, r":1: with.were: .*'where'"),
        ({"service": "union", "given": {}, "expect": {"rows": []}}, "takes"),
    ],
)
def test_a_mistake_in_a_test_is_named(project, keys, message):
    with pytest.raises(Invalid, match=message):
        result_of(project, **keys)


def test_the_command_shows_the_rows_that_differ(project):
    write_test(project, input=ROWS, expect={"rows": [ROWS[0], {"id": "3", "amount": "9 "}]})
    assert project.cli("test", status=1).stdout.splitlines() == [
        "FAILED  t (paid.test.yaml)",
        "At 'write', the rows differ: 1 missing (-), 1 not expected (+).",
        "   Row  id  amount",
        '-  2    3   "9 "',
        "+  2    3   1.10",
        "",
        "0 passed, 1 failed.",
    ]


def test_apply_passes_over_tests(project):
    write_test(project, expect={})
    changes = project.client.apply(read_sources([project.folder]), dry_run=True)
    assert [each.name for each in changes] == ["remote_score", "paid", "scored"]


def test_a_designer_tests_on_a_remote_node_and_brings_no_code(server):
    designer = server.as_role("designer")
    server.write("t/in.csv", "a\n1\n")
    test = {"kind": "test", "name": "t", "service": "count", "input": "in.csv", "expect": {"rows": "in.csv"}}
    assert [each.passed for each in designer.run_tests([server.write("t/t.yaml", json.dumps(test))])] == [True]
    server.code("def same(rows): return rows", "t/steps.py")
    with pytest.raises(Forbidden, match="Python file"):
        list(designer.run_tests([server.write("t/t.yaml", json.dumps(test | {"service": "steps.py:same"}))]))
