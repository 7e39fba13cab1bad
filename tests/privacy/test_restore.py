"""`restore` is for admins only, on a real server."""

import io

import pytest

from towpath.errors import Forbidden, Invalid
from towpath.views.runs import Kept

PLANTED = "planted@example.org"
READ = {"uses": "read", "with": {"path": "hidden.csv"}}
RESTORE = {"uses": "restore", "with": {"columns": ["email"]}}


@pytest.fixture(scope="module")
def restoring(server):
    """The server, with an admin's workflow `back`. The last row of its input is no pseudonym."""
    server.write("people.csv", f"email\n{PLANTED}\n")
    hide = {"uses": "pseudonymise", "with": {"columns": ["email"], "method": "aes_siv"}}
    steps = [{"uses": "read", "with": {"path": "people.csv"}}, hide, {"uses": "write", "with": {"path": "hidden.csv"}}]
    server.apply({"name": "hide", "steps": steps}, client=server.as_role("designer"))
    assert server.client.run("hide", wait=True).status == "completed"
    assert PLANTED not in server.read("hidden.csv")
    server.write("hidden.csv", server.read("hidden.csv") + "planted-stray\n")
    server.apply({"name": "back", "steps": [READ, RESTORE | {"on_error": "reject"}, {"uses": "output"}]})
    return server


def test_a_designer_cannot_use_it_or_call_a_workflow_that_does(restoring):
    designer = restoring.as_role("designer")
    restoring.apply({"name": "around", "steps": [{"uses": "workflow", "with": {"name": "back"}}]})
    for steps in ([READ, RESTORE], *([{"uses": "workflow", "with": {"name": name}}] for name in ("back", "around"))):
        sources = restoring.define({"name": "mine", "steps": steps})
        with pytest.raises(Invalid, match="Only an admin's workflow"):
            designer.apply(sources)
        with pytest.raises(Invalid, match="Only an admin's workflow"):
            designer.run(None, sources=sources)
        with pytest.raises(Invalid, match="Only an admin's workflow"):
            designer.preview(None, sources=sources)


def test_a_designer_cannot_edit_an_admins_workflow_to_write_its_rows(restoring):
    edited = {"name": "back", "steps": [READ, RESTORE, {"uses": "write", "with": {"path": "mine.csv"}}]}
    with pytest.raises((Invalid, Forbidden), match="admin"):
        restoring.apply(edited, client=restoring.as_role("designer"))


def test_only_an_admin_sees_its_rows(restoring):
    designer, admin = restoring.as_role("designer"), restoring.client
    assert admin.preview("back").rows == [[PLANTED]]
    with pytest.raises(Forbidden, match="admins only"):
        designer.preview("back")
    run = designer.run("back", outputs={"": Kept(name="out.csv")}, wait=True)
    with pytest.raises(Forbidden, match="admins only"):
        designer.download(run.id, "output", io.BytesIO())
    with pytest.raises(Forbidden, match="admins only"):
        designer.rejects(run.id, io.BytesIO())
    admin.download(run.id, "output", rows := io.BytesIO())
    assert rows.getvalue().decode() == f"email\n{PLANTED}\n"
    assert "planted" not in run.model_dump_json() + restoring.log(run)


def test_a_designers_workflow_does_not_get_its_rows_from_a_trigger(restoring):
    steps = [{"uses": "input"}, {"uses": "write", "with": {"path": "taken.csv"}}]
    restoring.apply({"name": "first", "steps": [READ, RESTORE | {"on_error": "reject"}, {"uses": "output"}]})
    follower = {"name": "follower", "triggers": [{"after": "first"}], "steps": steps}
    restoring.apply(follower, client=restoring.as_role("designer"))
    restoring.client.run("first", wait=True)
    assert restoring.ended("follower")[0].status == "failed"
    assert not (restoring.folder / "taken.csv").exists()


def test_a_stray_value_fails_the_run_without_being_quoted(restoring):
    run = restoring.run([READ, RESTORE])
    assert "Row 3 of hidden.csv, column 'email': the value is no pseudonym" in run.error
    assert "planted" not in run.model_dump_json() + restoring.log(run)
