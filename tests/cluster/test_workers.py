"""Stages on real Dask workers."""

import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from clusters import Cluster
from deploying import OUTPUT, Endpoint, derive
from support import eventually, is_gone, own, paths_in, step_of

from towpath.errors import Conflict, Forbidden, NotFound
from towpath.executors.cluster.certificates import make_certificates

READ = {"uses": "read", "with": {"path": "shared/in.csv"}}


def write(path):
    return {"uses": "write", "with": {"path": path}}


def workers_of(run):
    assert run.status == "completed", run.error
    assert {step.attempts for step in run.steps} == {1}
    return [step.worker for step in run.steps]


def holding(server, name, **keys):
    """A run, the worker that holds its first attempt, and the process there."""
    steps = [READ, own("hold", settings={"name": str(server.folder / name)}), write(f"shared/{name}.csv")]
    server.apply({"name": name, "steps": steps} | keys)
    run = server.client.run(name, wait=False)
    eventually((server.folder / f"{name}.1").exists)
    eventually(lambda: step_of(server.client.status(run.id), "hold").status == "running")
    return run, step_of(server.client.status(run.id), "hold").worker, int(server.read(f"{name}.1"))


def test_steps_workflows_and_groups_go_where_they_ask_and_code_travels(server):
    source = server.code("def where() -> None: ...", "travels.py")
    steps = [READ, own("double", worker="b"), write("shared/doubled.csv"), {"uses": "travels.py:where"}]
    member = {"name": "member", "steps": [own("nothing"), own("nothing", "near", worker="local")]}
    group = {"kind": "group", "name": "all", "members": ["member"], "worker": "b"}
    server.apply({"name": "placed", "worker": "a", "steps": steps}, member, group)
    source.unlink()
    assert workers_of(run := server.client.run("placed", wait=True)) == ["a", "b", "a", "a"]
    assert server.read("shared/doubled.csv") == "id\n007\n007\n"
    assert "doubling" in server.log(run)
    assert workers_of(server.client.run("all", wait=True)) == ["local"]
    assert workers_of(server.client.status(server.ended("member")[0].id)) == ["b", "local"]


def test_unchanged_definitions_spread_out_and_keep_the_servers_files_at_the_server(server):
    fan = [own("nothing", f"s{number}", after=[]) for number in range(200)]
    assert set(workers_of(server.run(fan))) == {"a", "b"}
    server.write("private.csv", "id\n1\n")
    steps = [{"uses": "read", "with": {"path": "private.csv"}}, own("double"), write("private-out.csv")]
    read, doubled, written = workers_of(server.run(steps))
    assert (read, doubled in "ab", written) == ("local", True, "local")
    error = server.run({"worker": "a", "steps": steps}).error
    assert f"'read' needs {server.folder}/private.csv on the server's machine, which the worker 'a' does not" in error
    (server.folder / "shared" / "link.csv").symlink_to(server.folder / "private.csv")
    assert workers_of(server.run([{"uses": "read", "with": {"path": "shared/link.csv"}}])) == ["local"]


@pytest.mark.parametrize("link", ["one/b.csv", "two"])
def test_a_glob_skips_no_link_that_leads_nowhere_on_the_worker(server, link):
    folder = server.write(f"shared/links-{len(link)}/one/a.csv", "id\n1\n").parent.parent
    (folder / link).symlink_to(server.folder / "only-at-the-server")
    error = server.run([{"uses": "read", "with": {"path": f"shared/{folder.name}/*/*.csv"}}]).error
    assert f"{folder / link} leads out of the worker's shared folders" in error


@pytest.mark.parametrize("name", ["worker.pem", "tls.KEY"])
def test_a_designer_reads_no_key_in_a_shared_folder(server, name):
    server.write(f"shared/{name}", "key\nplanted\n")
    steps = [{"uses": "read", "with": {"path": f"shared/{name}", "format": "csv"}}]
    server.apply({"name": "prying", "worker": "a", "steps": steps}, client=server.as_role("designer"))
    assert "may hold a key" in server.client.run("prying", wait=True).error


def test_a_step_waits_while_its_log_piles_up_and_loses_no_line(server):
    run = server.run([own("chatter", settings={"name": str(server.folder / "chatter")})], wait=False)
    eventually((server.folder / "chatter.reached").exists)
    server.process.send_signal(signal.SIGSTOP)
    server.write("chatter", "")
    time.sleep(0.5)
    has_waited = not (server.folder / "chatter.done").exists()
    server.process.send_signal(signal.SIGCONT)
    assert has_waited
    assert workers_of(server.client.status(run.id, wait=True)) in (["a"], ["b"])
    assert [line.text.split()[0] for line in server.client.logs(run.id) if line.printed] == list(map(str, range(500)))


