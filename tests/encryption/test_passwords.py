"""Encrypting, unlocking, changing the password and decrypting."""

import os
import pty
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support import Project, eventually, own

from towpath.access import passwords
from towpath.client import Client
from towpath.errors import Forbidden, Locked, NotFound, Throttled, TowpathError
from towpath.views.triggers import BackfillRequest

PASSWORD, OTHER = "correct horse battery", "another long pässword"


def encrypted(server, name, **keys):
    server.apply({"name": name, "steps": [own("note", settings={"text": "hush", "file": name})]} | keys)
    server.client.encrypt("workflow", name, PASSWORD)
    server.client.lock()


def test_a_new_password_ends_the_old_one_and_decrypting_brings_all_back(server):
    encrypted(server, "cycle")
    admin, viewer = server.client, server.as_role("viewer")
    run = admin.run("cycle", wait=True)
    viewer.unlock("workflow", "cycle", PASSWORD)
    assert "hush" in viewer.text("workflow", "cycle").text
    with pytest.raises(Forbidden, match="role designer"):
        viewer.decrypt("workflow", "cycle")

    admin.unlock("workflow", "cycle", PASSWORD)
    admin.encrypt("workflow", "cycle", OTHER)
    with pytest.raises(Locked):
        viewer.text("workflow", "cycle")
    with pytest.raises(Forbidden, match="not the password"):
        viewer.unlock("workflow", "cycle", PASSWORD)
    viewer.unlock("workflow", "cycle", OTHER.replace("ä", "a\u0308"))
    assert [step.id for step in viewer.status(run.id).steps] == ["note"]

    admin.decrypt("workflow", "cycle")
    viewer.lock()
    assert "hush" in viewer.text("workflow", "cycle").text
    assert [step.status for step in viewer.status(run.id).steps] == ["completed"]
    with pytest.raises(NotFound, match="is encrypted"):
        viewer.unlock("workflow", "cycle", OTHER)
    actions = [each.action for each in admin.audit(subject="workflow/cycle")][::-1]
    assert actions == ["create", "encrypt", "run", "unlock", "unlock", "password", "failed-unlock", "unlock", "decrypt"]


def test_a_deleted_definition_stays_encrypted(server):
    encrypted(server, "gone")
    server.client.unlock("workflow", "gone", PASSWORD)
    server.client.delete("workflow", "gone")
    stranger = server.as_role("admin")
    with pytest.raises(Locked):
        stranger.get("workflow", "gone", 1)
    with pytest.raises(Locked):
        server.apply({"name": "gone", "steps": [own("note")]}, client=stranger)
    assert server.client.rollback("workflow", "gone", 1).version == 3


def test_an_admin_can_delete_it_without_the_password_and_its_keeper_can_undo_that(server):
    encrypted(server, "unwanted")
    server.apply(
        {"kind": "group", "name": "unwanted_too", "members": ["unwanted"]}, client=(keeper := unlocked(server))
    )
    keeper.encrypt("group", "unwanted_too", PASSWORD)
    with pytest.raises(Forbidden):
        server.as_role("designer").delete("workflow", "unwanted", force=True)
    for kind, name in (("group", "unwanted_too"), ("workflow", "unwanted")):
        server.client.delete(kind, name, force=True)
        with pytest.raises(NotFound):
            server.client.run(name)
        with pytest.raises(Locked):
            server.client.get(kind, name, 1)
    assert keeper.rollback("workflow", "unwanted", 1).version == 3


def unlocked(server):
    keeper = Client(server.url, server.token("admin"))
    keeper.unlock("workflow", "unwanted", PASSWORD)
    return keeper


def test_a_designer_encrypts_only_what_nobody_else_has_a_part_in(server):
    designer, steps = server.as_role("designer"), [{"uses": "input"}]
    server.apply({"name": "theirs", "steps": steps})
    mine = {"name": "mine", "steps": steps}, {"kind": "schedule", "name": "joint"}
    server.apply(*mine, {"name": "theirs", "description": "Touched", "steps": steps}, client=designer)
    designer.encrypt("workflow", "mine", PASSWORD)
    for kind, name in (("workflow", "theirs"), ("schedule", "joint")):
        with pytest.raises(Forbidden, match="Encrypting it needs the role admin"):
            designer.encrypt(kind, name, PASSWORD)


@pytest.mark.parametrize("key", ["node.definitions", "node.signing_key", "secrets.node.definitions"])
def test_a_resource_cannot_look_up_the_keys_of_the_node(server, key):
    encrypted(server, key.replace(".", "_"))
    resource = {"kind": "resource", "name": "keyed", "interface": "postgres", "password": f"${{{key}}}", "table": "t"}
    resource |= {"host": "127.0.0.1", "port": int(server.url.rpartition(":")[2]), "database": "d", "user": "u"}
    answer = server.request("POST", "/resources/test", json={"document": resource})
    assert "There is no node key" in answer.text or "There is no secret" in answer.text


def test_a_ticket_works_for_its_own_caller_only(server):
    encrypted(server, "ticketed")
    path = "/definitions/workflow/ticketed"
    ticket = server.request("POST", f"{path}/unlock", "viewer", json={"password": PASSWORD}).json()["ticket"]
    lock, expiry, signature = ticket.split(".")

    def answer(role, tickets):
        return server.request("GET", path, role, {"Towpath-Unlock": tickets})

    assert answer("viewer", f"nonsense, {ticket}").status_code == 200
    assert answer("viewer", f"{lock}.{int(expiry) + 1}.{signature}").status_code == 423
    assert answer("designer", ticket).json()["locked"] == ["workflow/ticketed"]


