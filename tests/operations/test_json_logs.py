import json
import subprocess
import sys
from contextlib import closing

from serving import Server
from support import own

NOISY = """
import logging, os, threading, time, warnings
from towpath import logs

logs.configure()
print("from print")
os.system("echo from a child; echo and its error >&2")
warnings.warn("from a warning")
(thread := threading.Thread(target=int, args=["planted"])).start()
thread.join()
input()
{}["planted"]
"""


def test_a_server_logs_events_and_neither_links_nor_values(tmp_path):
    with closing(Server(tmp_path, "--log-format", "json", env={"TOWPATH_ADMIN_TOKEN": ""})) as server:
        server.up()
        server.code('def leak() -> None:\n    print("planted")\n    raise ValueError("planted")')
        server.define([own("leak")])
        run = server.json("run", "workflow.yaml", status=1)
        server.cli("secret", "set", "key", stdin="planted")
        assert server.http.post("/login", json={"name": "planted", "password": "planted"}).status_code == 401
        refused = server.cli("serve", "--port", 0, status=1, env={"TOWPATH_LOG_FORMAT": "json"})
        assert "Another server" in json.loads(refused.stderr)["message"]
        assert server.down() == 0
    log = server.read("server.log")
    assert "planted" not in log
    assert "towpath_" not in log
    events = {each["event"]: each for each in map(json.loads, log.splitlines())}
    assert events.keys() == {
        *("server.started", "server.stopping", "server.stopped", "login.needed", "login.failed"),
        *("run.started", "run.ended", "audit", "output"),
    }
    assert events["server.started"]["url"] == server.url
    assert (events["run.ended"]["run"], events["run.ended"]["status"]) == (run["id"], "failed")


def test_whatever_a_process_prints_follows_the_format():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", NOISY], env={"TOWPATH_LOG_FORMAT": "json"}, text=True, **pipes
    ) as process:
        lines = [process.stderr.readline() for _ in range(5)]
        process.stdin.write("\n")
        process.stdin.close()
        lines += process.stderr.readlines()
        assert process.stdout.read() == ""
    entries = list(map(json.loads, lines))
    assert {each["message"] for each in entries if each["event"] == "output"} == {
        "from print",
        "from a child",
        "and its error",
    }
    assert [each["exception"] for each in entries if each["event"] == "error"] == ["ValueError", "KeyError"]
    assert "planted" not in "".join(lines)
