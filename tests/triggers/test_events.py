import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from support import eventually, own

from towpath.errors import Forbidden, Invalid
from towpath.views.access import Role


def watching(name, *steps, **trigger):
    resource = {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"}
    triggers = [{"change": name, "settle": "300ms"} | trigger]
    return resource, {"name": name, "triggers": triggers, "steps": [{"uses": "input"}, *steps]}


def apply_first(server, *documents):
    server.apply(*documents)
    time.sleep(0.02)  # Files are stamped from a coarse clock, by which one written at once could be the older.


def rows_read(runs):
    return [run.steps[0].rows_out for run in runs]


def test_a_change_is_new_content_that_has_settled(server):
    path = server.write("feed.csv", "a\n1\n")
    time.sleep(0.05)
    server.apply(*watching("feed", settle="1s"))
    with path.open("a") as file:
        for _ in range(10):
            print(2, file=file, flush=True)
            time.sleep(0.15)
    assert rows_read(server.ended("feed")) == [11]
    stamp = path.stat()
    path.write_text(path.read_text())
    time.sleep(2.2)
    path.write_text(path.read_text().replace("2\n2\n", "333\n", 1))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert rows_read(server.ended("feed", 2)) == [11, 10]


def test_changes_during_a_run_cause_one_more(server):
    apply_first(server, *watching("busy", own("gate", settings={"name": "busy"})))
    server.write("busy.csv", "a\n1\n")
    server.reached("busy")
    server.write("busy.csv", "a\n1\n2\n")
    eventually(lambda: server.client.runs("busy", status="queued"))
    with closing(sqlite3.connect(server.folder / ".towpath/store.db")) as store:
        query = "SELECT content FROM cursors WHERE workflow = 'busy'"
        seen = store.execute(query).fetchall()
        server.write("busy.csv", "a\n1\n2\n3\n")
        eventually(lambda: store.execute(query).fetchall() != seen)
    server.write("busy", "")
    assert rows_read(server.ended("busy", 2)) == [1, 3] == rows_read(server.client.runs("busy")[::-1])


def test_a_change_while_the_server_is_down_causes_one_run(own_server):
    server = own_server.up()
    apply_first(server, *watching("down"))
    server.write("down.csv", "a\n1\n")
    server.ended("down")
    server.down(signal.SIGKILL)
    server.write("down.csv", "a\n1\n2\n")
    assert rows_read(server.up().ended("down", 2)) == [1, 2]


def test_a_loop_through_a_watched_file_stops(server):
    grow = {"uses": "derive", "with": {"columns": {"a": "a + 1"}}}
    apply_first(server, *watching("circle", grow, {"uses": "write", "with": {"resource": "circle"}}))
    server.write("circle.csv", "a\n1\n")
    first, second = server.ended("circle", 2)
    assert (first.status, second.status, server.read("circle.csv")) == ("completed", "skipped", "a\n2\n")
    assert second.reason.startswith("circle → circle is a loop")


def test_a_loop_that_is_meant_has_a_bounded_rate(server):
    server.apply({"name": "again", "triggers": [{"after": "again", "loop": "300ms"}], "steps": [own("note")]})
    server.client.run("again")
    runs = server.ended("again", 3)
    server.client.pause("again")
    assert (runs[2].started_at - runs[0].started_at).total_seconds() >= 0.6


def test_another_start_does_not_double_a_loop(server):
    server.apply({"name": "slowly", "triggers": [{"after": "slowly", "loop": "1h"}], "steps": [own("note")]})
    for _ in range(2):
        server.client.run("slowly", wait=True)
    skipped, _, waiting, _ = server.client.runs("slowly")
    assert (waiting.status, skipped.status) == ("queued", "skipped")
    assert waiting.id in skipped.reason
    server.client.cancel(waiting.id)


def test_after_hands_on_the_output(server):
    server.write("source.csv", "a\n007\n")
    first = [{"uses": "input", "with": {"path": "source.csv"}}, {"uses": "output", "with": {"path": "first.csv"}}]
    second = [{"uses": "input"}, {"uses": "output", "with": {"path": "second.csv"}}]
    server.apply(
        {"name": "first", "steps": first}, {"name": "second", "triggers": [{"after": "first"}], "steps": second}
    )
    server.client.run("first", dry_run=True, wait=True)
    server.client.run("first", wait=True)
    assert [run.status for run in server.ended("second")] == ["completed"]
    assert server.read("first.csv") == server.read("second.csv") == "a\n007\n"


def test_events(server):
    def listener(name, trigger, param):
        steps = [own("note", settings={"text": f"${{params.{param}}}", "file": name})]
        return {"name": name, "triggers": [trigger], "params": {param: {}}, "steps": steps}

    server.apply(
        listener("heard", {"event": "door.opened"}, "door"),
        {"name": "fails", "steps": [own("boom")]},
        listener("mourns", {"event": "run.failed", "of": "fails"}, "run"),
    )
    runs = [server.client.emit("door.opened", {"door": "front", "other": 1}, idempotency_key="k")[0] for _ in "ab"]
    assert (runs[0].id, server.client.status(runs[0].id, wait=True).status) == (runs[1].id, "completed")
    assert server.read("heard") == "front\n"
    assert "It could not start" in server.client.emit("door.opened")[0].error
    failed = server.client.run("fails", wait=True)
    server.ended("mourns")
    assert server.read("mourns") == failed.id + "\n"
    with pytest.raises(Forbidden):
        server.client.emit("run.failed")


def test_a_handler_of_failures_that_fails_does_not_feed_itself(server):
    server.apply(
        {"name": "ouroboros", "triggers": [{"event": "run.failed", "of": "ouroboros"}], "steps": [own("boom")]}
    )
    server.client.run("ouroboros")
    assert [run.status for run in server.ended("ouroboros", 2)] == ["failed", "skipped"]


def test_a_webhook_takes_rows_or_any_bytes(server):
    rows = [{"uses": "input"}, {"uses": "write", "with": {"path": "${params.to}.csv"}}]
    server.code("import shutil\ndef keep(*, source: str) -> None: shutil.copy(source, 'kept')", "keep.py")
    raw = [{"uses": "keep.py:keep", "with": {"source": "${params.body}"}}]
    server.apply(
        {"name": "rows", "triggers": [{"webhook": "rows"}], "params": {"to": {}}, "steps": rows},
        {"name": "raw", "triggers": [{"webhook": "raw"}], "params": {"body": {"type": "file"}}, "steps": raw},
    )
    token = server.client.create_token("sender", Role.OPERATOR, hook="rows")
    answer = server.http.post(f"/hooks/rows?to=hooked&wait=true&token={token}", json={"a": "007"})
    assert (answer.status_code, answer.json()["params"], server.read("hooked.csv")) == (
        202,
        {"to": "hooked"},
        "a\n007\n",
    )
    server.request("POST", "/hooks/raw?wait=true", content=b"\xff\x00<")
    assert (server.folder / "kept").read_bytes() == b"\xff\x00<"
    assert server.http.post(f"/hooks/raw?token={token}").status_code == 403
    assert server.http.get("/runs", headers={"Authorization": f"Bearer {token}"}).status_code == 403
    assert server.http.post(f"/hooks/raw?token={server.token('admin')}").status_code == 401
    server.client.pause("raw")
    assert server.request("POST", "/hooks/raw", content=b"x").status_code == 409
    with pytest.raises(Invalid, match="has this webhook already"):
        server.apply({"name": "rival", "triggers": [{"webhook": "raw"}], "steps": [own("note")]})


def test_a_new_listener_does_not_make_an_event_run_twice(server):
    def listener(name):
        return {"name": name, "triggers": [{"event": "again"}], "steps": [own("note")]}

    server.apply(listener("m"))
    [first] = server.client.emit("again", idempotency_key="k")
    server.apply(listener("b"))
    assert server.client.emit("again", idempotency_key="k")[1].id == first.id


def test_listeners_to_the_system_neither_multiply_nor_spin(own_server):
    server = own_server.up()
    hide = {"uses": "pseudonymise", "with": {"columns": "a", "key": "${secrets.absent}"}}
    unable = {"name": "unable", "steps": [{"uses": "read", "with": {"path": "a.csv"}}, hide]}
    unable["triggers"] = [{"event": "run.failed", "of": ["fails", "unable"], "loop": "1m"}]
    listeners = ({"name": f"l{n}", "triggers": [{"event": "run.failed"}], "steps": [own("boom")]} for n in range(3))
    server.apply({"name": "fails", "steps": [own("boom")]}, unable, *listeners)
    assert server.client.run("fails", wait=True).status == "failed"
    assert [len(server.ended(name)) for name in ("l0", "l1", "l2", "unable")] == [1, 1, 1, 2]
    assert len(server.client.runs()) == 6


def test_a_watched_pipe_blocks_no_other_trigger(server):
    os.mkfifo(server.folder / "a_pipe.csv")
    apply_first(server, *watching("a_pipe"), *watching("beside"))
    server.write("beside.csv", "a\n1\n")
    assert rows_read(server.ended("beside")) == [1]
