"""The error store behind a server: roles, two people at once, and kills."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually, own

from towpath.errors import Conflict, Forbidden


def workflow(name, rule, *more, place=None):
    collect = (place or {"path": f"{name}/in/*.csv"}) | {"archive": f"{name}/done", "settle": "1ms"}
    steps = [
        {"uses": "collect", "with": collect},
        {"uses": "validate", "with": {"rules": {"rule": rule}}, "on_error": "reject"},
        {"uses": "write", "with": {"path": name + "/out/${batch.sequence}.csv"}},
    ]
    return {"name": name, "steps": [*steps, *more]}


def rejected(server, name, **options):
    server.write(f"{name}/in/a.csv", "n,who\n1,Ann\n0,Bo\n")
    server.apply(workflow(name, "n > 0", **options))
    assert server.client.run(name, wait=True).status == "completed"


def outputs(server, name):
    return [server.read(f"{name}/out/{file}") for file in sorted(os.listdir(server.folder / name / "out"))]


def test_cells_are_for_those_who_may_see_the_runs_rows(server):
    closed = {"kind": "resource", "name": "closed", "interface": "file", "path": "private/in/*.csv", "allow": ["x"]}
    server.apply(closed)
    rejected(server, "private", place={"resource": "closed"})
    rejected(server, "common")
    with server.as_role("viewer") as viewer, server.as_role("designer") as designer:
        assert [(r.position, r.row) for r in viewer.search_errors(values=True).rejects] == [(3, None)] * 2
        with pytest.raises(Forbidden):
            viewer.search_errors(text="Bo")
        seen = {r.workflow: r.row for r in designer.search_errors(values=True).rejects}
        assert seen == {"common": {"n": "0", "who": "Bo"}, "private": None}
        assert [r.workflow for r in designer.search_errors(text="Bo").rejects] == ["common"]
        for act in (
            designer.discard_errors,
            designer.replay_errors,
            lambda **k: designer.correct_errors({"n": "1"}, **k),
        ):
            with pytest.raises(Forbidden, match="closed"):
                act(workflow="private")
    assert {each.subject for each in server.client.audit(action="rejects", actor="designer")} == {"workflow/common"}


def test_of_several_who_act_at_once_one_does(server):
    rejected(server, "race")
    server.apply(workflow("race", "true"))

    def replay(_):
        try:
            return server.client.replay_errors(workflow="race", wait=True)[0].status
        except Conflict:
            return "refused"

    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(replay, range(4))) == ["completed", "refused", "refused", "refused"]
    assert outputs(server, "race") == ["n,who\n1,Ann\n", "n,who\n0,Bo\n"]


def test_a_replay_is_killed_before_and_after_its_commit(server):
    rejected(server, "killed")
    definition = workflow("killed", "true", own("gate", "late", {"name": "late"}, after="write"))
    definition["steps"].append(own("gate", "early", {"name": "early"}, after="validate"))
    definition["steps"][2]["from"] = "validate"
    definition["steps"].insert(2, definition["steps"].pop())
    server.apply(definition)
    (run,) = server.client.replay_errors(workflow="killed")

    def state():
        return server.client.search_errors(workflow="killed", state="all").rejects[0].state

    for gate, expected in (("early", "replaying"), ("late", "replayed")):
        server.reached(gate)
        server.down(signal.SIGKILL)
        server.up()
        assert state() == expected
        with pytest.raises(Conflict):
            server.client.discard_errors(workflow="killed")
        server.write(gate, "")
    assert server.client.status(run.id, wait=True).status == "completed"
    assert outputs(server, "killed") == ["n,who\n1,Ann\n", "n,who\n0,Bo\n"]


def test_a_follower_never_takes_a_replay_for_the_whole_table(server):
    server.write("whole.csv", "n\n1\n0\n")
    steps = [{"uses": "read", "with": {"path": "whole.csv"}}, workflow("", "n > 0")["steps"][1], {"uses": "output"}]
    copy = [{"uses": "input"}, {"uses": "write", "with": {"path": "copy.csv"}}]
    server.apply({"name": "whole", "steps": steps}, {"name": "copy", "steps": copy, "triggers": [{"after": "whole"}]})
    server.client.run("whole")
    eventually((server.folder / "copy.csv").exists)
    server.client.correct_errors({"n": "2"}, workflow="whole")
    server.client.replay_errors(workflow="whole", wait=True)
    assert [run.status for run in server.ended("copy", 2)] == ["completed", "skipped"]
    assert server.read("copy.csv") == "n\n1\n"
