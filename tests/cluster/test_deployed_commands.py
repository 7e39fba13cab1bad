"""Programs that keep running on workers, and their teardown."""

import signal
from itertools import count

import pytest
from support import eventually, step_of

_numbers = count()
NOTE = 'parent() { cut -d" " -f4 /proc/$1/stat; }; echo $0 $(parent $(parent $PPID)) >> "$SETTING_LEDGER"'
"""Its worker is the parent of the forker of the process that has started it."""
SERVICE = f"""
kind: service
name: daemon
command: [sh, -c, '{NOTE}; exec sleep 600', start]
params: {{ledger: {{}}}}
keep_running: true
health: {{command: ["true"]}}
teardown: [sh, -c, '{NOTE}', undo]
"""


@pytest.fixture
def deploy(cluster, server):
    name = f"stack-{next(_numbers)}"

    workers = {str(process.pid): worker for worker, process in cluster.processes.items()}

    def ledger():
        lines = map(str.split, server.read(f"shared/{name}").splitlines())
        return [f"{what} {workers.get(pid)}" for what, pid in lines]

    def deploy(worker):
        server.cli("apply", server.write("shared/daemon.yaml", SERVICE))
        server.write(f"shared/{name}", "")
        server.apply({"name": name, "worker": worker, "steps": [{"uses": "daemon", "with": {"ledger": name}}]})
        deployment = server.client.deploy(name, wait=True)
        assert deployment.health == "healthy", deployment.error
        eventually(ledger)
        return name, deployment.run, ledger

    return deploy


def test_a_program_that_has_moved_is_undone_on_both_workers(server, deploy):
    name, run, ledger = deploy("label:eu")
    first = step_of(server.client.status(run), "daemon").worker
    other = "ab".replace(first, "")
    server.client.drain_worker(first, wait=True)
    eventually(lambda: len(ledger()) == 2)
    server.client.stop(name)
    server.client.resume_worker(first)
    assert ledger() == [f"start {first}", f"start {other}", f"undo {other}", f"undo {first}"]


def test_a_worker_that_has_left_is_named_as_not_undone(cluster, server, deploy):
    name, run, ledger = deploy("label:eu")
    first = step_of(server.client.status(run), "daemon").worker
    assert cluster.end(first, signal.SIGTERM) == 0
    eventually(lambda: len(ledger()) == 2)
    server.client.stop(name)
    cluster.start_worker(first, *cluster.options)
    teardown = step_of(server.client.status(run), "daemon_teardown")
    assert teardown.status == "completed"
    assert f"has also run on the worker '{first}', and is not undone there" in teardown.warning


def test_a_restarted_server_knows_where_to_undo_what_waits_for_its_worker(server, deploy):
    name, run, ledger = deploy("a")
    server.client.drain_worker("a")
    server.down()
    server.up()
    eventually(lambda: "It is drained" in (step_of(server.client.status(run), "daemon").reason or ""))
    server.client.stop(name)
    server.client.resume_worker("a")
    assert ledger() == ["start a", "undo a"]
