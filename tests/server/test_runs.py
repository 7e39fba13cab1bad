import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from support import eventually, own

from towpath.errors import Conflict


def test_the_routes_of_the_interface(server):
    server.apply({"name": "plain", "params": {"n": {"type": "number"}}, "steps": [own("note")]})
    assert server.http.get(server.url + "/healthz").status_code == 200
    created = server.request("POST", "/workflows/plain/runs", json={"params": {"n": 1}})
    assert (created.status_code, created.json()["version"]) == (201, 1)
    run = server.request("GET", f"/runs/{created.json()['id']}?wait=true").json()
    assert (run["status"], run["error"], run["steps"][0]["id"], run["steps"][0]["rejected"]) == (
        "completed",
        None,
        "note",
        0,
    )
    assert server.request("POST", "/workflows/plain/runs", json={"params": {"n": "x"}}).status_code == 422
    assert server.request("POST", "/workflows/plan/runs").json()["detail"].endswith("Did you mean 'plain'?")


def test_an_idempotency_key_starts_one_run(server):
    server.apply({"name": "once", "params": {"n": {}}, "steps": [own("note", settings={"file": "once"})]})
    with ThreadPoolExecutor(8) as threads:
        runs = list(
            threads.map(lambda _: server.client.run("once", {"n": "1"}, idempotency_key="k", wait=True), range(8))
        )
    assert (len({run.id for run in runs}), server.read("once")) == (1, "\n")
    with pytest.raises(Conflict, match="other parameters"):
        server.client.run("once", {"n": "2"}, idempotency_key="k")


def test_upload_run_and_download(server):
    extra = {"id": "extra", "uses": "read", "with": {"path": "${params.more}"}}
    steps = [{"uses": "input"}, extra, {"uses": "union", "from": ["input", "extra"]}, {"uses": "output"}]
    server.apply({"name": "files", "params": {"more": {"type": "file"}}, "steps": steps})
    operator = server.as_role("operator")
    first, second = (operator.upload(f"{n}.jsonl", io.BytesIO(b'{"a":%d}' % n)) for n in (1, 2))
    run = operator.run("files", {"more": second}, inputs={"": first}, wait=True)
    server.client.download(run.id, "output", result := io.BytesIO())
    assert (run.outputs, result.getvalue()) == ({"output": "output.jsonl"}, b'{"a":1}\n{"a":2}\n')
    assert server.client.audit(action="download")[0].detail == f"{run.id} output"


def test_concurrency_and_priority(server):
    steps = [own("gate", settings={"name": "turn"}), own("note", settings={"text": "${params.n}", "file": "order"})]
    server.apply({"name": "single", "concurrency": 1, "params": {"n": {}}, "steps": steps})
    runs = [
        server.client.run("single", {"n": n}, priority=priority)
        for n, priority in zip("abcd", (0, 0, 5, 0), strict=True)
    ]
    waiting = server.client.status(runs[1].id)
    assert (waiting.status, waiting.reason) == ("queued", "'single' allows 1 run at a time.")
    assert server.client.cancel(runs[3].id).status == "cancelled"
    server.write("turn", "")
    server.ended("single", 4)
    assert server.read("order") == "a\nc\nb\n"


def test_a_pool_spans_workflows_and_can_be_widened(server):
    pool = {"kind": "pool", "name": "narrow", "slots": 1}
    server.apply(
        pool, *({"name": n, "steps": [own("gate", settings={"name": n}, pool="narrow")]} for n in ("p1", "p2"))
    )
    first = server.client.run("p1")
    server.reached("p1")
    second = server.client.run("p2")
    assert "slots of the pool 'narrow'" in server.client.status(second.id).steps[0].reason
    assert [(each.taken, each.waiting) for each in server.client.pools()] == [(1, 1)]
    server.apply(pool | {"slots": 2})
    server.reached("p2")
    assert [server.client.cancel(run.id).status for run in (first, second)] == ["cancelled"] * 2
    assert server.client.pools()[0].taken == 0


def test_live_status_logs_and_a_warning_for_a_slow_step(server):
    server.apply({"name": "live", "steps": [own("gate", settings={"name": "live"}, warn_after="100ms"), own("note")]})
    run, lines, seen = server.client.run("live"), [], []
    for update in server.client.follow(run.id):
        lines += update.logs
        seen.append([step.status for step in update.run.steps])
        if update.run.steps[0].warning:
            server.write("live", "")
    assert ["running", "queued"] in seen
    assert [(line.step, line.level) for line in lines] == [("gate", "warning"), ("gate", "info"), ("note", "info")]
    again = server.request("GET", f"/runs/{run.id}/events", headers={"Last-Event-ID": "2"})
    assert again.headers["Content-Type"].startswith("text/event-stream")
    assert [line["line"] for line in json.loads(again.text.partition("data:")[2])["logs"]] == [3]


def test_history_is_filtered_and_paged(server):
    server.apply({"name": "past", "params": {"ok": {"type": "boolean"}}, "steps": [own("boom", when="not :ok")]})
    ids = [server.client.run("past", {"ok": n != 1}, wait=True).id for n in range(3)]
    middle = datetime.now(UTC)
    ids += [server.client.run("past", {"ok": True}, wait=True).id for _ in range(2)]

    def listed(**filters):
        return [run.id for run in server.client.runs("past", **filters)]

    assert listed(limit=2) + listed(before=ids[3]) == ids[::-1]
    assert listed(status="failed") == [ids[1]]
    assert (listed(since=middle), listed(until=middle)) == (ids[:2:-1], ids[2::-1])


def test_metrics(server):
    server.apply({"name": "counted", "steps": [own("boom")]})
    assert 'status="failed",workflow="counted"} 0.0' in server.request("GET", server.url + "/metrics", "viewer").text
    server.client.run("counted", wait=True)
    text = eventually(lambda: server.request("GET", server.url + "/metrics", "viewer").text)
    assert 'towpath_runs_total{status="failed",workflow="counted"} 1.0' in text


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "kind", "status", "message"),
    [
        (b" " * (2**25 + 1), "json", 413, "Send data as an upload"),
        (iter([b" " * 2**20] * 33), "json", 413, "Send data as an upload"),
        (BOMB, "yaml", 422, "Aliases may add"),
        ("[" * 100_000, "json", 422, "64 levels"),
        ('{"a":' * 70 + "1" + "}" * 70, "json", 422, "64 levels"),
        (b'{"description": "\\ud800"}', "json", 422, "cannot be read"),
    ],
    ids=["large", "chunked", "aliases", "deep", "nested", "surrogate"],
)
def test_bodies_past_a_limit_are_refused(server, content, kind, status, message):
    answer = server.request(
        "PUT", "/definitions/workflow/x", content=content, headers={"Content-Type": f"application/{kind}"}
    )
    assert (answer.status_code, message in answer.json()["detail"]) == (status, True)