def test_guesses_are_slowed_down(server):
    encrypted(server, "guessed")
    guesser = server.as_role("operator")
    for _ in range(5):
        with pytest.raises(Forbidden):
            guesser.unlock("workflow", "guessed", "a guess")
    with pytest.raises(Throttled, match="Too many wrong passwords"):
        guesser.unlock("workflow", "guessed", PASSWORD)
    server.client.unlock("workflow", "guessed", PASSWORD)


def test_an_operator_starts_and_stops_it_without_the_password(server):
    encrypted(server, "driven", triggers=[{"webhook": "drive"}, {"event": "drive"}, {"cron": "0 0 1 1 *"}])
    server.apply(
        {"kind": "service", "name": "idle", "command": ["sleep", "600"], "keep_running": True},
        {"name": "standing", "steps": [{"uses": "idle"}]},
        {"name": "held", "steps": [own("gate", settings={"name": "never"})]},
    )
    server.client.encrypt("service", "idle", PASSWORD)
    server.client.encrypt("workflow", "held", PASSWORD)
    operator = server.as_role("operator")
    assert server.request("POST", "/hooks/drive", "operator").json()["locked"] == ["workflow/driven"]
    operator.emit("drive")
    operator.backfill("driven", BackfillRequest(start="2020-01-01", until="2020-02-01"))
    assert [run.status for run in server.ended("driven", 3)] == ["completed"] * 3
    operator.pause("driven")
    assert {(each.subject, each.paused) for each in operator.triggers("driven")} == {("(encrypted)", True)}
    assert operator.cancel(operator.run("held").id).status == "cancelled"
    deployed = operator.deploy("standing", wait=True)
    assert (deployed.health, deployed.steps) == ("healthy", [])
    assert operator.stop("standing").health == "down"


def test_after_a_restart_it_resumes_and_runs_on_schedule(server):
    server.apply({"name": "midway", "steps": [own("gate", retries=1), own("note", settings={"file": "midway"})]})
    run = server.client.run("midway")
    server.reached()
    server.client.encrypt("workflow", "midway", PASSWORD)
    after_the_kill = datetime.now(UTC) + timedelta(seconds=4)
    encrypted(server, "timed", triggers=[{"at": after_the_kill.isoformat()}])
    server.down(9)
    server.write("gate", "")
    server.up()
    assert server.client.status(run.id, wait=True).status == "completed"
    assert [(run.trigger, run.status) for run in server.ended("timed")] == [("at", "completed")]
    assert server.read("timed") == "hush\n"


def test_a_ticket_expires_and_a_moved_ciphertext_does_not_open(project, monkeypatch):
    client = project.client
    for slots in (1, 2):
        client.put({"kind": "pool", "name": "tampered", "slots": slots})
    monkeypatch.setattr(passwords, "TICKET_SECONDS", -1)
    client.encrypt("pool", "tampered", PASSWORD)
    with pytest.raises(Locked):
        client.get("pool", "tampered")
    monkeypatch.undo()
    client.unlock("pool", "tampered", PASSWORD)
    with closing(sqlite3.connect(client.transport._call.node.home.store, isolation_level=None)) as store:
        first = "WHERE name = 'tampered' AND version = 1"
        original, other = (row[0] for row in store.execute("SELECT content FROM versions WHERE name = 'tampered'"))
        store.execute(f"UPDATE versions SET content = ? {first}", (other,))
        with pytest.raises(TowpathError, match="changed or damaged"):
            client.get("pool", "tampered", 1)
        store.execute(f"UPDATE versions SET content = ? {first}", (original,))
    client.decrypt("pool", "tampered")
    client.lock()


def test_commands_without_a_server_take_it_from_a_variable_or_a_prompt(tmp_path):
    project = Project(tmp_path, None)
    project.code("def peek() -> None:\n    print('sees', [name for name in os.environ if 'UNLOCK' in name])")
    project.define({"name": "local", "description": "hush", "steps": [own("peek")]})
    project.cli("apply", "workflow.yaml")
    assert "12 characters" in project.cli("encrypt", "workflow", "local", stdin="short\n", status=2).stderr
    project.cli("encrypt", "workflow", "local", stdin=PASSWORD + "\n")
    assert "sees []" in project.cli("run", "local", env={"TOWPATH_UNLOCK_WORKFLOW_LOCAL": PASSWORD}).stderr
    changed = project.cli("encrypt", "workflow", "local", stdin=OTHER, env={"TOWPATH_UNLOCK": PASSWORD})
    assert changed.stdout == "workflow local has a new password\n"

    keyboard, terminal = pty.openpty()
    with (tmp_path / "asked").open("w") as asked:
        process = project.start("show", "workflow", "local", stdin=terminal, stderr=asked, start_new_session=True)
    eventually(lambda: "Password of the workflow 'local'" in project.read("asked"))
    os.write(keyboard, f"{OTHER}\n".encode())
    assert "hush" in process.communicate(timeout=60)[0]
    os.close(keyboard)
    os.close(terminal)
