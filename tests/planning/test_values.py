"""Parameters, look-ups and unquoted YAML, as a function finally gets them."""

import pytest

from towpath.errors import Invalid, TowpathError

CODE = """
from datetime import date
from decimal import Decimal

def show(*, text: str = "", texts: list[str] = [], number: float = 0, exact: Decimal = Decimal(0), whole: int = 0,
         flag=False, day: date | None = None, step: Step) -> None:
    step.report(**{k: repr(v) for k, v in locals().items() if v and k != "step"})

def leak(*, key: Secret, step: Step) -> None:
    print("printed", key)
    step.log(f"logged {key}")
    step.report(reported=key, environment=[name for name in os.environ if name.startswith("TOWPATH")])
    raise StepError(f"raised {key}")
"""


def received(project, settings, declared="{}", params=None):
    project.code(CODE)
    text = f"kind: workflow\nname: test\nparams: {declared}\nsteps: [{{uses: 'steps.py:show', with: {settings}}}]"
    run = project.run(text, params)
    assert run.status == "completed", run.error
    return run.steps[0].attributes


def test_unquoted_values_arrive_as_typed(project):
    settings = "{texts: [NO, 007, 1.10, 12:30, 7, true, 1.5], number: 1.10, exact: 1.10, whole: 007, flag: yes}"
    assert received(project, settings) == {
        "texts": "['NO', '007', '1.10', '12:30', '7', 'true', '1.5']",
        "number": "1.1",
        "exact": "Decimal('1.10')",
        "whole": "7",
        "flag": "True",
    }


def test_look_ups_keep_their_type_or_fill_in_text(project):
    declared = "{n: {type: number}, d: {type: date}, o: {type: object}, code: {default: 007}}"
    settings = """{text: "${params.code}/${params.n}/$${x}", exact: "${params.n}", day: "${params.d}",
                   texts: "${params.o.fields}"}"""
    assert received(project, settings, declared, {"n": "0.10", "d": "2027-01-02", "o": '{"fields": ["a"]}'}) == {
        "text": "'007/0.10/${x}'",
        "exact": "Decimal('0.10')",
        "day": "datetime.date(2027, 1, 2)",
        "texts": "['a']",
    }


def test_a_looked_up_value_is_not_looked_up_again(project):
    given = {"a": "${run.id}"}
    assert received(project, '{text: "${params.a}"}', "{a: {}}", given) == {"text": "'${run.id}'"}


@pytest.mark.parametrize(
    ("declared", "given", "message"),
    [
        ("{type: number}", {"a": "ten"}, "must be a number"),
        ("{type: number}", {"a": "NaN"}, "must be a number"),
        ("{type: integer}", {"a": "1.5"}, "must be a whole number"),
        ("{type: boolean}", {"a": "maybe"}, "true or false"),
        ("{type: date}", {"a": "01/02/2027"}, "2027-01-31"),
        ("{type: choice, choices: [red, NO]}", {"a": "redd"}, "Did you mean 'red'"),
        ("{type: object, schema: {required: [x]}}", {"a": "{}"}, "'x' is required"),
        ("{type: object}", {"a": "{"}, "must be JSON"),
        ("{}", {}, "add -p a=VALUE"),
        ("{default: x}", {"aa": "1"}, "Did you mean 'a'"),
    ],
)
def test_a_bad_parameter_starts_no_run(project, declared, given, message):
    with pytest.raises(Invalid, match=message):
        received(project, "{}", f"{{a: {declared}}}", given)


def test_a_parameter_never_becomes_sql(project):
    project.write("in.csv", "name\nx\n' or '1'='1\n")
    steps = [{"uses": "input"}, {"uses": "filter", "with": {"where": "name = :who"}}, {"uses": "output"}]
    project.run({"params": {"who": {}}, "steps": steps}, {"who": "' or '1'='1"}, input="in.csv", output="out.csv")
    assert project.read("out.csv") == "name\n' or '1'='1\n"


@pytest.mark.parametrize(("path", "value"), [("out/${params.a}.csv", "../x"), ("out/.${params.a}/x.csv", ".")])
def test_a_look_up_cannot_climb_out_of_a_path(project, path, value):
    project.write("in.csv", "a\n1\n")
    steps = [{"uses": "input"}, {"uses": "write", "with": {"path": path}}]
    run = project.run({"params": {"a": {}}, "steps": steps}, {"a": value}, input="in.csv")
    assert "out of its folder" in run.error
    assert not (project.folder / "x.csv").exists()


def test_a_secret_is_masked_everywhere(project, monkeypatch):
    project.code(CODE)
    steps = [{"uses": "steps.py:leak", "with": {"key": "${secrets.planted}"}}]
    with pytest.raises(TowpathError, match="TOWPATH_SECRET_PLANTED"):
        project.run(steps)
    monkeypatch.setenv("TOWPATH_SECRET_PLANTED", "correct-horse")
    run = project.run(steps)
    assert run.steps[0].attributes == {"reported": "***", "environment": []}
    assert project.log(run).splitlines() == ["printed ***", "logged ***", "Step 'leak' failed. raised ***"]
    assert "correct-horse" not in run.model_dump_json()
