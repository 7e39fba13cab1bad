"""The task workflows that come with Towpath."""

import asyncio
import os
import time

import pytest
from msgspec.structs import replace
from support import step_of

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.errors import Invalid, NotFound
from towpath.home import Home
from towpath.node import upkeep
from towpath.node.node import Node
from towpath.store.logs import LogRecord
from towpath.store.runs import SHIPPED_TASKS, id_at, new_run_id

CLEAN_UP, DATABASE = SHIPPED_TASKS


def on_node(home, work):
    async def session():
        node = Node(home)
        try:
            result = work(node)
            return await result if asyncio.iscoroutine(result) else result
        finally:
            await node.close()

    return asyncio.run(session())


@pytest.fixture
def home(project):
    """The project's client is a node of its own, in this home."""
    (home := Home(project.folder / ".towpath")).create()
    with Client(transport=EmbeddedTransport(home)) as project.client:
        yield home


def test_a_server_has_them_and_runs_them_like_any_other(server):
    client = server.client
    assert [(t.name, t.shipped, len(t.schedule)) for t in client.tasks()] == [(n, True, 1) for n in SHIPPED_TASKS]
    assert (client.runs(), client.export()) == ([], [])
    assert all(client.triggers(name)[0].next_at for name in SHIPPED_TASKS)
    assert {step.status for step in client.run(CLEAN_UP, wait=True, dry_run=True).steps} == {"skipped"}
    assert step_of(client.run(DATABASE, wait=True), "maintain_store").attributes["bytes"] > 0
    earlier = client.run(CLEAN_UP, wait=True)
    assert [(step.status, step.attributes) for step in earlier.steps] == [("completed", {"removed": 0})] * 4
    own = {
        "name": "own",
        "mode": "task",
        "steps": [{"uses": "clean_up", "with": {"what": "logs", "older_than": "1ms"}}],
    }
    with server.as_role("designer") as designer, pytest.raises(Invalid, match="Only an admin's workflow"):
        server.apply(own, client=designer)
    server.apply(own)
    assert client.run("own", wait=True).steps[0].attributes["removed"] > 0
    assert list(client.logs(earlier.id)) == []


def test_an_upgrade_changes_only_what_nobody_has_touched(project, home, monkeypatch):
    client = project.client

    def upgrade(minute):
        text = upkeep.TASKS_FILE.read_text().replace('7 3 * * *"', f'{minute} 3 * * *"')
        with monkeypatch.context() as patch:
            patch.setattr(upkeep, "TASKS_FILE", project.write("tasks.yaml", text))
            return {task.name: task.schedule[0] for task in client.tasks()}

    assert upgrade(7) == {CLEAN_UP: "17 3 * * *", DATABASE: "47 3 * * *"}
    client.apply(project.define(client.export("workflow", CLEAN_UP)[0].text.replace("17 3", "0 5")))
    assert upgrade(8) == {CLEAN_UP: "0 5 * * *", DATABASE: "48 3 * * *"}
    client.delete("workflow", DATABASE)
    assert upgrade(9) == {CLEAN_UP: "0 5 * * *"}


def test_the_clean_up_leaves_what_is_needed_and_scheduled_runs_stay_out_of_sight(project, home):
    client = project.client
    collect = {"uses": "collect", "with": {"path": "inbox/*.csv", "archive": "done", "settle": "1ms"}}
    unique = {"uses": "deduplicate", "id": "once", "with": {"keys": ["n"], "within": "1d"}}
    check = {"uses": "validate", "with": {"rules": {"rule": "n > 0"}}, "on_error": "reject"}
    write = {"uses": "write", "with": {"path": "out/${batch.sequence}.csv"}}
    client.apply(project.define([collect, unique, check, write]))
    runs = {}
    for name, cell in (("discarded", -1), ("open", -2), ("plain", 3), ("latest", 4)):
        project.write(f"inbox/{name}.csv", f"n\n{cell}\n")
        runs[name] = client.run("test", wait=True).id
    client.discard_errors(run=runs["discarded"])
    client.correct_errors({"n": "2"}, run=runs["open"])

    def age(days):
        on_node(home, lambda node: upkeep.do_shipped_chores(node, time.time() + days * 86400))

    age(29)
    assert client.search_errors(state="all").total == 2
    age(31)
    assert (client.search_errors(state="all").total, len(client.runs())) == (1, 4)
    assert len(os.listdir(home.path / "spool" / "rejects")) == 2
    with pytest.raises(NotFound, match="clean-up has removed"):
        project.rejects(client.status(runs["discarded"]))
    age(401)
    assert [run.id for run in client.runs()] == [runs["latest"], runs["open"]]
    assert client.audit(action="clean-up")[0].detail == "2 older than 400d"
    (replay,) = client.replay_errors(workflow="test", wait=True)
    project.write("inbox/again.csv", "n\n3\n5\n")
    last = client.run("test", wait=True)
    assert (replay.status, project.read("out/5.csv"), project.read("out/6.csv")) == ("completed", "n\n2\n", "n\n5\n")

    def tick(node):
        record = node.store.runs.get(last.id)
        node.store.runs.add(replace(record, id=new_run_id(), workflow=CLEAN_UP, trigger="cron"))

    on_node(home, tick)
    assert (client.status("last").id, len(client.runs(CLEAN_UP))) == (last.id, 1)


def test_a_long_run_keeps_its_log_from_its_end(project, home):
    project.client.apply(project.define([{"uses": "maintain_store"}]))
    run = project.client.run("test", wait=True)

    def clean_up(node):
        record = replace(node.store.runs.get(run.id), id=id_at(time.time() - 60 * 86400))
        node.store.runs.add(record)
        node.store.logs.add(record.id, LogRecord(1, time.time(), None, "error", "It has just failed.", False))
        return upkeep.do_shipped_chores(node, time.time())

    on_node(home, clean_up)
    assert [line.text for line in project.client.logs(project.client.runs("test")[-1].id)] == ["It has just failed."]


def test_without_a_server_a_command_cleans_up_once_a_day(project, home):
    def leave_upload():
        upload = project.write(".towpath/spool/uploads/old/a.csv", "")
        os.utime(upload.parent, (0, 0))
        return upload

    def ends(*, due):
        if due:
            os.utime(home.path / "last-upkeep", (0, 0))
        on_node(home, lambda node: None)
        return not upload.exists()

    upload = leave_upload()
    assert [ends(due=False), ends(due=False), ends(due=True)] == [False, False, True]
    assert project.client.runs() == []
    upload = leave_upload()
    project.client.tasks()
    project.client.delete("workflow", CLEAN_UP)
    assert not ends(due=True)
