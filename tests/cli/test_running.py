"""The installed command, as a user types it."""

import hmac
import os
import pty
import resource
import signal
import subprocess

import jsonschema_rs
import pytest
from support import ROOT, contents_in, eventually, hanging, is_gone

from towpath.definitions import yaml_text

HANG = "import subprocess\ndef hang() -> None:\n  child = subprocess.Popen(['sleep', '600'])\n" + (
    "  open('new', 'w').write(f'{os.getpid()} {child.pid}'); os.rename('new', 'pids'); child.wait()"
)


def test_prepare(project):
    project.write(
        "customers.csv",
        "id,name,email,amount,createdAt\n"
        "007,A, A@Example.org ,1.10,2024-02-29T23:05:09Z\n008,B,b@example.org,0,2024-03-01T00:00:00Z\n",
    )
    arguments = ["run", ROOT / "examples/prepare/prepare.yaml", "--input", "customers.csv", "--output", "shared.csv"]
    key = "a key that is long enough to be one"
    result = project.cli(*arguments, env={"TOWPATH_SECRET_PSEUDONYM_KEY": key})
    pseudonym = hmac.new(key.encode(), b"a@example.org", "sha256").hexdigest()
    assert project.read("shared.csv") == f"id,email,amount,createdAt\n007,{pseudonym},1.10,29/02/2024\n"
    assert result.stdout == ""
    assert ["paid", "completed", "2", "1", "0"] in [line.split()[:5] for line in result.stderr.splitlines()]
    kept = b"".join(contents_in(project.folder / ".towpath").values())
    assert b"example.org" not in kept.lower()
    assert key.encode() not in kept


def test_a_new_project_runs_as_it_is_and_keeps_its_key(project):
    project.cli("init")
    project.cli("check", "prepare.yaml")
    assert not (project.folder / ".towpath").exists()
    assert "Made " in project.cli("run", "prepare.yaml").stderr
    first = project.read("out/shared.csv")
    run = project.json("run", "prepare.yaml")
    assert project.read("out/shared.csv") == first
    assert project.json("status", run["id"]) == run == project.json("runs")[0]
    assert "[paid] Completed" in project.cli("logs", "last").stdout
    assert "000001" in project.cli("preview", "prepare.yaml", "--step", "paid").stdout
    assert project.json("list", "workflow") == []
    assert "overwritten" in project.cli("init", status=1).stderr


def test_a_workflow_is_a_filter(project):
    project.define([{"uses": "input"}, {"uses": "drop", "with": {"columns": "b"}}, {"uses": "output"}])
    assert project.cli("run", "workflow.yaml", "--input", "-", stdin="a,b\n1,2\n").stdout == "a\n1\n"
    assert "--input FILE" in project.cli("run", "workflow.yaml", status=2).stderr


def test_exit_statuses_and_retry(project):
    project.define("kind: workflow\nname: a\nsteps:\n  - uses: inptu")
    assert project.cli("run", "workflow.yaml", status=2).stderr.endswith(
        "workflow.yaml:4: steps[0].uses: There is no service 'inptu'. Did you mean 'input'?\n"
    )
    project.define([{"uses": "input"}, {"uses": "filter", "with": {"where": "a > 0"}}, {"uses": "output"}])
    project.write("in.csv", "a\nPLANTED\n")
    stderr = project.cli("run", "workflow.yaml", "-i", "in.csv", "-o", "out.csv", status=1).stderr
    assert "Row 2 of in.csv, column 'a'" in stderr
    assert "PLANTED" not in stderr
    project.write("in.csv", "a\n1\n")
    project.cli("retry", "last")
    assert project.read("out.csv") == "a\n1\n"


def test_ctrl_c_cancels(project):
    project.code(HANG)
    project.define([{"uses": "steps.py:hang"}])
    # A test run that was started in the background ignores the signal, and so would its children.
    command = project.start("run", "workflow.yaml", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    pids = hanging(project)
    command.send_signal(signal.SIGINT)
    assert "cancelled" in command.communicate(timeout=30)[1]
    assert (command.returncode, project.json("status", "last")["status"]) == (1, "cancelled")
    eventually(lambda: all(map(is_gone, pids)))


def test_another_command_can_cancel(project):
    project.code(HANG)
    project.define([{"uses": "steps.py:hang"}])
    command = project.start("run", "workflow.yaml")
    hanging(project)
    assert project.json("cancel", "last")["status"] == "cancelled"
    command.communicate(timeout=30)
    assert command.returncode == 1


def test_a_killed_command_leaves_no_process_and_no_running_run(project):
    project.code(HANG)
    project.define([{"uses": "steps.py:hang"}])
    command = project.start("run", "workflow.yaml")
    pids = hanging(project)
    command.kill()
    command.communicate()
    eventually(lambda: all(map(is_gone, pids)))
    run = project.json("status", "last")
    assert (run["status"], "ended first" in run["error"]) == ("failed", True)


def test_commands_at_once_on_a_new_home_all_succeed(project):
    project.cli("init")
    commands = [project.start("run", "prepare.yaml", "-o", f"{n}.csv") for n in range(3)]
    assert [(command.communicate()[1], command.returncode)[1] for command in commands] == [0, 0, 0]
    assert len({project.read(f"{n}.csv") for n in range(3)}) == 1


def test_a_full_disk_leaves_the_earlier_output(project):
    project.define([{"uses": "input"}, {"uses": "output"}])
    project.write("in.csv", "a\n" + "0123456789\n" * 400_000)
    project.write("out.csv", "earlier")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    result = project.cli("run", "workflow.yaml", "-i", "in.csv", "-o", "out.csv", status=1, preexec_fn=limit_files)
    assert f"The disk is full while writing {project.folder / 'out.csv'}" in result.stderr
    assert (project.read("out.csv"), list(project.folder.glob(".towpath-*"))) == ("earlier", [])


def test_a_terminal_is_asked_for_parameters_and_shown_progress(project):
    project.code("def nap(*, n: int) -> None: print('got', n); time.sleep(0.7); print('awake'); time.sleep(0.4)")
    project.define(
        {"params": {"n": {"type": "integer"}}, "steps": [{"uses": "steps.py:nap", "with": {"n": "${params.n}"}}]}
    )
    ours, theirs = pty.openpty()
    command = project.start("run", "workflow.yaml", stdin=theirs, stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    os.write(ours, b"many\n7\n")
    screen = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
    os.close(ours)
    assert command.wait() == 0
    for expected in ("n (integer)", "must be a whole number", "[nap] got 7", "━"):
        assert expected in screen


def test_services_are_listed_with_their_limitations(project):
    services = {each["name"]: each for each in project.json("list", "service")}
    assert all(each["summary"] and each["limitations"] for each in services.values())
    assert "anonymis" in project.cli("show", "service", "pseudonymise").stdout


@pytest.mark.parametrize("mistake", [{"uses": "filter", "with": {"wher": "a"}}, {"uses": "count", "retires": 1}])
def test_the_schema_accepts_the_examples_and_finds_mistakes(client, mistake):
    validator = jsonschema_rs.validator_for(client.schema())
    documents = [data for path in ROOT.glob("examples/**/*.yaml") for data, _ in yaml_text.load(path.read_text(), "")]
    assert documents
    assert [error.message for document in documents for error in validator.iter_errors(document)] == []
    assert not validator.is_valid({"kind": "workflow", "name": "a", "steps": [mistake]})
