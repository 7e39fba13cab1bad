import json
import sys

import pytest
from support import eventually, is_gone, statuses

from towpath.errors import Invalid

FILE = {"kind": "resource", "interface": "file"}
DUMP = [
    sys.executable,
    "-c",
    "import json, os, sys; json.dump([dict(os.environ), sys.argv[1:]], open('seen.json', 'w'))",
]


def define(service, *steps, also=()):
    documents = [
        {"kind": "workflow", "name": "test", "steps": steps},
        {"kind": "service", "name": "own"} | service,
        *also,
    ]
    return "\n---\n".join(map(json.dumps, documents))


def test_rows_go_through_standard_input_and_output(project):
    project.write("in.csv", "id,town\n007,ghent\n1.10,\n")
    service = {"command": ["sh", "-c", "echo working >&2; tr a-z A-Z"], "stdin": "csv", "stdout": "csv"}
    steps = ({"uses": "input"}, {"uses": "own"}, {"uses": "output"})
    run = project.run(define(service, *steps), input="in.csv", output="out.csv")
    assert project.read("out.csv") == "ID,TOWN\n007,GHENT\n1.10,\n"
    assert [(line.step, line.printed) for line in project.client.logs(run.id) if line.text == "working"] == [
        ("own", True)
    ]


def test_the_example_of_a_script_bound_to_resources(project):
    project.write("legacy.sh", 'cp "$FILE_PATH_INPUT" "$FILE_PATH_OUTPUT"; echo "copied with ${FILE_DELIMITER_INPUT}"')
    project.write("a.csv", "x;y\n1;2\n")
    resources = [FILE | {"name": "a", "path": "a.csv", "delimiter": ";"}, FILE | {"name": "b", "path": "b.csv"}]
    step = {"uses": "own", "inputs": ["a"], "outputs": ["b"]}
    read = [{"uses": "read", "with": {"resource": "b"}}, {"uses": "output"}]
    definition = define({"command": ["sh", "legacy.sh"]}, step, *read, also=resources)
    assert statuses(project.run(definition, dry_run=True))["own"] == "skipped"
    assert not (project.folder / "b.csv").exists()
    run = project.run(definition, output="out.csv")
    assert project.read("out.csv") == "x,y\n1,2\n"
    assert "copied with ;" in project.log(run)


def test_it_gets_its_settings_and_nothing_of_the_server(project):
    database = {
        "kind": "resource",
        "interface": "postgres",
        "host": "db.example",
        "database": "d",
        "table": "t",
        "user": "u",
    }
    resources = [
        database | {"name": "one", "password": "${secrets.db}"},
        database | {"name": "two", "host": "other.example"},
    ]
    service = {
        "command": [*DUMP, "--size=${settings.size}", "${settings.path}", "${settings.none}", "${HOME}"],
        "params": {"size": {"type": "integer", "default": 3}, "path": {}, "none": {"default": None}},
        "env": {"TOKEN": "${secrets.db}"},
    }
    step = {"uses": "own", "with": {"path": "a b; $(c)"}, "inputs": ["one", {"resource": "two", "as": "old-db"}]}
    project.define(define(service, step, also=resources))
    project.cli("run", "workflow.yaml", env={"TOWPATH_SECRET_DB": "a planted secret", "PLANTED": "1"})
    seen, arguments = json.loads(project.read("seen.json"))
    assert arguments == ["--size=3", "a b; $(c)", "${HOME}"]
    expected = {"SETTING_SIZE": "3", "SETTING_PATH": "a b; $(c)", "OLD_DB_HOST_INPUT": "other.example"}
    expected |= {
        "POSTGRES_HOST_INPUT": "db.example",
        "POSTGRES_PASSWORD_INPUT": "a planted secret",
        "TOKEN": "a planted secret",
    }
    assert expected.items() <= seen.items()
    assert not seen.keys() & {"PLANTED", "TOWPATH_SECRET_DB", "TOWPATH_HOME"}