def test_an_embedded_database_stays_at_the_server(server):
    resource = {"kind": "resource", "name": "duck", "interface": "duckdb", "path": "shared/a.duckdb", "table": "t"}
    steps = [READ, {"uses": "write", "with": {"resource": "duck"}}]
    server.apply(resource, {"name": "load", "steps": steps}, {"name": "load-far", "steps": steps, "worker": "a"})
    assert workers_of(server.client.run("load", wait=True)) == ["local", "local"]
    assert "which only the server can" in server.client.run("load-far", wait=True).error


def test_files_are_collected_in_order_on_several_workers(server):
    for number in range(6):
        server.write(f"shared/inbox/{number}.csv", f"id\n{number}\n0\n")
    inbox = {"kind": "resource", "name": "inbox", "interface": "file", "path": "shared/inbox/*.csv"}
    steps = [
        {"uses": "collect", "with": {"resource": "inbox", "archive": "shared/done", "settle": "1ms"}},
        {"uses": "deduplicate", "id": "once", "with": {"keys": ["id"], "within": "1d"}},
        write("shared/out/${batch.sequence}.csv"),
    ]
    server.apply(inbox, {"name": "mediate", "steps": steps})
    assert (run := server.client.run("mediate", wait=True)).status == "completed", run.error
    assert [path.read_text() for path in sorted((server.folder / "shared/out").iterdir())] == [
        f"id\n{number}\n" for number in range(6)
    ]
    files = [server.client.status(each.id) for each in server.client.runs("mediate") if each.batch]
    assert {worker for each in files for worker in workers_of(each)} == {"a", "b"}


def test_a_step_for_an_absent_worker_says_so_and_can_be_cancelled(server):
    run = server.run([own("nothing", worker="label:us")], wait=False)
    eventually(lambda: "No connected worker has the label 'us'" in server.client.status(run.id).steps[0].reason)
    server.client.cancel(run.id)
    assert server.client.status(run.id, wait=True).status == "cancelled"
    assert "The worker 'c' is not connected" in server.run([own("nothing", worker="c")], dry_run=True).error


def test_without_a_cluster_only_a_named_worker_is_an_error(project):
    project.code("def nothing() -> None: ...")
    assert workers_of(project.run([own("nothing", worker="least_load")])) == ["local"]
    assert "takes a server with a cluster" in project.run([own("nothing", worker="label:eu")]).error


def test_a_cancel_ends_the_process_on_the_worker(server):
    run, worker, pid = holding(server, "cancelled")
    assert f"{worker}  " in (line := next(each for each in server.cli("workers").stdout.split("\n") if "/hold" in each))
    assert "cancelled/hold" in line
    metrics = server.request("GET", server.url + "/metrics", "viewer").text
    for metric in ("scheduler_up", *(f'cluster_worker_{what}{{worker="{worker}"}}' for what in ("up", "stages"))):
        assert f"towpath_{metric} 1.0" in metrics
    server.client.cancel(run.id)
    assert server.client.status(run.id, wait=True).status == "cancelled"
    assert is_gone(pid)


def test_a_drained_worker_finishes_its_steps_and_hands_over_its_deployment(cluster, server):
    endpoint = Endpoint(server, "rate")
    listen = {"uses": "listen", "with": {"port": endpoint.port, "token": "${secrets.token}"}}
    for factor in (2, 3):
        steps = [listen, derive(charge=f"seconds * {factor}"), OUTPUT]
        server.apply({"name": "rate", "mode": "realtime", "worker": "label:eu", "steps": steps})
        assert server.client.deploy("rate", wait=True).health == "healthy"
    [first] = [name for name, each in cluster.workers().items() if each.running]
    run, _, _ = holding(server, "drained", worker=first)
    with pytest.raises(Forbidden):
        server.as_role("viewer").drain_worker(first)
    assert server.as_role("operator").drain_worker(first).state == "draining"
    eventually(lambda: [work.workflow for work in cluster.workers()["ab".replace(first, "")].running] == ["rate"])
    eventually(lambda: endpoint.state.health == "healthy")
    assert endpoint.state.traffic.address.endswith(f":{endpoint.port} on the worker {'ab'.replace(first, '')}")
    assert endpoint.post({"seconds": 2}) == (200, {"seconds": 2, "charge": 6})
    server.write("drained.1.go", "")
    assert "is drained" in server.cli("drain", first).stderr
    eventually(lambda: "It is drained." in (step_of(server.client.status(run.id), "write").reason or ""))
    server.client.resume_worker(first)
    assert workers_of(server.client.status(run.id, wait=True)) == [first] * 3
    server.client.stop("rate")
    for name, refusal in (("local", Conflict), ("c", NotFound)):
        with pytest.raises(refusal):
            server.client.drain_worker(name)


