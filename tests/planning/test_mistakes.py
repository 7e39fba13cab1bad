"""Every mistake is reported before anything runs, with its file, line and field."""

import pytest

from towpath.errors import Invalid

READ = "{uses: read, with: {path: a.csv}}"
ROUTE = "{id: r, uses: route, with: {routes: {high: 'a > 1'}}}"


def problems(project, *steps, head=""):
    text = f"kind: workflow\nname: test\nsteps:\n{''.join(f'  - {step}{chr(10)}' for step in steps)}{head}"
    with pytest.raises(Invalid) as refusal:
        project.client.apply(project.define(text), dry_run=True)
    return [f"{each.line}: {each.field}: {each.message}" for each in refusal.value.problems]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("{uses: filtr}", "steps[1].uses: There is no service 'filtr'. Did you mean 'filter'?"),
        ("{uses: count, retires: 2}", "steps[1].retires: There is no key 'retires'. Did you mean 'retries'?"),
        ("{uses: filter, wiht: {where: a}}", "steps[1].wiht: There is no key 'wiht'. Did you mean 'with'?"),
        ("{uses: filter, where: a}", "steps[1].where: There is no key 'where'."),
        ("{uses: drop, with: {colums: [a]}}", "steps[1].with.colums: There is no setting 'colums'. Did you mean 'co"),
        ("{uses: drop}", "steps[1].with: The setting 'columns' is required."),
        ("{uses: drop, with: {columns: {a: b}}}", "steps[1].with.columns: This must be a list."),
        (
            "{uses: read, with: {path: a, skip_rows: -1}}",
            "steps[1].with.skip_rows: This is less than the minimum of 0.",
        ),
        ("{uses: count, retries: many}", "steps[1].retries: This must be a whole number."),
        ("{uses: count, timeout: 30}", "steps[1].timeout: A duration has a unit"),
        ("{uses: count, on_error: rejet}", "steps[1].on_error: 'rejet' is not possible here. Did you mean 'reject'?"),
        ("{uses: count, from: raed}", "steps[1].from[0]: There is no step 'raed'. Did you mean 'read'?"),
        ("{uses: count, after: [raed]}", "steps[1].after[0]: There is no step 'raed'. Did you mean 'read'?"),
        ("{uses: count, from: read.x}", "steps[1].from[0]: The step 'read' has no port 'x'."),
        ("{uses: count, pool: few}", "steps[1].pool: There is no pool 'few'."),
        ("{uses: filter, with: {where: 'a > :minimun'}}", "There is no parameter 'minimun'. Did you mean 'minimum'?"),
        ("{uses: filter, with: {where: 'a >'}}", "steps[1].with.where: "),
        ("{uses: count, when: 'amount > 1'}", "steps[1].when: "),
        ("{uses: count, when: failure}", "cannot take rows"),
        ("{uses: join, with: {keys: [a]}}", "`join` takes several inputs"),
        ("{uses: write}", "`write` needs a `path` or a `resource`."),
        ("{uses: write, with: {path: a.csv, format: cvs}}", "Did you mean 'csv'?"),
        ("{uses: write, with: {resource: nowhere}}", "There is no resource 'nowhere'."),
        ("{uses: write, with: {path: '${param.minimum}'}}", "There is no look-up 'param'. Did you mean 'params'?"),
        ("{uses: write, with: {path: '${steps.read.rowsout}'}}", "Did you mean 'rows_out'?"),
        ("{uses: write, with: {path: '${params.minimum'}}", "A look-up is a dotted name"),
        ("{uses: write, with: {path: '${secrets.key}'}}", "A secret can only go into a setting of the type `Secret`"),
        ("{uses: filter, with: {where: 'a = ${secrets.key}'}}", "A secret cannot be used in SQL"),
        ("{uses: pseudonymise, with: {columns: [a], key: hunter2}}", "A secret does not belong in a definition."),
        ("{uses: derive, with: {columns: '${params.minimum}'}}", "This cannot be looked up"),
        ("{uses: format_dates, with: {columns: [a], output_format: YYYY-MM-dd}}", "yyyy-MM-dd"),
        ("{uses: workflow, with: {name: test}}", "These workflows form a cycle: test → test."),
        ("{uses: 'absent.py:f'}", "There is no file absent.py"),
    ],
)
def test_one_mistake_gives_one_message_on_its_line(project, step, expected):
    [problem] = problems(project, READ, step, head="params: {minimum: {type: number, default: 0}}")
    assert problem.startswith("5: ")
    assert expected in problem


def test_mistakes_of_every_sort_come_together(project):
    found = problems(project, "{uses: reed}", "{uses: count, retires: 1}", "{uses: drop}", head="descripton: x")
    assert [each.split(":")[0] for each in found] == ["4", "5", "6", "7"]


def test_a_cycle_is_printed_as_a_path(project):
    [problem] = problems(project, "{id: a, uses: count, from: b}", "{id: b, uses: count}")
    assert "a → b → a" in problem


def test_ports(project):
    assert "Say which with `from`: r.high, r.other" in problems(project, READ, ROUTE, "{uses: count}")[0]
    assert "Did you mean 'r.high'?" in problems(project, READ, ROUTE, "{uses: count, from: r.hihg}")[0]


def test_steps_that_are_no_steps(project):
    assert len(problems(project, "3", "{}")) == 2


def test_repeated_ids(project):
    assert "already has the id 'a'" in problems(project, READ, "{id: a, uses: count}", "{id: a, uses: count}")[0]


def test_a_default_must_have_its_type(project):
    [problem] = problems(project, READ, head="params: {day: {type: date, default: tomorrow}}")
    assert problem == "5: params.day.default: This must be a date such as 2027-01-31."


def test_a_schema_loads_nothing_from_elsewhere(project):
    head = f"params: {{a: {{type: object, schema: {{$ref: 'file://{project.write('s.json', '{}')}'}}}}}}"
    assert "not a usable JSON Schema" in problems(project, READ, head=head)[0]


def test_mistakes_in_python(project):
    project.code("def nap(*, seconds: float = 1) -> None: ...\ndef odd(count: int) -> None: ...")
    project.write("broken.py", "def f(:\n")
    found = problems(
        project,
        "{uses: 'steps.py:nap', with: {seconds: soon}}",
        "{uses: 'steps.py:napp'}",
        "{uses: 'steps.py:odd'}",
        "{uses: 'broken.py:f'}",
    )
    assert found[0] == "4: steps[0].with.seconds: This must be a number."
    assert "Did you mean 'nap'?" in found[1]
    assert "put `*,` before it" in found[2]
    assert "SyntaxError in broken.py, line 1" in found[3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind: worklow\nname: a", "Did you mean 'workflow'?"),
        ("- a", "A definition is a mapping"),
        ("# nothing", "holds no definition"),
        ("kind: workflow\nname: a\nstep: []", "Did you mean 'steps'?"),
        ("kind: resource\nname: a\ninterface: fille", "Did you mean 'file'?"),
        ("kind: resource\nname: a\ninterface: file\npth: a.csv", "Did you mean 'path'?"),
        ("kind: pool\nname: a b\nslots: 1", "A name has up to 200 letters"),
        ("kind: pool\nname: a\nslots: 1\n---\nkind: pool\nname: a\nslots: 2", "defined already"),
    ],
)
def test_mistakes_in_a_whole_document(project, text, expected):
    with pytest.raises(Invalid) as refusal:
        project.client.apply(project.define(text), dry_run=True)
    [problem] = refusal.value.problems
    assert expected in problem.message