def test_a_secret_that_it_prints_is_masked(project):
    project.define(
        define({"command": ["sh", "-c", "echo it is $KEY"], "env": {"KEY": "${secrets.key}"}}, {"uses": "own"})
    )
    assert "it is ***" in project.cli("run", "workflow.yaml", env={"TOWPATH_SECRET_KEY": "a planted secret"}).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "exit 3"], "sh ended with exit status 3"),
        (["sh", "-c", "kill -SEGV $$"], "from signal 11"),
        (["no-such-program"], "has no program no-such-program"),
        (["sh legacy.sh"], "is a list"),
        (["echo", "${settings.text}"], "would take it for an option"),
    ],
)
def test_failures(project, command, message):
    service = {"command": command, "params": {"text": {"default": "--force"}}}
    assert message in project.run(define(service, {"uses": "own"})).error


@pytest.mark.parametrize(
    "script", ["sleep 100 & echo $! > pid", "timeout 99 sleep 100 & echo $! > pid; wait"], ids=["ends", "times out"]
)
def test_it_leaves_no_process(project, script):
    project.run(define({"command": ["sh", "-c", script]}, {"uses": "own", "timeout": "2s"}))
    eventually(lambda: is_gone(project.read("pid")))


@pytest.mark.parametrize(
    ("service", "step", "message"),
    [
        ({"env": {"A": "${params.x}"}}, {}, "only look up a secret"),
        ({"keep_running": True, "health": {"url": "http://[bad"}}, {}, "not an address"),
        ({}, {"inputs": ["a", "b"]}, r"Two resources would be FILE_…_INPUT. Give one an alias"),
        ({}, {"inputs": ["absent"]}, "no resource 'absent'"),
        ({}, {"with": {"LD_PRELOAD": "x"}}, "no setting 'LD_PRELOAD'"),
        ({}, {"with": {"existing": True}}, "no setting 'existing'"),
        ({}, {"uses": "count", "inputs": ["a"]}, "`count` has no `inputs`"),
        ({"command": "sh legacy.sh"}, {}, "must be a list"),
        ({"command": ["sh", "-c", "echo ${settings.x}"], "params": {"x": {}}}, {}, "A setting is a whole argument"),
        ({"command": ["echo", "${settings.x}"]}, {}, "no setting 'x'"),
        ({"command": ["echo", "${secrets.x}"]}, {}, "through `env`"),
        ({"health": {"port": 1}}, {}, "go with `keep_running: true`"),
        ({"keep_running": True}, {"timeout": "1s"}, "has no `timeout`"),
    ],
)
def test_mistakes(project, service, step, message):
    resources = [FILE | {"name": name, "path": f"{name}.csv"} for name in "ab"]
    with pytest.raises(Invalid, match=message):
        project.run(define({"command": ["true"]} | service, {"uses": "own"} | step, also=resources))


@pytest.mark.parametrize(("script", "expected"), [("cat", "a;b\n1;2\n"), ("true", "")])
def test_its_output_is_taken_as_declared(project, script, expected):
    project.write("in.json", '[{"a;b": "1;2"}]')
    service = {"command": ["sh", "-c", script], "stdin": "csv", "stdout": "csv"}
    project.run(
        define(service, {"uses": "input"}, {"uses": "own"}, {"uses": "output"}), input="in.json", output="out.csv"
    )
    assert project.read("out.csv") == expected


def test_a_designer_cannot_point_a_program_at_a_script(server):
    server.write("text.csv", "touch marker\n")
    params = {"source": {"type": "file"}, "target": {"type": "file"}}
    server.apply(
        {
            "kind": "service",
            "name": "copy",
            "command": ["cp", "${settings.source}", "${settings.target}"],
            "params": params,
        }
    )
    designer = server.as_role("designer")
    for target, status in (("legacy.sh", "failed"), ("Makefile", "failed"), ("copy.csv", "completed")):
        server.apply(
            {"name": "copying", "steps": [{"uses": "copy", "with": {"source": "text.csv", "target": target}}]},
            client=designer,
        )
        assert (designer.run("copying", wait=True).status, (server.folder / target).exists()) == (
            status,
            status == "completed",
        )


def test_a_log_is_read_line_by_line(project):
    steps = [{"uses": "filter", "with": {"where": "line not like 'x%'"}}]
    log = '"quoted, with a comma\r\n\n\tat a.b(c)\nx\nlast'
    assert (
        project.transform(steps, log, input="app.log", output="out.log") == '"quoted, with a comma\n\tat a.b(c)\nlast\n'
    )
