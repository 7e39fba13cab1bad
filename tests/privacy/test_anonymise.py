import io
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from privacy.brute_force import classes_of, closeness, diversity
from services.direct import call, json_values
from support import ROOT, SHARED, step_of

from towpath.data.anonymity import mondrian
from towpath.errors import StepError, TowpathError
from towpath.services.anonymity import anonymise, assess
from towpath.views.runs import FilePlace

PEOPLE = "id,name,age,town,disease\n" + "".join(
    f"{n:03},planted name {n},{20 + n},planted town {n % 3},planted disease {n // 6}\n" for n in range(12)
)
TOWNS = {f"planted town {n}": ["north" if n else "south", "*"] for n in range(3)}


def step(uses="anonymise", **settings):
    return {"uses": uses, "with": {"quasi_identifiers": ["age", "town"], "k": 3} | settings}


def labels(values, k=2, **settings):
    outcome = call(
        anonymise, {"a": values, "row": range(len(values))}, quasi_identifiers=["a"], keep=["row"], k=k, **settings
    )
    return outcome.rows.sort("row")["a"].to_list()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["9", "10", "100", "101"], ["[9..10]", "[9..10]", "[100..101]", "[100..101]"]),
        (["007", "007", "1.10", "1.10"], ["007", "007", "1.10", "1.10"]),
        (["-5", "-1e1", "NA"], ["{[-1e1..-5]|NA}"] * 3),
        (["9" * 19 + "8", "9" * 20, "+" + "9" * 19 + "7"], [f"[+{'9' * 19}7..{'9' * 20}]"] * 3),
        (["1 Feb 2024", "2024-01-15", "2023-12-31T10:00:00Z"], ["[2023-12-31T10:00:00Z..1 Feb 2024]"] * 3),
        ([None, " ", "3", "4"], [None, None, "[3..4]", "[3..4]"]),
        ([None, "3", "3"], ["{3|(blank)}"] * 3),
        ([None, None], [None, None]),
        (["x", "x", "x", "a|b", "c"], ["x", "x", "x", '{"a|b"|c}', '{"a|b"|c}']),
        (["{a|b}", "{a|b}", "a", "b"], ["{a|b}", "{a|b}", "{a|b}~", "{a|b}~"]),
        (["a", "b", None], ["*"] * 3),
        ([1.5, 2.5, float("nan")], ["{[1.5..2.5]|NaN}"] * 3),
        ([True, True, False, False], ["true", "true", "false", "false"]),
        (json_values("1", '"2"', "null"), ["{[1..2]|(blank)}"] * 3),
        (json_values('{"a":1}', '{"a":1}', "[1]", "[1]"), ['{"a":1}', '{"a":1}', "[1]", "[1]"]),
        (["x" * 200, "x" * 200, "y", "y"], ["x" * 200, "x" * 200, "y", "y"]),
    ],
)
def test_labels(values, expected):
    assert labels(values) == expected


def test_many_categories_get_short_labels():
    assert set(labels([f"town {n:03}" for n in range(200)], k=100)) == {"[town 000..town 099]", "[town 100..town 199]"}
    assert max(map(len, labels([f"the long name of town {n}" for n in range(60)], k=30))) < 60


def test_dates_that_it_cannot_order_get_a_warning():
    outcome = call(anonymise, {"a": ["01/02/2024", "02/01/2024"]}, quasi_identifiers=["a"], k=2)
    assert any("format_dates" in line for line in outcome.logged)


def test_spellings_of_one_value_and_blanks_are_no_diversity():
    table = {
        "q": ["x"] * 3,
        "text": ["flu", "flu ", ""],
        "number": ["7", "7.0", None],
        "json": json_values("1", '"1"', None),
    }
    found = [call(assess, table, quasi_identifiers=["q"], sensitive=[name]).reported["l"] for name in list(table)[1:]]
    assert found == [1, 1, 1]


def test_codes_are_equally_far_apart():
    table, settings = {"q": list("aabb"), "code": list("1324")}, {"quasi_identifiers": ["q"], "sensitive": ["code"]}
    assert call(assess, table, **settings).reported["t"] == pytest.approx(1 / 6)
    assert call(assess, table, **settings, as_text=["code"]).reported["t"] == 0.5


def test_an_empty_table_is_assessed_but_passes_no_gate(project):
    run = project.attempt([step("assess", k=None, sensitive="disease")], "age,town,disease\n")
    assert (run.status, step_of(run, "assess").attributes["class_sizes"]) == ("completed", [])
    assert "k is 0, below 3" in project.error([step("assess")], "age,town\n")


def test_only_named_columns_leave_and_nothing_tells_the_order(project):
    data = "id,name,^a.*$\n" + "".join(f"{n:04},someone,{n}\n" for n in range(2000))
    refuse = {"uses": "validate", "on_error": "reject", "with": {"rules": {"none": "id = 'x'"}}}
    run = project.attempt([step(quasi_identifiers="^a.*$", keep="ID"), refuse], data)
    rejects = project.rejects(run)
    assert {(each["source"], *each["row"]) for each in rejects} == {("the result of 'anonymise'", "id", "^a.*$")}
    assert [each["position"] for each in rejects] == list(range(1, 2001))
    ids = [each["row"]["id"] for each in rejects]
    assert sorted(ids) == [f"{n:04}" for n in range(2000)]
    assert abs(np.corrcoef(list(map(int, ids)), range(2000))[0, 1]) < 0.15


