import shutil
import signal
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from postgres_store import shared_server
from serving import Server
from support import Project

from towpath.data.interfaces import interface
from towpath.executors.cluster.certificates import make_certificates
from towpath.home import Home
from towpath.node.doctor import examination, machine, needs
from towpath.planning.catalog import interface_schemas
from towpath.store.opening import connect
from towpath.views.workers import Cluster, Worker


def faults(checks):
    checks = [each if isinstance(each, dict) else each.model_dump() for each in checks]
    return {each["name"]: f"{each['status']}: {each['finding']} {each['advice']}" for each in checks if each["advice"]}


def test_each_fault_is_found_with_what_to_do(tmp_path, database):
    make_certificates(tmp_path / "certificates", days=5)
    with closing(Server(tmp_path, env=database)) as server:
        assert "There is no home" in server.cli("doctor", status=1, env=database).stdout
        checks = server.up().json("doctor", env=database)
        assert faults(checks) == {}
        assert ("clock" in [each["name"] for each in checks]) == bool(database["TOWPATH_DATABASE_URL"])
        assert server.request("GET", "/doctor", "designer").status_code == 403

        read = {"uses": "read", "with": {"path": "${refs.folder}/a.csv"}}
        mask = {"uses": "pseudonymise", "with": {"columns": ["a"], "key": "${secrets.absent}"}}
        server.apply({"name": "needy", "triggers": [{"cron": "0 3 1 1 *"}], "steps": [read, mask]})
        server.client.set_secret("present", "a value")
        (key := tmp_path / ".towpath/keys/node.key").chmod(0o644)
        shutil.rmtree(tmp_path / ".towpath/spool/uploads")
        obstacle = server.write(".towpath/spool/uploads", "")
        found = faults(server.client.doctor())
        obstacle.unlink()
        assert found.keys() == {"home", "spool", "secrets", "references"}
        assert f"chmod go= {key}" in found["home"]
        assert "absent (for workflow needy)" in found["secrets"]
        key.chmod(0o600)

        server.process.send_signal(signal.SIGSTOP)
        assert "has not answered" in faults(server.json("doctor", "--timeout", 1, status=1, env=database))["server"]
        server.down(signal.SIGKILL)
        env = database | {"TOWPATH_CERTIFICATES": str(tmp_path / "certificates")}
        found = faults(server.json("doctor", status=1, env=env))
        assert found["server"].startswith("warning: None runs, so no trigger fires for needy")
        assert found["cluster certificates"].startswith("warning")
        key.write_bytes(b"x" * 32)
        assert "Put the original file back" in server.cli("doctor", status=1, env=database).stdout


def test_a_newer_store_is_refused_and_left_alone(tmp_path, database):
    project, url = Project(tmp_path, None), database["TOWPATH_DATABASE_URL"] or None
    (home := Home(tmp_path / ".towpath", url)).create()
    with closing(connect(home.store)) as store:
        store.write("UPDATE towpath_version SET number = 999" if url else "PRAGMA user_version = 999")
        for command in (["serve", "--port", 0], ["runs"], ["doctor"]):
            answer = project.cli(*command, status=1, env=database)
            assert "was written by a newer Towpath" in answer.stdout + answer.stderr
        assert store.rows("SELECT number FROM towpath_version" if url else "PRAGMA user_version") == [(999,)]
        assert store.rows("SELECT * FROM users") == []


def test_a_damaged_store_and_a_full_disk(tmp_path, monkeypatch):
    (home := Home(tmp_path / ".towpath")).create()
    connect(home.store).close()
    with home.store_file.open("r+b") as file:
        file.seek(4096 * 5)
        file.write(b"\xff" * 4096)
    free = shutil.disk_usage(tmp_path).free
    monkeypatch.setattr(machine, "_LEAST_FREE", 2 * free)
    monkeypatch.setattr(machine, "_AMPLE_FREE", 3 * free)
    assert faults(machine.check_machine(home)).keys() == {"store", "disk"}


@pytest.mark.parametrize("ahead", [-40, 40])
def test_a_clock_is_held_against_postgresqls(tmp_path, monkeypatch, ahead):
    (home := Home(tmp_path / ".towpath", shared_server().url(tmp_path))).create()
    monkeypatch.setattr(machine, "time", SimpleNamespace(time=lambda: time.time() + ahead))
    assert faults(machine.check_machine(home))["clock"].startswith("failed: It differs from the database's by")


def test_a_missing_extra_is_named(project, monkeypatch):
    declared = {kind.extra: kind.client for kind in map(interface, interface_schemas()) if kind.extra}
    assert declared.items() < needs.CLIENTS.items()
    project.client.apply(
        project.define(
            {
                "kind": "resource",
                "name": "doctors-topic",
                "interface": "kafka",
                "brokers": "a.invalid",
                "topic": "calls",
            }
        )
    )
    monkeypatch.setitem(needs.CLIENTS, "kafka", "not_installed")
    assert "pip install 'towpath[kafka]'" in faults(project.client.doctor())["extras"]
    project.client.delete("resource", "doctors-topic")


def test_a_cluster_needs_its_scheduler_and_usable_workers():
    def found(*workers, problem=None):
        workers = [Worker(name="local", state="ready"), *workers]
        cluster = Cluster(scheduler="tls://a.invalid:8786", problem=problem, default_worker="local", workers=workers)
        return faults(examination.check_cluster(cluster))

    assert found(Worker(name="a", state="ready")) == {}
    assert found()["cluster workers"].startswith("warning")
    assert (
        "b: Another version."
        in found(Worker(name="b", state="unavailable", problem="Another version."))["cluster workers"]
    )
    assert found(problem="It is away.").keys() == {"scheduler"}
