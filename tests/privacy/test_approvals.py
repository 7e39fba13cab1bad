import signal

import pytest
from support import eventually, files_in, statuses, step_of

from towpath.errors import Conflict, Forbidden, NotFound

ROWS = "id,town\n" + "".join(f"{n:03},Ghent\n" for n in range(250))


def released(name, **keys):
    steps = [
        {"uses": "read", "with": {"path": "people.csv"}},
        {"uses": "approve"} | keys,
        {"uses": "write", "with": {"path": f"{name}.csv"}},
    ]
    return {"name": name, "steps": steps}


def waiting(server, workflow, client=None):
    server.write("people.csv", ROWS)
    run = (client or server.client).run(workflow)
    eventually(lambda: any(each.status == "pending" for each in server.client.approvals(run.id)))
    return run


def test_a_second_person_approves_after_a_restart(own_server):
    server = own_server.up()
    server.apply(released("out", **{"with": {"message": "Is this fine?"}}))
    run = waiting(server, "out")
    server.down(signal.SIGKILL)
    server.write("people.csv", "id,town\n999,Replaced\n")
    server.up()
    eventually(lambda: server.client.status(run.id).status == "waiting")
    steward = server.as_role("designer")
    [asked] = steward.approvals()
    assert (asked.run, asked.message, asked.rows, asked.refusal) == (run.id, "Is this fine?", 250, None)
    assert [(each.step, each.attributes) for each in asked.reports] == [("read", {"files": 1})]
    sample = steward.approval_sample(run.id, "approve")
    assert (len(sample.rows), sample.total, sample.rows[1]) == (100, 250, ["001", "Ghent"])
    assert not (server.folder / "out.csv").exists()

    steward.approve(run.id, comment="Looks right")
    ended = server.client.status(run.id, wait=True)
    assert (ended.status, server.read("out.csv")) == ("completed", ROWS)
    assert step_of(ended, "approve").attributes["approved_by"] == "designer"
    [entry] = server.client.audit(action="approve")
    assert (entry.actor, entry.detail) == ("designer", f"{run.id} approve Looks right")
    assert steward.approvals() == []
    assert not files_in(server.folder / ".towpath/spool", "*/**")
    with pytest.raises(Conflict, match="designer has approved it"):
        steward.decline(run.id)


def test_nobody_approves_what_they_set_off(server):
    follower = released("follower") | {"triggers": [{"after": "leader"}]}
    leader = {"name": "leader", "steps": [{"uses": "steps.py:note"}]}
    caller = {"name": "caller", "steps": [{"uses": "workflow", "with": {"name": "own"}}]}
    server.apply(released("own"), follower, leader, caller)
    designer = server.as_role("designer")

    first = waiting(server, "own", designer)
    with pytest.raises(Forbidden, match="You started this run"):
        designer.approve(first.id)
    server.client.cancel(first.id)
    assert [each.status for each in designer.approvals(first.id)] == ["lapsed"]
    again = server.as_role("operator").retry(first.id)
    eventually(lambda: designer.approvals(again.id))
    called = waiting(server, "caller", designer)
    designer.run("leader")
    [followed] = eventually(lambda: [each for each in designer.approvals() if each.workflow == "follower"])
    for run in (again.id, called.id, followed.run):
        with pytest.raises(Forbidden, match="You started this run"):
            designer.approve(run)
        server.client.approve(run)
        assert server.client.status(run, wait=True).status == "completed"


def test_declining_fails_the_run_and_publishes_nothing(server):
    server.apply(released("declined", **{"with": {"approvers": ["designer"]}}))
    run = waiting(server, "declined", server.as_role("operator"))
    with pytest.raises(Forbidden, match="Only designer may decide"):
        server.client.approve(run.id)
    server.as_role("designer").decline(run.id, comment="k is too low.")
    ended = server.client.status(run.id, wait=True)
    assert ended.error == "Step 'approve' failed. designer declined it. k is too low."
    assert not (server.folder / "declined.csv").exists()
    with pytest.raises(NotFound):
        server.client.approval_sample(run.id, "approve")


def test_an_approver_must_be_allowed_the_resource(server):
    server.write("people.csv", ROWS)
    resource = {"kind": "resource", "name": "closed", "interface": "file", "path": "people.csv", "allow": []}
    steps = [{"uses": "read", "with": {"resource": "closed"}}, {"uses": "approve"}]
    server.apply(resource, {"name": "closed", "steps": steps})
    run, designer = waiting(server, "closed"), server.as_role("designer")
    for attempt in (lambda: designer.approval_sample(run.id, "approve"), lambda: designer.approve(run.id)):
        with pytest.raises(Forbidden, match="does not list designer"):
            attempt()
    server.client.cancel(run.id)


def test_it_lapses_after_its_timeout(project):
    project.write("people.csv", ROWS)
    run = project.run(released("late", timeout="3s"))  # It also limits the job that takes the sample.
    assert run.error == "Step 'approve' failed. Nobody decided within its `timeout` of 3 s."
    assert not (project.folder / "late.csv").exists()


def test_dry_runs_and_previews_do_not_wait(project):
    project.write("people.csv", ROWS)
    run = project.run(released("dry"), dry_run=True)
    assert (run.status, step_of(run, "write").rows_in) == ("completed", 250)
    assert project.client.preview(None, sources=project.define(released("dry"))).total == 250


def test_skipping_it_lets_no_row_through(project):
    project.write("people.csv", ROWS)
    assert statuses(project.run(released("skipped", when="false")))["write"] == "skipped"


def test_a_task_waits_without_rows_and_the_command_line_decides(server):
    steps = [{"uses": "approve"}, {"uses": "steps.py:note", "with": {"file": "after-approval"}}]
    server.apply({"name": "task", "mode": "task", "steps": steps})
    run = waiting(server, "task", server.as_role("operator"))
    assert not (server.folder / "after-approval").exists()
    assert run.id in server.cli("approvals").stdout
    assert "started by operator: pending" in server.cli("approvals", run.id).stderr
    assert "is approved" in server.cli("approve", run.id).stderr
    assert server.client.status(run.id, wait=True).status == "completed"
    assert (server.folder / "after-approval").exists()


def test_a_command_s_own_run_notices_another_command_s_decision(project):
    project.write("people.csv", ROWS)
    project.define(released("local"))
    with project.start("run", "workflow.yaml", env={"LOGNAME": "engineer"}) as process:
        [asked] = eventually(lambda: (project.folder / ".towpath/store.db").exists() and project.json("approvals"))
        assert "You started" in project.cli("approve", asked["run"], status=1, env={"LOGNAME": "engineer"}).stderr
        project.cli("approve", asked["run"], env={"LOGNAME": "steward"})
        assert "approved by steward" in process.communicate(timeout=60)[1]
    assert project.read("local.csv") == ROWS


def test_an_author_does_not_approve_what_a_trigger_started(server):
    designer, watched = server.as_role("designer"), [{"cron": "* * * * * *", "overlap": "skip"}]
    server.write("ticking.csv", ROWS)
    steps = [{"uses": "read", "with": {"path": "ticking.csv"}}, {"uses": "approve"}]
    server.apply({"name": "ticking", "triggers": watched, "steps": steps}, client=designer)
    [asked] = eventually(lambda: [each for each in designer.approvals() if each.workflow == "ticking"])
    server.client.pause("ticking")
    with pytest.raises(Forbidden, match="that you saved"):
        designer.approve(asked.run)
    assert server.client.approve(asked.run).status == "approved"
