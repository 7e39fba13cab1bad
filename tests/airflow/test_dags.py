"""Exported DAGs in real Airflow, which reaches a real server through a front that can lose answers."""

import json
import os
import subprocess
import threading
from contextlib import closing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import ROOT

from towpath.errors import Conflict, Invalid

PYTHON = ROOT / ".venv" / "airflow" / "bin" / "python"
TEXT = '\'\'\'""" {{ 7 * 7 }} {% x %} \\ \n\r\u2028 é # coding: utf-7 ");raise SystemExit#.md'
AT = "2026-03-01T23:30:00+00:00"
DAEMON = {"kind": "service", "name": "daemon", "command": ["sleep", "600"], "keep_running": True}


def note(text, file):
    return {"uses": "steps.py:note", "with": {"text": text, "file": file}}


class Relay(BaseHTTPRequestHandler):
    """Each request that changes something meets the next of the server's `faults`."""

    def relay(self):
        body, faults = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.faults
        fault = faults.pop(0) if faults and self.command != "GET" else None
        status, content = 503, b'{"detail": "This server stands by."}'
        if fault != "standby":
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            answer = self.server.towpath.http.request(
                self.command, self.server.towpath.url + self.path, content=body, headers=headers
            )
            status, content = answer.status_code, answer.content
        if callable(fault):
            fault()
        elif fault != "lost":
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *arguments):
        pass


