"""Workflows that keep running, as members of groups and tables, and under the steps `workflow` and `stop`."""

import socket

import pytest
from deploying import OUTPUT, Endpoint, derive
from support import statuses

from towpath.errors import Forbidden, Invalid, NotFound


def site_workflow(name):
    listen = {"uses": "listen", "with": {"port": "${params.port}", "token": "${secrets.token}"}}
    params = {"site": {"default": "none"}, "port": {"type": "integer"}}
    return {"name": name, "mode": "realtime", "params": params, "steps": [listen, derive(site=":site"), OUTPUT]}


def group(name, *members, **keys):
    return {"kind": "group", "name": name, "members": list(members)} | keys


def calling(name, service, /, **settings):
    return {"name": name, "mode": "task", "steps": [{"uses": service, "with": settings}]}


def deployed(server):
    return {each.workflow: each.run for each in server.client.deployments()}


def test_a_table_is_deployed_updated_and_stopped_as_one(server):
    north, south = Endpoint(server, "sites-north"), Endpoint(server, "sites-south")
    rows = [
        {"name": "north", "params": {"port": north.port, "site": "N"}},
        {"name": "south", "params": {"port": south.port, "site": "S"}},
        {"name": "west", "params": {"port": 9000}, "enabled": False},
    ]
    wanted = {"kind": "instances", "name": "sites", "workflow": "site", "rows": rows, "pool": "narrow", "limit": 1}
    server.apply(site_workflow("site"), {"kind": "pool", "name": "narrow", "slots": 1}, wanted)
    assert set(statuses(server.client.run("sites", dry_run=True, wait=True)).values()) == {"skipped"}
    assert deployed(server) == {}

    run = server.as_role("operator").run("sites", wait=True)
    assert statuses(run) == {"sites-north": "completed", "sites-south": "completed", "sites-west": "skipped"}
    assert [north.post({})[1], south.post({})[1]] == [{"site": "N"}, {"site": "S"}]
    assert (north.state.deployed_by, north.state.outdated) == ("operator", False)

    before, rows[1]["params"]["site"] = deployed(server), "Z"
    server.apply(wanted)
    server.cli("run", "sites")
    assert south.post({})[1] == {"site": "Z"}
    assert deployed(server)["sites-north"] == before["sites-north"]

    assert "as is all else of sites" in server.cli("stop", "sites").stderr
    assert deployed(server) == {}
    with pytest.raises(NotFound):
        server.client.stop("sites")


def test_a_trigger_deploys_a_group_in_order_and_another_stops_it(server):
    first, second = Endpoint(server, "first"), Endpoint(server, "second")
    first.apply([OUTPUT])
    members = [{"name": "second", "after": "first", "params": {"port": second.port}}, "first"]
    opening = group("opening", *members, triggers=[{"event": "open"}])
    closing = calling("closing", "stop", name="opening") | {"triggers": [{"event": "close"}]}
    server.apply(site_workflow("second"), opening, closing, client=server.as_role("designer"))
    assert server.client.group("opening").deployments == ["first", "second"]
    server.cli("emit", "open")
    assert server.ended("opening")[0].status == "completed"
    assert list(runs := deployed(server)) == ["first", "second"]

    assert statuses(server.client.run("closing", dry_run=True, wait=True)) == {"stop": "skipped"}
    assert deployed(server) == runs
    server.cli("emit", "close")
    assert server.ended("closing", 2)[1].status == "completed"
    assert deployed(server) == {}
    assert server.client.status(runs["second"]).finished_at < server.client.status(runs["first"]).finished_at
    assert server.client.run("closing", wait=True).steps[0].attributes == {"stopped": 0}


def test_a_member_that_does_not_come_up_fails_the_group(server):
    taken, later = Endpoint(server, "taken"), Endpoint(server, "later")
    taken.apply([OUTPUT])
    later.apply([OUTPUT], group("blocked", "taken", {"name": "later", "after": "taken"}))
    with socket.create_server(("127.0.0.1", taken.port)):
        run = server.client.run("blocked", wait=True)
    assert statuses(run) == {"taken": "failed", "later": "skipped"}
    assert str(taken.port) in run.error
    assert deployed(server) == {}


def test_a_group_deploys_nothing_that_its_starter_may_not_use(server):
    secret = {"kind": "resource", "name": "ledger", "interface": "file", "path": "ledger.csv", "allow": []}
    Endpoint(server, "guarded").apply(
        [{"uses": "write", "with": {"resource": "ledger"}}], secret, group("g", "guarded")
    )
    with pytest.raises(Forbidden, match="ledger"):
        server.as_role("operator").run("g")


def test_mistakes(server):
    Endpoint(server, "live").apply([OUTPUT], plain := {"name": "plain", "steps": [{"uses": "steps.py:note"}]})
    for service, settings, message in [
        ("workflow", {"name": "live", "for_each": [1, 2]}, "deployed once"),
        ("stop", {"name": plain["name"]}, "nothing to stop"),
        ("stop", {"name": "liev"}, "Did you mean 'live'"),
    ]:
        with pytest.raises(Invalid, match=message):
            server.apply(calling("wrong", service, **settings))
