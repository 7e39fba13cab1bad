import asyncio
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from serving import ADMIN_TOKEN, Server
from soak import Soak
from support import eventually, own

from towpath.errors import Unavailable
from towpath.home import Home
from towpath.node import upkeep
from towpath.node.node import Node

pytestmark = pytest.mark.xdist_group("faults")  # Or its long tests would start last, and run alone.

GATED = {"name": "gated", "concurrency": 1, "steps": [own("note", "before"), own("gate"), own("note", "later")]}


def test_a_few_random_kills(own_server):
    soak = Soak(own_server, seed=7)
    assert soak.run(kills=6)["server"] >= 3
    soak.check()


def test_a_shutdown_drains_what_runs_and_keeps_what_waits(own_server):
    server = own_server.up()
    server.apply(GATED)
    running, waiting = server.client.run("gated"), server.client.run("gated")
    server.reached()
    server.process.terminate()
    eventually(lambda: server.http.get(server.url + "/healthz").status_code == 503)
    with pytest.raises(Unavailable):
        server.client.run("gated")
    server.write("gate", "")
    assert server.process.wait(30) == 0
    assert [server.json("status", run.id)["status"] for run in (running, waiting)] == ["completed", "queued"]
    assert server.up().client.status(waiting.id, wait=True).status == "completed"


def test_a_run_that_outlasts_the_drain_goes_on_at_the_next_start(tmp_path):
    with closing(Server(tmp_path, "--drain", "0.1")) as server:
        server.up().apply(GATED)
        run, other = server.client.run("gated"), server.client.run("gated")
        server.reached()
        assert server.down() == 0
        assert server.json("status", run.id)["reason"] == "It goes on when the server is started."
        assert server.json("cancel", other.id)["status"] == "cancelled"
        server.write("gate", "")
        assert [step.attempts for step in server.up().client.status(run.id, wait=True).steps] == [1, 2, 1]


def test_publishing_that_was_recorded_is_finished_after_a_crash(own_server):
    server = own_server.up()
    server.write("in.csv", "a\n1\n")
    steps = [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "write", "with": {"path": "out.csv"}}]
    server.apply({"name": "w", "steps": [*steps, own("gate", after=[])]})
    run = server.client.run("w")
    eventually(lambda: server.client.status(run.id).steps[1].status == "completed")
    server.down(signal.SIGKILL)
    assert not (server.folder / "out.csv").exists()
    (server.folder / "in.csv").unlink()
    server.write("gate", "")
    assert server.up().client.status(run.id, wait=True).status == "completed"
    assert server.read("out.csv") == "a\n1\n"


def test_a_server_outlasts_a_store_that_cannot_be_written(own_server):
    server = own_server.up()
    server.apply(GATED)
    run = server.client.run("gated")
    server.reached()
    process = psutil.Process(server.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (1024, psutil.RLIM_INFINITY))
    with pytest.raises(Unavailable, match="store"):
        server.client.run("gated")
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    server.write("gate", "")
    assert server.client.status(run.id, wait=True).status == "completed"
    assert [each.id for each in server.client.runs()] == [run.id]


def test_spool_and_logs_expire_while_records_and_rejects_stay(project):
    project.write("in.csv", "a\n1\nx\n")
    project.define(
        [{"uses": "input"}, {"uses": "filter", "with": {"where": "a > 0"}, "on_error": "reject"}, {"uses": "output"}]
    )
    project.json("run", "workflow.yaml", "-i", "in.csv")

    async def expire(days):
        node = Node(Home(project.folder / ".towpath"))
        await upkeep.do_shipped_chores(node, time.time() + days * 86400)
        await node.close()

    asyncio.run(expire(6))
    assert project.cli("download", "last").stdout == "a\n1\n"
    asyncio.run(expire(31))
    assert "expired" in project.cli("download", "last", status=1).stderr
    assert (project.json("logs", "last"), project.json("status", "last")["status"]) == ([], "completed")
    assert '"a":"x"' in project.cli("rejects", "last").stdout


def test_schemathesis_finds_no_server_error(own_server):
    server = own_server.up()
    server.apply({"name": "w", "steps": [own("note")], "triggers": [{"cron": "@yearly"}]})
    server.client.run("w", wait=True)
    known = {"kind": "workflow", "name": "w", "id": "last"}
    server.write("schemathesis.toml", "[parameters]\n" + "".join(f'"path.{k}" = "{v}"\n' for k, v in known.items()))
    options = "--checks not_a_server_error --max-examples 8 --seed 1 --phases coverage,fuzzing --no-color"
    program = "import gc; gc.set_threshold(100_000); from schemathesis.cli import schemathesis; schemathesis()"
    command = [sys.executable, "-c", program, "run", server.url + "/openapi.json", *options.split()]
    command += ["--header", f"Authorization: Bearer {ADMIN_TOKEN}"]
    # A generated alert or provider could name any host.
    command += ["--exclude-operation-id-regex", "^test_(alert|sign_on)$"]
    result = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-6000:]
    assert server.client.whoami().name == "admin"
