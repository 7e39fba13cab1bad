"""The operations behind the monitor, without a browser."""

from support import eventually, own


def overview(server):
    return server.request("GET", "/overview", "viewer").json()


def workflows_in(server, section):
    return [each["workflow"] for each in overview(server)[section]]


def test_a_workflow_is_failing_until_a_real_run_of_it_completes(server):
    server.apply({"name": "shaky", "steps": [own("boom")]})
    server.client.run("shaky", wait=True)
    assert workflows_in(server, "failing") == ["shaky"]
    server.apply({"name": "shaky", "steps": [own("note")]})
    assert server.client.run("shaky", dry_run=True, wait=True).status == "completed"
    assert workflows_in(server, "failing") == ["shaky"]
    server.client.run("shaky", wait=True)
    assert workflows_in(server, "failing") == []
    assert server.client.overview().totals.failed == 1
    assert {each.name: each.last_run for each in server.client.workflow_states()}["shaky"].status == "completed"


def test_a_run_past_its_deadline_and_a_silent_workflow_are_late(server):
    server.apply(
        {"name": "slow", "deadline": "0.1s", "steps": [own("gate")]},
        {"name": "quiet", "expect_every": "1s", "steps": [own("note")]},
    )
    run = server.client.run("slow")
    eventually(lambda: overview(server)["totals"]["late"] == 2)
    assert [workflows_in(server, each) for each in ("active", "late", "silent")] == [["slow"], ["slow"], ["quiet"]]
    server.client.cancel(run.id)
    server.client.pause("quiet")
    assert overview(server)["totals"]["late"] == 0


def test_a_run_keeps_its_graph_and_its_first_rejects_are_audited(server):
    server.write("in.csv", "a\n1\n-1\n-2\n")
    steps = [
        {"uses": "read", "with": {"path": "in.csv"}},
        {"uses": "validate", "on_error": "reject", "with": {"rules": {"positive": "a > 0"}}},
        {"uses": "write", "with": {"path": "out.csv"}},
        own("note", after=["write"]),
    ]
    server.apply({"name": "picky", "steps": steps})
    run = server.client.run("picky", wait=True)
    server.apply({"name": "picky", "steps": [own("note")]})
    assert [(each.source, each.target, each.port) for each in server.client.graph(run.id).edges] == [
        ("read", "validate", ""),
        ("validate", "write", ""),
        ("write", "note", None),
    ]
    rejects = server.request("GET", f"/runs/{run.id}/first/rejects?limit=1", "designer").json()
    assert [(each["step"], each["row"]) for each in rejects] == [("validate", {"a": "-1"})]
    assert [each.detail for each in server.client.audit() if each.action == "rejects"] == [run.id]


def test_a_deployment_has_a_graph(server):
    daemon = {"kind": "service", "name": "daemon", "command": ["sleep", "600"], "keep_running": True}
    steps = [own("note"), {"uses": "daemon"}]
    server.apply(daemon | {"teardown": ["true"]}, {"name": "stack", "steps": steps})
    edges = server.client.graph(server.client.deploy("stack").run).edges
    server.client.stop("stack")
    assert [(each.source, each.target) for each in edges] == [("note", "daemon"), ("daemon", "daemon_teardown")]
