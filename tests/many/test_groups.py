import signal
import time
from datetime import UTC, datetime

import pytest
from support import eventually, own, statuses, step_of

from towpath.errors import Conflict, Invalid


def noting(name, file, **keys):
    return {"name": name, "steps": [own("note", settings={"text": name, "file": file})]} | keys


def gated(name):
    return {"name": name, "steps": [own("gate", settings={"name": name})]}


def group(name, *members, **keys):
    return {"kind": "group", "name": name, "members": list(members)} | keys


def test_members_follow_their_prerequisites_also_when_nested(server):
    gives_rows = {"name": "rows", "steps": [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "output"}]}
    server.write("in.csv", "a\n1\n")
    server.apply(
        *(noting(name, "order") for name in "abc"),
        gives_rows,
        group("inner", {"name": "b", "after": "a"}, "a", "rows"),
        group("outer", {"name": "c", "after": "inner"}, "inner", limit=1),
    )
    run = server.client.run("outer", wait=True)
    assert (run.status, server.read("order")) == ("completed", "a\nb\nc\n")
    assert [(each.name, each.kind, each.last_run.status) for each in server.client.group("outer").members] == [
        ("c", "workflow", "completed"),
        ("inner", "group", "completed"),
    ]
    with pytest.raises(Conflict, match="in use by"):
        server.client.delete("workflow", "a")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (["plian"], r"members\[0\]: There is no workflow 'plian'. Did you mean 'plain'"),
        (["plain", "plain"], "'plain' is a member already"),
        ([{"name": "plain", "after": "other"}], r"members\[0\].after: 'other' is no member"),
        ([{"name": "plain", "after": "plain"}], "wait for each other: plain → plain"),
        (["wrong"], "cycle: wrong → wrong"),
        (["needy"], r"members\[0\].*'n' is required"),
        (["fed"], r"members\[0\].*'fed' needs data"),
    ],
)
def test_a_mistake_is_named_where_it_was_made(server, members, message):
    with pytest.raises(Invalid, match=message):
        server.apply(
            {"name": "plain", "steps": [{"uses": "read", "with": {"path": "in.csv"}}]},
            {"name": "needy", "params": {"n": {}}, "steps": [{"uses": "read", "with": {"path": "in.csv"}}]},
            {"name": "fed", "steps": [{"uses": "input"}]},
            group("wrong", *members),
        )


def test_the_limit_holds_across_a_crash(server):
    names = ["g1", "g2", "g3"]
    server.apply(*map(gated, names), group("limited", *names, limit=2))
    run = server.client.run("limited")

    def waiting():
        steps = server.client.status(run.id).steps
        started = [step for step in steps if "1 run of" in (step.reason or "")]
        return len(started) == 2 and next((step.id for step in steps if "its turn" in (step.reason or "")), None)

    last = eventually(waiting)
    assert not server.client.runs(last)
    server.down(signal.SIGKILL)
    server.up()
    assert eventually(waiting) == last
    for name in names:
        server.write(name, "")
    assert server.client.status(run.id, wait=True).status == "completed"
    assert [len(server.client.runs(name)) for name in names] == [1, 1, 1]


@pytest.mark.parametrize(
    ("policy", "slow", "later"),
    [("continue", "completed", "completed"), ("stop", "completed", "skipped"), ("cancel", "cancelled", "skipped")],
)
def test_what_a_failure_means_for_the_others(server, policy, slow, later):
    bad, other, needs, follows = (f"{policy}-{part}" for part in ("bad", "slow", "needs", "follows"))
    failing = {"name": bad, "steps": [own("gate", settings={"name": f"{other}.reached"}), own("boom")]}
    members = bad, other, {"name": needs, "after": bad}, {"name": follows, "after": other}
    server.apply(
        failing,
        gated(other),
        noting(needs, policy),
        noting(follows, policy),
        group(policy, *members, on_failure=policy),
    )
    run = server.client.run(policy)
    eventually(lambda: step_of(server.client.status(run.id), bad).status == "failed")
    if slow == "cancelled":
        server.ended(other)
    server.write(other, "")
    run = server.client.status(run.id, wait=True)
    assert (run.status, server.ended(other)[0].status) == ("failed", slow)
    assert (statuses(run)[needs], statuses(run)[follows]) == ("skipped", later)
    assert "on purpose" in run.error

    server.apply(noting(bad, policy))
    assert set(statuses(server.client.retry(run.id, wait=True)).values()) == {"completed"}
    assert sorted(server.read(policy).split()) == [bad, follows, needs]


def test_its_pool_is_that_of_its_members_steps(server):
    pool = {"kind": "pool", "name": "one", "slots": 1}
    server.apply(pool, gated("p1"), gated("p2"), group("deep", "p2"), group("placed", "p1", "deep", pool="one"))
    run = server.client.run("placed")

    def reasons():
        return [step.reason or "" for name in ("p1", "p2") for each in server.client.runs(name) for step in each.steps]

    eventually(lambda: any("slots of the pool 'one'" in reason for reason in reasons()))
    for name in ("p1", "p2"):
        server.write(name, "")
    assert server.client.status(run.id, wait=True).status == "completed"


def test_triggers_pauses_windows_and_alerts_are_common(server):
    client, failing = server.client, {"name": "m3", "triggers": [{"event": "own"}], "steps": [own("boom")]}
    alert = {"kind": "alert", "name": "told", "workflows": ["common"], "webhook": "${secrets.unset}"}
    common = group("common", "m1", {"name": "m2", "after": "m1"}, "m3", triggers=[{"event": "all"}])
    server.apply(noting("m1", "common"), noting("m2", "common"), failing, common, alert)
    client.emit("own")
    assert len(eventually(client.deliveries)) == 1

    client.pause("common")
    assert [run.status for event in ("own", "all") for run in client.emit(event)] == ["skipped", "skipped"]
    with pytest.raises(Conflict, match="paused with all of 'common'"):
        client.resume("m3")
    client.pause("m3")
    client.pause("m1")
    client.resume("common")
    run = client.status(client.emit("all")[0].id, wait=True)
    assert (run.status, statuses(run)) == ("completed", {"m1": "skipped", "m2": "completed", "m3": "skipped"})

    client.resume("m3")
    until = datetime.fromtimestamp(time.time() + 3600, UTC).isoformat(timespec="seconds")
    server.apply(common | {"suspend": [{"until": until}]})
    held = client.emit("own")[0]
    eventually(lambda: "suspended" in (client.status(held.id).reason or ""))
    server.apply(common)
    assert client.status(held.id, wait=True).status == "failed"
