import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually, is_gone, statuses

from towpath.errors import Conflict, Forbidden, Invalid, NotFound

DAEMON = """
echo "start $SETTING_NAME" >> "$SETTING_LEDGER"
trap 'echo "stop $SETTING_NAME" >> "$SETTING_LEDGER"; rm -f "$SETTING_NAME.up"; exit' TERM
echo $$ > "$SETTING_NAME.pid"
sleep 0.2; echo "up $SETTING_NAME" >> "$SETTING_LEDGER"; touch "$SETTING_NAME.up"
while :; do sleep 0.05; done
"""
SERVICE = {
    "kind": "service",
    "name": "daemon",
    "command": ["sh", "-c", DAEMON],
    "params": {"name": {}, "ledger": {}},
    "keep_running": True,
    "health": {"command": ["sh", "-c", 'test -e "$SETTING_NAME.up"'], "every": "500ms"},
    "teardown": ["sh", "-c", 'echo "undo $SETTING_NAME" >> "$SETTING_LEDGER"'],
    "stores_data": True,
}


def daemon(name, ledger, **settings):
    return {"id": name, "uses": "daemon", "with": {"name": name, "ledger": ledger} | settings, "retry_delay": "50ms"}


def note(text, ledger, **keys):
    return {"id": text, "uses": "steps.py:note", "with": {"text": text, "file": ledger}} | keys


def health(server, name):
    return server.client.deployments(name)[0].health


def test_steps_start_in_order_and_are_undone_in_reverse(server):
    steps = [daemon("db", "order"), note("once", "order"), daemon("app", "order"), note("last", "order", when="always")]
    server.apply(SERVICE, {"name": "stack", "steps": steps})
    with pytest.raises(Conflict, match="towpath deploy stack"):
        server.client.run("stack")
    assert "is healthy" in server.cli("deploy", "stack").stderr
    [deployment] = server.client.deployments("stack")
    assert server.as_role("operator").deploy("stack").run == deployment.run
    assert "db healthy, app healthy" in server.cli("deployments").stdout
    with pytest.raises(Conflict, match="in use by: run"):
        server.client.delete("workflow", "stack")
    server.cli("stop", "stack")
    assert server.read("order").splitlines() == [
        *("start db", "up db", "once", "start app", "up app"),
        *("stop app", "stop db", "undo app", "undo db", "last"),
    ]
    run = server.client.status(deployment.run)
    assert {run.status, *statuses(run).values()} == {"completed"}
    with pytest.raises(NotFound, match="is not deployed"):
        server.client.stop("stack")


def test_a_crash_is_restarted_and_ill_health_shows(server):
    watcher = {
        "name": "watcher",
        "triggers": [{"event": "run.unhealthy", "of": "shaky"}],
        "steps": [note("told", "told")],
    }
    server.apply(SERVICE, {"name": "shaky", "steps": [daemon("shaky", "crashes")]}, watcher)
    server.client.deploy("shaky", wait=True)
    (server.folder / "shaky.up").unlink()
    eventually(lambda: health(server, "shaky") == "unhealthy")
    os.kill(int(server.read("shaky.pid")), signal.SIGKILL)
    eventually(lambda: health(server, "shaky") == "healthy")
    assert [step.restarts for step in server.client.deployments("shaky")[0].steps] == [1]
    assert len(server.ended("watcher")) == 1
    server.client.stop("shaky")


def test_a_new_version_replaces_the_old(server):
    server.apply(SERVICE, {"name": "versioned", "steps": [daemon("one", "versions")]})
    server.client.deploy("versioned", wait=True)
    server.apply({"name": "versioned", "steps": [daemon("two", "versions")]})
    assert server.client.deployments("versioned")[0].outdated
    assert server.client.deploy("versioned", wait=True).version == 2
    assert server.read("versions").splitlines()[2:] == ["stop one", "undo one", "start two", "up two"]
    server.client.stop("versioned")


def test_a_failed_start_undoes_what_had_started(server):
    broken = SERVICE | {"name": "broken", "command": ["false"]}
    steps = [daemon("good", "failed"), daemon("bad", "failed") | {"uses": "broken"}, daemon("never", "failed")]
    server.apply(SERVICE, broken, {"name": "doomed", "steps": steps})
    assert "false ended with exit status 1" in server.cli("deploy", "doomed", status=1).stderr
    assert server.read("failed").splitlines() == ["start good", "up good", "stop good", "undo bad", "undo good"]