def test_a_frozen_workers_stage_ends_before_it_starts_elsewhere(cluster, server):
    run, worker, pid = holding(server, "frozen")
    cluster.processes[worker].send_signal(signal.SIGSTOP)
    eventually((server.folder / "frozen.2").exists)
    assert is_gone(pid)
    cluster.processes[worker].send_signal(signal.SIGCONT)
    server.write("frozen.2.go", "")
    assert step_of(run := server.client.status(run.id, wait=True), "hold").worker == "ab".replace(worker, "")
    assert server.read("shared/frozen.csv") == "id,attempt\n007,2\n"
    assert f"The worker '{worker}' was lost. Trying again." in server.log(run)


def test_the_late_result_of_a_frozen_machine_is_refused(cluster, server):
    run, worker, pid = holding(server, "late")
    main = psutil.Process(cluster.processes[worker].pid)
    machine = [main, *main.children(recursive=True)]
    for process in machine:
        with suppress(psutil.NoSuchProcess):  # Idle ones retire.
            process.suspend()
    eventually((server.folder / "late.2").exists)
    server.write("late.1.go", "")
    # The stage wakes first, so that it gets to finish before its lease is looked at.
    (stage := psutil.Process(pid)).resume()
    eventually(
        lambda: any("-1-" in path.name for path in paths_in(server.folder, f".towpath/spool/runs/*/work/**/{run.id}-*"))
    )
    for process in (each for each in machine if each != stage):
        with suppress(psutil.NoSuchProcess):  # Their forker ends them as soon as it wakes.
            process.resume()
    eventually(lambda: is_gone(pid))
    server.write("late.2.go", "")
    assert step_of(server.client.status(run.id, wait=True), "hold").attempts == 2
    assert server.read("shared/late.csv") == "id,attempt\n007,2\n"


def test_work_goes_on_when_a_worker_and_the_scheduler_are_killed(cluster, server):
    run, worker, pid = holding(server, "killed")
    cluster.end(worker)
    eventually(lambda: is_gone(pid))
    cluster.end("scheduler")
    eventually(lambda: "cannot be reached" in (step_of(server.client.status(run.id), "hold").reason or ""))
    cluster.start_scheduler()
    server.write("killed.2.go", "")
    assert server.client.status(run.id, wait=True).status == "completed"
    assert server.read("shared/killed.csv") == "id,attempt\n007,2\n"
    cluster.start_worker(worker, *cluster.options)


def test_a_worker_of_another_version_is_refused(cluster, server):
    site = server.write("site/towpath-9.9.dist-info/METADATA", "Name: towpath\nVersion: 9.9\n").parent.parent
    cluster.start("newer", "worker", cluster.address, "--name", "newer", env={"PYTHONPATH": str(site)})
    eventually(lambda: "'newer' gets no work. It has Towpath 9.9, and the server has" in server.read("server.log"))
    assert cluster.workers()["newer"].state == "unavailable"
    cluster.end("newer")


def test_only_the_clusters_certificates_get_in_and_no_other_port_is_open(cluster, server, tmp_path):
    make_certificates(tmp_path, 1)
    host, port = cluster.address.split(":")

    def greeting(certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            context.load_cert_chain(certificate)
        try:
            with socket.create_connection((host, port), 10) as plain, context.wrap_socket(plain) as secured:
                return secured.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    assert greeting(server.folder / "certificates" / "worker.pem")
    assert not greeting(tmp_path / "worker.pem")
    assert not greeting(None)
    assert (tmp_path / "worker.pem").stat().st_mode & 0o077 == 0
    for name in ("scheduler", "a"):
        sockets = psutil.Process(cluster.processes[name].pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert "must use mutual TLS" in server.cli("cluster", "worker", f"tcp://{cluster.address}", status=2).stderr


def test_a_cluster_that_dask_itself_started_works_too(tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        folder, server = tmp_path / "certificates", cluster.server
        common = ["--tls-ca-file", folder / "ca.pem", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker = ["worker", f"tls://{cluster.address}", "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1"]
        commands = {
            "scheduler": ["scheduler", "--host", f"tls://{cluster.address}"],
            "worker": [*worker, "--name", "theirs", "--resources", "gpu=1"],
        }
        for name, arguments in commands.items():
            command = [
                Path(sys.executable).with_name("dask"),
                *arguments,
                *common,
                "--tls-cert",
                folder / f"{name}.pem",
            ]
            cluster.adopt(name, subprocess.Popen(command, stderr=subprocess.DEVNULL))
        server.up()
        steps = [own("note", f"s{number}", {"file": str(tmp_path / "notes")}, after=[]) for number in range(3)]
        assert workers_of(server.run({"worker": "label:gpu", "steps": steps})) == ["theirs"] * 3
