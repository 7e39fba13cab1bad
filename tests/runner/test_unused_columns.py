"""Skipping the columns that no step uses must never show in a result."""

import json
import random

import polars as pl
import pytest
from support import own

TABLE = pl.DataFrame(
    {
        "a": ["1", "2", None, "1"],
        "B": ["x,", None, None, 'y"'],
        "c.d": ["3", "4", None, "5"],
        "e": ["p\nq", "r", "only this", None],
        "f": ["7", "8", None, "9"],
        "g": ["s", "t", None, "u"],
    }
)
STEPS = [
    ("filter", {"where": "A is null or a > 1 or c.d = '3'"}),
    ("derive", {"columns": {"g": "f || b"}}),
    ("rename", {"columns": {"e": "f", "f": "e"}}),
    ("clean", {"fill": "none"}),
    ("clean", {"columns": ["b"], "drop_blanks": True}),
    ("clean", {"drop_blanks": True}),
    ("sort", {"by": ["G"], "descending": True}),
    ("deduplicate", {"keys": ["a"], "keep": "last"}),
    ("deduplicate", {}),
    ("mask", {"redact": ["e"]}),
    ("drop", {"columns": ["e", "f", "g"]}),
    ("drop", {"columns": ["b", "c.d"]}),
]
ENDS = [
    ("select", {"columns": ["A"]}),
    ("aggregate", {"columns": {"n": "count(*)"}}),
    ("aggregate", {"by": ["a"], "columns": {"n": "count(g)"}}),
    ("sql", {"query": 'select a, count("E") n from rows group by a order by a'}),
    ("sql", {"query": "select count(*) n from (select distinct * from rows)"}),
    ("count", {}),
]
SPY = """
@service(rowwise=True, column_use="named")
def spy(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
    step.report(skipped=[column.name for column in rows if column.dtype == pl.Null])
    return rows

@service(rowwise=True)
def wants_all(rows: pl.DataFrame) -> pl.DataFrame:
    return rows
"""
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet", "arrow": "write_ipc"}


def run(project, steps, name="in.csv", **keys):
    read = {"uses": "read", "with": {"path": name}} | keys
    return project.run([read, *steps, {"uses": "output"}], output="out.csv")


def uses(name, settings, **keys):
    return {"uses": name, "with": settings} | keys


@pytest.fixture
def table(project):
    project.code(SPY)
    for ending, writer in WRITERS.items():
        getattr(TABLE, writer)(project.folder / f"in.{ending}")


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("ending", WRITERS)
def test_results_are_those_of_reading_everything(project, ending):
    chance, completed = random.Random(ending), 0
    for _ in range(15):
        steps, results = [uses(*each) for each in (*chance.sample(STEPS, 2), chance.choice(ENDS))], []
        for first in ([], [own("wants_all")]):
            ended = run(project, [*first, *steps], f"in.{ending}")
            results.append(ended.error or project.read("out.csv"))
        assert results[0] == results[1], steps
        completed += ended.status == "completed"
    assert completed > 7


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("ending", WRITERS)
def test_only_what_nobody_gets_is_skipped(project, ending):
    def skipped(*steps):
        return run(project, [own("spy"), *steps], f"in.{ending}").steps[1].attributes["skipped"]

    keep, check = uses("select", {"columns": ["a"]}), {"where": "f is not null"}
    assert skipped(uses("filter", check), keep) == ["B", "c.d", "e", "g"]
    assert skipped(uses("drop", {"columns": ["e"]})) == ["e"]
    assert skipped(uses("sql", {"query": "select a, b from rows"})) == ["c.d", "e", "f", "g"]
    assert skipped(uses("filter", check, on_error="reject"), keep) == []
    assert skipped(uses("write", {"path": "copy.csv"}), keep) == []
    assert skipped(uses("filter", check), keep | {"retries": 1}) == []


@pytest.mark.parametrize("row", ["1,2,3", "1,2,3,4,5", '1,2,"3"x,4'])
def test_a_fault_in_a_skipped_column_is_still_found(project, row):
    project.write("in.csv", "a,b,c,d\n" + "1,2,3,4\n" * 9 + row + "\n1,2,3,4\n")
    assert "Row 11 of in.csv" in run(project, [uses("select", {"columns": ["a"]})]).error


def test_files_may_capitalise_a_dropped_column_differently(project):
    project.write("in/1.csv", "a,name\n1,x\n")
    project.write("in/2.csv", "Name,A\ny,2\n")
    assert run(project, [uses("drop", {"columns": ["name"]})], "in/*.csv").error is None
    assert project.read("out.csv") == "a\n1\n2\n"


@pytest.mark.parametrize(("name", "dropped"), [("columns", ["x"]), ("x.y", ["column", "x", "y"])])
def test_a_column_that_drop_does_not_list_keeps_its_values(project, name, dropped):
    project.write("in.csv", f"{name},{','.join(dropped)}\nkept{',1' * len(dropped)}\n")
    assert run(project, [uses("drop", {"columns": dropped})]).error is None
    assert project.read("out.csv") == f"{name}\nkept\n"


def test_json_files_keep_a_key_that_differs_from_a_dropped_one_in_case(project):
    project.write("in/1.jsonl", '{"a": 1, "name": "x"}\n')
    project.write("in/2.jsonl", '{"a": 2, "Name": "y"}\n')
    assert run(project, [uses("drop", {"columns": ["name"]})], "in/*.jsonl").error is None
    assert project.read("out.csv") == "a,Name\n1,\n2,y\n"


@pytest.mark.parametrize(
    ("selected", "result"), [("current_user", "ann"), ("day(date_trunc(unit, day::date))", "1"), ("id_1", "8")]
)
def test_a_query_gets_the_columns_that_only_duckdb_takes_its_words_for(project, selected, result):
    project.write("in.csv", "day,unit,current_user,id,ID\n2024-05-17,month,ann,7,8\n")
    assert run(project, [uses("sql", {"query": f"select {selected} as x from rows"})]).error is None
    assert project.read("out.csv") == f"x\n{result}\n"


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "arrow"])
def test_a_column_without_a_name_stays_as_it_is(project, ending):
    getattr(pl.DataFrame({"": ["x"], "a": [1], "b": [2]}), WRITERS[ending])(project.folder / f"in.{ending}")
    steps = [uses("read", {"path": f"in.{ending}"}), uses("drop", {"columns": ["b"]}), {"uses": "output"}]
    assert project.run(steps, output="out.jsonl").error is None
    assert json.loads(project.read("out.jsonl")) == {"": "x", "a": 1}


@pytest.mark.usefixtures("table")
def test_a_preview_shows_the_values_that_later_steps_drop(project):
    steps = [uses("read", {"path": "in.csv"}), uses("count", {}), uses("select", {"columns": ["a"]})]
    shown = project.client.preview(None, step="count", sources=project.define(steps))
    assert [tuple(row) for row in shown.rows] == TABLE.rows()


def test_a_collected_file_is_archived_whole(project):
    project.write("inbox/1.csv", content := "a,b,c\n1,2,3\n")
    collect = uses("collect", {"path": "inbox/*.csv", "archive": "done", "settle": "1ms"})
    steps = [collect, uses("select", {"columns": ["c"]}), uses("write", {"path": "out/${batch.sequence}.csv"})]
    assert project.run({"name": "narrow", "steps": steps}).status == "completed"
    assert [project.read("out/1.csv"), project.read("done/1.csv")] == ["c\n3\n", content]