def test_kept_json_stays_as_it_is(project):
    records = [f'{{"age":{n},"more":{{"a":[1.10,{n}]}}}}' for n in range(4)]
    settings = {"quasi_identifiers": "age", "keep": "more"}
    out = project.transform([step(**settings)], "\n".join(records), input="in.jsonl", output="out.jsonl")
    assert sorted(out.splitlines()) == [f'{{"age":"[0..3]","more":{{"a":[1.10,{n}]}}}}' for n in range(4)]


def test_an_arrow_file_holds_nothing_of_suppressed_rows(project):
    notes = ["a note of some length", "a note of some length", "planted and of some length"]
    table = pl.DataFrame({"town": list("aab"), "note": notes, "kind": pl.Series(notes, dtype=pl.Categorical)})
    table.write_parquet(source := io.BytesIO())
    settings = {"quasi_identifiers": "town", "k": 2, "method": "full_domain", "suppression_limit": 0.4}
    run = project.attempt(
        [step(**settings, keep=["note", "kind"])], source.getvalue(), input="a.parquet", output="b.arrow"
    )
    assert step_of(run, "anonymise").attributes["suppressed"] == 1
    assert b"planted" not in (project.folder / "b.arrow").read_bytes()


@pytest.mark.parametrize(
    ("failing", "message"),
    [
        (step(k=13), "k = 13 needs at least that many rows, and the step got 12"),
        (step(sensitive="disease", l=3), "l = 3 cannot be reached"),
        (step(l=2), "Name at least one"),
        (step(keep="Age"), "'age' is in both"),
        (step(sensitive="town"), "'town' is in both"),
        (step(keep="absent"), "no column 'absent'"),
        (step(hierarchies={"town": TOWNS}, method="mondrian"), "uses no `hierarchies`"),
        (step(hierarchies={"name": TOWNS}), "not in `quasi_identifiers`"),
        (step(hierarchies={"town": [["planted town 0", "*"]]}), "Row 3 of in.csv, column 'town': the value is missing"),
        (step(hierarchies={"town": "absent.csv"}), "There is no file"),
        (step(hierarchies={"town": [["planted"]]}), "at least one wider label"),
        (step(hierarchies={"town": [["planted", "a"], ["planted", "b"]]}), "rows 1 and 2 agree at level 0"),
        (step(hierarchies={"town": [["a", "planted", "x"], ["b", "planted", "y"]]}), "agree at level 1"),
        (
            step(
                quasi_identifiers="age",
                sensitive="disease",
                t=0.1,
                hierarchies={"age": [[20 + n, n // 6] for n in range(12)]},
            ),
            "No levels of the hierarchies reach k = 3, t = 0.1",
        ),
        (step("assess"), "k is 1, below 3 (rows in smaller classes: 12)"),
    ],
)
def test_a_failure_is_clear_and_lets_nothing_out(project, failing, message):
    run = project.attempt([failing], PEOPLE)
    assert message in run.error
    assert "planted" not in run.model_dump_json() + project.log(run)
    assert not (project.folder / "out.csv").exists()


def test_a_faulty_partition_is_withheld(monkeypatch):
    monkeypatch.setattr(mondrian, "partition", lambda cells, _: (np.arange(len(cells.rows)), len(cells.rows)))
    with pytest.raises(StepError, match="failed its own check"):
        labels(list("1234"))


def test_rows_outside_a_hierarchy_can_be_rejected(project):
    known = dict(list(TOWNS.items())[:2])
    run = project.attempt([step(hierarchies={"town": known}) | {"on_error": "reject"}], PEOPLE)
    assert (step_of(run, "anonymise").rows_out, step_of(run, "anonymise").rejected) == (8, 4)


@pytest.mark.parametrize(
    "text",
    [
        "1,low,*\n2,low,*\n3,high,*\n4,high,*\n",
        "\ufeffvalue;band;all\r\n1.0;low;*\r\n 2 ;low ;*\r\n\r\n3;high;*\r\n4;high;*\r\n;;\r\n",
        "1,low,\n2,low,\n2,low,\n3,high,\n4,high,\n",
    ],
)
def test_a_hierarchy_is_read_as_people_save_it(project, text):
    project.write("bands.csv", text)
    out = project.transform([step(quasi_identifiers="a", k=2, hierarchies={"A": "bands.csv"})], "a\n1\n2\n3\n4\n")
    assert sorted(out.split()) == ["a", "high", "high", "low", "low"]


def test_blanks_need_no_row_in_a_hierarchy():
    rows = [["a", "letter", "*"], ["b", "letter", "*"]]
    assert labels(["a", "b", None, ""], hierarchies={"a": rows}) == ["letter", "letter", None, None]
    assert labels(["a", "b", None], hierarchies={"a": rows}) == ["*"] * 3
    assert labels(["a", "b", None], hierarchies={"a": [*rows, ["", "letter", "*"]]}) == ["letter"] * 3


def test_a_designers_hierarchy_stays_inside_the_data_root(server, tmp_path):
    (tmp_path / "outside.csv").write_text("a,*\n")
    server.write("in.csv", PEOPLE)
    steps = [{"uses": "read", "with": {"path": "in.csv"}}, step(hierarchies={"town": str(tmp_path / "outside.csv")})]
    assert (
        "outside the data root" in server.as_role("designer").run(None, sources=server.define(steps), wait=True).error
    )


def test_a_dry_run_reports_and_a_preview_says_that_it_is_a_sample(project):
    source, steps = project.write("in.csv", PEOPLE), [{"uses": "input"}, step(), {"uses": "output"}]
    run = project.run(steps, input="in.csv", output="out.csv", dry_run=True)
    assert step_of(run, "anonymise").attributes["k"] >= 3
    assert not (project.folder / "out.csv").exists()
    asked = {"sources": project.define(steps), "inputs": {"": FilePlace(path=str(source))}}
    assert project.client.preview(None, **asked, sample=6).sampled
    with pytest.raises(TowpathError, match="only a sample"):
        project.client.preview(None, **asked, sample=2)


def test_the_example_runs_and_reports(project):
    shutil.copytree(ROOT / "examples/anonymise", project.folder, dirs_exist_ok=True)
    said = project.cli("run", "anonymise.yaml").stderr
    assert "before: k = 1, l = 1, t = 0.855; 185 classes, 172 unique rows. Not protected: " in said
    assert "16 classes, 0 unique rows, 17 rows suppressed, 26.8% of information lost" in said
    assert project.read("out/ranges.csv").startswith("age,sex,postcode,diagnosis\n")


def test_other_runs_do_not_import_numpy():
    code = "import sys; import towpath.runner.worker, towpath.services.anonymity; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


ADULT = {"age": "age", "education": "education", "marital-status": "marital", "occupation": "occupation"}
ADULT |= {"sex": "sex", "native-country": "country"}


@pytest.mark.skipif(not (SHARED / "adult").exists(), reason="The Adult data is absent.")
@pytest.mark.parametrize(
    ("asked", "method", "most_loss"),
    [({}, "mondrian", 0.05), ({"l": 2, "t": 0.2}, "mondrian", 0.25), ({}, "full_domain", 0.28)],
)
def test_adult(project, asked, method, most_loss):
    settings = {"quasi_identifiers": list(ADULT), "k": 10, "sensitive": "salary-class"} | asked
    if method == "full_domain":
        files = {name: str(SHARED / f"adult/hierarchies/{file}.csv") for name, file in ADULT.items()}
        settings |= {"hierarchies": files, "suppression_limit": 0.05}
    run = project.run(
        [{"uses": "input"}, step(**settings), {"uses": "output"}], input=SHARED / "adult/adult.csv", output="out.csv"
    )
    reported, table = step_of(run, "anonymise").attributes, pl.read_csv(project.folder / "out.csv", infer_schema=False)
    classes, salaries = classes_of(table, ADULT), table["salary-class"].to_list()
    assert table.height + reported["suppressed"] == 32_561
    assert reported["k"] == min(map(len, classes)) >= 10
    assert reported["l"] == diversity(classes, salaries) >= asked.get("l", 1)
    assert reported["t"] == pytest.approx(closeness(classes, salaries, ordered=False))
    assert reported["t"] <= asked.get("t", 1)
    assert reported["information_loss"] <= most_loss


def test_cutting_in_blocks_changes_nothing(monkeypatch):
    values = np.random.default_rng(1).integers(1000, size=500)
    whole = labels(values)
    monkeypatch.setattr(mondrian, "_BLOCK_CELLS", 30)
    assert labels(values) == whole


def test_the_workflows_in_the_manual_are_valid(project):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/privacy.md").read_text(), re.DOTALL)
    assert len(project.client.apply(project.define("---\n".join(blocks)), dry_run=True)) == 3


@pytest.mark.parametrize("slip", ["far north", "Far\u00a0North", "Far North."])
def test_two_spellings_of_a_label_get_a_warning(slip):
    hierarchies = {"a": {"x": ["Far North", "*"], "y": [slip, "*"]}}
    outcome = call(anonymise, {"a": ["x", "y"]}, quasi_identifiers=["a"], k=2, hierarchies=hierarchies)
    assert "labels at level 1 that differ only" in outcome.logged[0]


def test_a_hierarchy_can_be_a_spreadsheet(project):
    project.attempt([], "age,band\n1,low\n2,low\n", output="bands.xlsx")
    out = project.transform([step(quasi_identifiers="a", k=2, hierarchies={"a": "bands.xlsx"})], "a\n1\n2\n")
    assert out == "a\nlow\nlow\n"


def test_nan_is_a_blank_and_adds_no_diversity():
    table = pl.DataFrame({"town": list("aabb"), "dose": [1.0, float("nan"), 1.0, 2.0]})
    with pytest.raises(StepError, match="l is 1, below 2"):
        call(assess, table, quasi_identifiers=["town"], sensitive=["dose"], l=2)