class Airflow:
    def __init__(self, server, folder):
        self.server, self.dags, self._log = server, folder / "dags", folder / "log"
        self.front = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
        self.front.towpath, self.front.faults, port = server, [], self.front.server_port
        self.url = f"http://127.0.0.1:{port}"
        threading.Thread(target=self.front.serve_forever, args=[0.02], daemon=True).start()
        # Without patience, every fault ends a try, and it is Airflow that tries again.
        connection = {"conn_type": "http", "host": "127.0.0.1", "port": port, "password": server.token("operator")}
        environment = {
            "PATH": os.environ["PATH"],
            "AIRFLOW_HOME": str(folder),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "OTEL_SDK_DISABLED": "true",
            "AIRFLOW_CONN_TOWPATH": json.dumps(connection | {"extra": {"patience": 0}}),
            "AIRFLOW_CONN_PAIR": json.dumps(connection | {"extra": {"standby": server.url}}),
        }
        with self._log.open("w") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command = [PYTHON, Path(__file__).with_name("driver.py")]
            self._process = subprocess.Popen(command, env=environment, cwd=folder, text=True, **streams)

    def export(self, workflow, **options):
        """In place of the one before, since Airflow parses all files for every run."""
        self.dags.mkdir(exist_ok=True)
        exported = self.server.as_role("viewer").export_airflow(workflow, **options)
        for old in self.dags.glob("*.py"):
            old.unlink()
        (self.dags / exported.file).write_text(exported.text)

    def run(self, dag, *faults, **options):
        self.front.faults[:] = faults
        print(json.dumps({"dag": dag} | options), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, self.log()
        assert not self.front.faults, self.log()
        return json.loads(answer)

    def log(self):
        return self._log.read_text()

    def close(self):
        self._process.kill()
        self._process.communicate()
        self.front.shutdown()
        self.front.server_close()
        assert self.server.token("operator") not in self.log()


@pytest.fixture(scope="module")
def airflow(server, tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip("Airflow is not installed: make .venv/airflow/ready")
    with closing(Airflow(server, tmp_path_factory.mktemp("airflow"))) as airflow:
        yield airflow


def test_retries_start_no_second_run_and_text_stays_text(server, airflow):
    params = {
        "text": {"default": TEXT, "description": TEXT},
        "rate": {"type": "number", "default": "1.10"},
        "count": {"type": "integer"},
        "kind": {"type": "choice", "choices": ["a", TEXT], "default": None},
        "day": {"type": "date", "default": "2026-01-31"},
        "shape": {"type": "object", "default": {TEXT: [1.5, None]}, "schema": {"required": [TEXT]}},
    }
    steps = [note("${run.scheduled_at} ${params.count}", "once")]
    server.apply({"name": "café", "description": TEXT, "params": params, "steps": steps})
    airflow.export("café", timezone="Europe/Brussels")
    result = airflow.run("xn.caf-dma", "standby", "lost", conf={"count": 3}, at=AT)
    [run] = server.client.runs("café")
    assert result["run"] == {"state": "success", "tries": 3, "link": f"{airflow.url}/runs/{run.id}"}
    assert result["description"] == TEXT
    assert run.params == {name: each.get("default", 3) for name, each in params.items()}
    assert server.read("once") == "2026-03-02T00:30:00+01:00 3\n"


def test_a_failed_tick_fails_the_task_at_once_also_through_the_standby(server, airflow):
    server.apply({"name": "broken", "steps": [{"uses": "steps.py:boom"}]})
    airflow.export("broken", cron="30 23 * * *", connection="pair")
    result = airflow.run("broken", "lost", at=AT, scheduled=True)
    [run] = server.client.runs("broken")
    assert result["run"] == {"state": "failed", "tries": 1, "link": f"{server.url}/runs/{run.id}"}
    assert (run.trigger, run.scheduled_at.isoformat()) == ("cron", AT)
    assert f"Run {run.id} is failed. {run.error[:20]}" in airflow.log()


def test_it_deploys_and_a_retried_teardown_spares_a_later_deployment(server, airflow):
    server.apply(DAEMON, {"name": "stack", "steps": [{"uses": "daemon"}, note("undone", "stack") | {"when": "always"}]})
    airflow.export("stack")
    result = airflow.run("stack", "lost")
    [first] = server.client.deployments("stack")
    assert result["deploy"] == {"state": "success", "tries": 2, "link": f"{airflow.url}/runs/{first.run}"}
    assert first.health == "healthy"
    result = airflow.run("stack_teardown", lambda: server.client.deploy("stack", wait=True))
    assert (result["state"], result["stop"]["tries"]) == ("success", 2)
    assert [run.finished_at is None for run in server.client.runs("stack")] == [True, False]
    assert server.read("stack") == "undone\n"
    server.client.stop("stack")


def test_a_deployments_key_outlasts_it(server):
    def deploy(**body):
        return server.request("POST", "/workflows/keyed/deployment", headers={"Idempotency-Key": "k"}, json=body)

    server.apply(DAEMON, {"name": "keyed", "steps": [{"uses": "daemon"}]})
    run = deploy().json()["run"]
    server.client.stop("keyed")
    assert (deploy().json()["run"], deploy().json()["health"]) == (run, "down")
    assert deploy(restart=True).status_code == 409
    assert server.client.deployments("keyed") == []


def test_only_a_shared_key_outlasts_a_change_of_token(server):
    def runs(key):
        asked = {"headers": {"Idempotency-Key": key}}
        return {server.request("POST", "/workflows/rekeyed/runs", role, **asked).json()["id"] for role in roles}

    roles = ("operator", "designer")
    server.apply({"name": "rekeyed", "steps": [note("ran", "rekeyed")]})
    assert (len(runs("shared:k")), len(runs("k"))) == (1, 2)


def test_a_tick_runs_once_whoever_fires_it(server):
    def tick(at, role="operator", **body):
        return server.request("POST", "/workflows/timed/ticks?wait=true", role, json={"scheduled_at": at} | body)

    workflow = {"name": "timed", "steps": [note("${run.scheduled_at}", "timed")]}
    server.apply(workflow | {"triggers": [{"cron": "* * * * * *"}]})
    own = server.ended("timed")[0]
    assert "would run twice" in tick(AT).json()["detail"]
    with pytest.raises(Conflict, match="would run twice"):
        server.client.export_airflow("timed", cron="@daily")
    exported = server.cli("export", "airflow", "timed")
    assert "schedule=None" in exported.stdout
    assert "has no schedule" in exported.stderr
    server.apply(workflow | {"suspend": [{"until": "2026-01-01T00:00"}]})
    assert tick(own.scheduled_at.isoformat()).json()["id"] == own.id
    assert tick(AT).json()["id"] == tick("2026-03-02T00:30:00+01:00", "designer").json()["id"]
    assert server.read("timed").count(AT) == 1
    assert "suspension window" in tick("2025-01-01T00:00:00Z").json()["reason"]
    now = datetime.now(UTC).isoformat()
    for mistake in ({"params": {"x": 1}}, {"timezone": "Mars"}, {"scheduled_at": "2026-03-01T00:00"}):
        assert tick(now, **mistake).status_code == 422
    assert tick(now, "viewer").status_code == 403
    server.request("POST", "/workflows/timed/pause")
    assert tick(now).json()["status"] == "skipped"


@pytest.mark.parametrize(
    ("workflow", "options", "message"),
    [
        ({"steps": [{"uses": "input"}, {"uses": "output"}]}, {}, "gives the step 'input' no data"),
        ({"params": {"table": {"type": "file"}}}, {}, "cannot choose a file for the parameter 'table'"),
        ({"params": {"x": {}}}, {"cron": "@daily"}, "gives the parameter 'x' no value"),
        ({}, {"cron": "* * * * * *"}, "no seconds"),
        ({}, {"cron": "nightly"}, "not a cron expression"),
        ({}, {"timezone": "Mars"}, "no time zone"),
        ({}, {"connection": "a'b"}, "only letters"),
        ({"steps": [{"uses": "daemon"}]}, {}, "'odd_teardown' has the name of the DAG"),
    ],
)
def test_what_could_not_work_is_not_exported(server, workflow, options, message):
    plain = {"steps": [note("", "odd")]}
    server.apply(DAEMON, plain | {"name": "odd_teardown"}, plain | {"name": "odd"} | workflow)
    with pytest.raises((Conflict, Invalid), match=message):
        server.client.export_airflow("odd", **options)
