import json
import os

import pytest
from support import SHARED

from towpath.errors import Invalid, TowpathError
from towpath.views.runs import FilePlace

UNTOUCHED = 'id,price,phone,note,big\n007,1.10,+32 2,NA,12345678901234567890\n008,,=1+1,"a,""b""",\n'


def copy(project, source, target="out.csv", **settings):
    return project.run(
        [{"uses": "read", "with": {"path": source} | settings}, {"uses": "write", "with": {"path": target}}]
    )


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.json", "a.jsonl.zst", "a.parquet", "a.arrow", "a.xlsx"])
def test_untouched_values_survive_every_format(project, name):
    project.write("in.csv", UNTOUCHED)
    copy(project, "in.csv", name)
    copy(project, name)
    assert project.read("out.csv") == UNTOUCHED


@pytest.mark.skipif(not SHARED.exists(), reason="the Adult data set is absent")
def test_adult_reads_as_it_is(project):
    assert copy(project, str(SHARED / "adult" / "adult.csv")).steps[0].rows_out == 32_561
    assert project.read("out.csv").splitlines()[1].startswith("39,State-gov,77516,")


def test_a_glob_reads_by_name_and_lines_columns_up(project):
    project.write("in/2.csv", "B;a\n4;3\n")
    project.write("in/1.csv", "a,b\n1,2\n")
    copy(project, "in/*.csv")
    assert project.read("out.csv") == "a,b\n1,2\n3,4\n"
    project.write("in/3.csv", "a\n5\n")
    assert "3.csv lacks the column 'b' of 1.csv" in copy(project, "in/*.csv").error


def test_json_files_of_a_glob_may_differ(project):
    records = [{"a": 1, "b": None}, {"a": "x", "c": {"d": 1}}, {"b": "y"}]
    for index, record in enumerate(records):
        project.write(f"in/{index}.json", json.dumps([record]))
    copy(project, "in/*.json", "out.json")
    assert json.loads(project.read("out.json")) == records


def test_a_resource_carries_its_settings(project):
    project.write("data/a.txt", "caf\xe9|1,5\n".encode("cp1252"))
    text = """
        kind: resource
        name: source
        interface: file
        path: data/a.txt
        encoding: cp1252
        delimiter: "|"
        decimal: ","
        header: false
        types: {column_2: number}
        ---
        kind: workflow
        name: test
        steps: [{uses: read, with: {resource: source}}, {uses: write, with: {path: out.jsonl}}]
    """
    assert project.run(text).error is None
    assert json.loads(project.read("out.jsonl")) == {"column_1": "café", "column_2": 1.5}


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("inn.csv", "out.csv", "Did you mean 'in.csv'?"),
        ("*.tsv", "out.csv", "No file matches"),
        (".", "out.csv", "is a folder"),
        ("in.csv", "out.dat", "Set `format`"),
        ("in.csv", "in.csv/out.csv", "is not a folder"),
    ],
)
def test_places_that_cannot_be_used(project, source, target, message):
    project.write("in.csv", "a\n1\n")
    assert message in copy(project, source, target).error


def test_the_home_is_never_data(project, client, tmp_path_factory):
    home = next(tmp_path_factory.getbasetemp().glob("home*"))
    (project.folder / "link.csv").symlink_to(home / "store.db")
    project.write("in.csv", "a\n1\n")
    for source, target in [("link.csv", "out.csv"), ("l*.csv", "out.csv"), ("in.csv", str(home / "x.csv"))]:
        assert "inside Towpath's home" in copy(project, source, target).error


def test_replacing_a_file_keeps_its_permissions_and_may_replace_the_source(project):
    project.write("in.csv", "a;b\n1;2\n").chmod(0o600)
    copy(project, "in.csv", "in.csv")
    assert (project.read("in.csv"), os.stat(project.folder / "in.csv").st_mode & 0o777) == ("a,b\n1,2\n", 0o600)


def test_two_steps_cannot_write_one_file(project):
    project.write("in.csv", "a\n1\n")
    write = {"uses": "write", "with": {"path": "out.csv"}}
    with pytest.raises(Invalid, match="writes the same file"):
        project.run([{"uses": "input"}, write, write], input="in.csv")
    assert (
        "both write"
        in project.run([{"uses": "input"}, write, {"uses": "output"}], input="in.csv", output="out.csv").error
    )
    assert not (project.folder / "out.csv").exists()


def test_a_preview_reads_a_sample_and_leaves_nothing(project):
    project.write("in.csv", "a\n" + "".join(f"{n:04}\n" for n in range(500)))
    steps = [
        {"uses": "input"},
        {"uses": "write", "with": {"path": "out.csv"}},
        {"uses": "filter", "with": {"where": "b"}},
    ]
    options = {"sources": project.define(steps), "inputs": {"": FilePlace(path=str(project.folder / "in.csv"))}}
    before = project.client.runs()
    shown = project.client.preview(None, step="write", rows=2, sample=100, **options)
    assert (shown.rows, shown.total, shown.sampled) == ([["0000"], ["0001"]], 100, True)
    with pytest.raises(TowpathError, match="no column 'b'"):
        project.client.preview(None, **options)
    assert not (project.folder / "out.csv").exists()
    assert project.client.runs() == before


def test_a_glob_may_not_take_in_its_own_output(project):
    with pytest.raises(Invalid, match="would read this file too"):
        copy(project, "in/*.csv", "in/all.csv")


def test_no_records_are_no_error(project):
    assert (
        project.transform(
            [{"uses": "filter", "with": {"where": "a > 0"}}], "[]", input="a.json", output="b.json"
        ).strip()
        == "[]"
    )