def test_nothing_is_deployed_for_existing_infrastructure(server):
    server.apply(SERVICE, {"name": "partial", "steps": [daemon("theirs", "own", existing=True), daemon("ours", "own")]})
    assert [step.id for step in server.client.deploy("partial", wait=True).steps] == ["ours"]
    server.client.stop("partial")
    assert server.read("own").splitlines() == ["start ours", "up ours", "stop ours", "undo ours"]


def test_a_program_that_ignores_the_signal_is_killed(server):
    script = "trap '' TERM; echo $$ > stubborn.pid; while :; do sleep 0.05; done"
    service = {"kind": "service", "name": "stubborn", "command": ["sh", "-c", script], "keep_running": True}
    server.apply(service | {"stop_within": "200ms"}, {"name": "stubborn", "steps": [{"uses": "stubborn"}]})
    server.client.deploy("stubborn", wait=True)
    eventually(lambda: (server.folder / "stubborn.pid").exists() and server.read("stubborn.pid"))
    assert server.client.stop("stubborn").error is None
    assert is_gone(server.read("stubborn.pid"))


def test_it_outlives_the_server(own_server):
    server = own_server.up()
    server.apply(SERVICE, {"name": "lasting", "steps": [note("once", "ledger"), daemon("app", "ledger")]})
    run = server.client.deploy("lasting", wait=True).run
    for how in (signal.SIGTERM, signal.SIGKILL):
        pid = server.read("app.pid")
        server.down(how)
        eventually(lambda: is_gone(pid))  # noqa: B023
        (server.folder / "app.up").unlink(missing_ok=True)
        server.up()
        eventually(lambda: (server.folder / "app.up").exists() and health(server, "lasting") == "healthy")
    server.down()
    assert "down" in server.cli("deployments").stdout
    server.cli("stop", "lasting")
    up = ["start app", "up app"]
    assert server.read("ledger").splitlines() == ["once", *up, "stop app", *up, *up, "stop app", "undo app"]
    assert server.json("status", run)["status"] == "completed"


def test_what_cannot_be_deployed(server):
    server.apply(SERVICE, {"name": "kept", "steps": [daemon("x", "x")]}, {"name": "plain", "steps": [note("a", "a")]})
    with pytest.raises(Invalid, match="towpath run plain"):
        server.client.deploy("plain")
    with pytest.raises(Invalid, match="nothing triggers it"):
        server.apply({"name": "ticking", "triggers": [{"cron": "* * * * *"}], "steps": [daemon("x", "x")]})
    with pytest.raises(Forbidden):
        server.apply(SERVICE, client=server.as_role("designer"))
    assert set(statuses(server.client.run("kept", dry_run=True, wait=True)).values()) == {"skipped"}


def test_nothing_but_its_owner_s_insistence_cuts_a_teardown_short(server):
    script = "touch undoing; until test -e cancelled; do sleep 0.05; done; sleep 0.5; echo undone >> slow"
    slow = SERVICE | {"name": "slow", "teardown": ["sh", "-c", script]}
    server.apply(slow, {"name": "slow", "steps": [daemon("slow", "slow") | {"uses": "slow"}]})
    run = server.client.deploy("slow", wait=True).run
    assert server.request("POST", "/runs", "designer", json={"workflow": "slow"}).status_code == 409
    with server.start("stop", "slow"), ThreadPoolExecutor() as pool:
        try:
            eventually((server.folder / "undoing").exists)
            cancelling = pool.submit(server.as_role("operator").cancel, run)
            eventually(lambda: server.client.audit(action="cancel", subject="workflow/slow"))
        finally:
            server.write("cancelled", "")
        assert cancelling.result().status == "completed"
    assert server.read("slow").splitlines()[-1] == "undone"


def test_a_failed_teardown_is_reported_by_the_deployment_that_follows(server):
    failing = SERVICE | {"name": "clingy", "teardown": ["false"]}
    for name in ("first", "second"):
        server.apply(failing, {"name": "clingy", "steps": [daemon(name, "clingy") | {"uses": "clingy"}]})
        deployment = server.client.deploy("clingy", wait=True)
    assert "first_teardown" in deployment.warning
    assert "second_teardown" in server.client.stop("clingy").error
