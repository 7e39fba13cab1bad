import sqlite3
from contextlib import ExitStack, closing

import polars as pl
import pytest
from harness import NotInstalled, server_for
from support import eventually, own, step_of

from towpath.errors import Conflict, Forbidden, Invalid


def set_refs(server, **values):
    server.write(".towpath/refs.properties", "".join(f"{name} = {value}\n" for name, value in values.items()))


def copy(source, path):
    return [{"uses": "read", "with": source}, {"uses": "write", "with": {"path": path}}]


def test_moving_to_production_changes_only_references(server, tmp_path):
    for stage in ("test", "production"):
        with closing(sqlite3.connect(tmp_path / f"{stage}.db")) as database:
            database.executescript(f"CREATE TABLE t (stage TEXT); INSERT INTO t VALUES ('{stage}')")
    resource = {"kind": "resource", "name": "db", "interface": "sql", "url": "sqlite:///${refs.db.file}", "table": "t"}
    steps = copy({"resource": "db"}, "${refs.out}/moved.csv")
    set_refs(server, out=tmp_path)
    changes = server.apply(resource, {"name": "moved", "steps": steps})
    assert "There is no reference 'db.file'. Add it to .towpath/refs.properties" in changes[0].note
    with pytest.raises(Conflict, match="TOWPATH_REF_DB_FILE"):
        server.client.run("moved")
    assert not server.client.runs("moved")

    for stage in ("test", "production"):
        set_refs(server, out=tmp_path, unused="x", **{"db.file": tmp_path / f"{stage}.db"})
        assert server.client.ping("db").found
        run = server.as_role("operator").run("moved", wait=True)
        assert (tmp_path / "moved.csv").read_text() == f"stage\n{stage}\n", run.error
    assert [each.refs["db.file"] for each in server.ended("moved", 2)] == [
        str(tmp_path / "test.db"),
        str(tmp_path / "production.db"),
    ]
    listed = {each.name: each for each in server.as_role("viewer").references()}
    assert listed.keys() == {"db.file", "out"}
    assert (listed["db.file"].source, listed["db.file"].used_by[0].name) == ("refs.properties", "db")
    with pytest.raises(Invalid, match="could lead the resource elsewhere"):
        server.apply(resource | {"url": "sqlite:///${refs.out}/${params.file}"})


def test_a_command_brings_its_own_and_they_stay_with_the_run(server):
    set_refs(server, greeting="node")
    server.write("own.properties", "greeting = file\nother = 1")
    server.apply(
        {"name": "inner", "steps": [own("note", settings={"text": "${refs.greeting}", "file": "greetings"})]},
        {"name": "outer", "steps": [{"uses": "workflow", "with": {"name": "inner"}}]},
    )
    files = {"TOWPATH_REFS": "own.properties"}
    server.cli("run", "outer", env=files)
    server.cli("run", "outer", env=files | {"TOWPATH_REF_GREETING": "variable"})
    assert server.read("greetings") == "file\nvariable\n"
    assert "References: greeting=variable" in server.cli("status", server.ended("outer", 2)[1].id).stdout
    answer = server.request("POST", "/workflows/outer/runs", "designer", json={"secrets": files})
    assert answer.status_code == 403


def test_a_designer_gets_neither_the_environment_nor_a_file_by_them(server, tmp_path):
    designer = server.as_role("designer")
    (tmp_path / "far.csv").write_text("a\n1\n")
    server.write("production.properties", "a=1")
    set_refs(server, far=tmp_path)
    for name in ("PATH", "TOWPATH_ADMIN_TOKEN", "ADMIN_TOKEN"):
        server.apply({"name": "nosy", "steps": copy({"path": f"${{refs.{name}}}"}, "x.csv")}, client=designer)
        with pytest.raises(Conflict, match="There is no reference"):
            designer.run("nosy")
    for path, why in (("${refs.far}/far.csv", "outside the data root"), ("production.properties", "references")):
        server.apply({"name": "nosy", "steps": copy({"path": path, "format": "csv"}, "x.csv")}, client=designer)
        assert why in designer.run("nosy", wait=True).error
    with pytest.raises(Forbidden):
        server.apply({"kind": "resource", "name": "r", "interface": "file", "path": "${refs.far}"}, client=designer)


def test_a_retry_repeats_only_what_a_changed_reference_concerns(server):
    def noting(name):
        return own("note", name, {"text": f"${{refs.{name}}}", "file": "retried"})

    server.apply({"name": "retried", "steps": [noting("a"), noting("b"), own("boom")]})
    set_refs(server, a="a1", b="b1")
    failed = server.client.run("retried", wait=True)
    set_refs(server, a="a1", b="b2")
    again = server.client.retry(failed.id, wait=True)
    assert (step_of(again, "a").reused, again.refs["b"], server.read("retried")) == (True, "b2", "a1\nb1\nb2\n")


def test_a_trigger_watches_where_the_reference_points(server):
    set_refs(server)
    server.apply(
        {"kind": "resource", "name": "inbox", "interface": "file", "path": "${refs.inbox}/*.csv"},
        {
            "name": "watching",
            "triggers": [{"change": "inbox"}, {"event": "look"}],
            "steps": [
                {"uses": "collect", "with": {"settle": "10ms"}},
                {"uses": "write", "with": {"path": "watched/${batch.name}"}},
            ],
        },
    )
    eventually(lambda: "There is no reference 'inbox'" in (server.client.triggers("watching")[0].note or ""))
    assert "There is no reference 'inbox'" in server.client.emit("look")[0].error
    server.write("here/one.csv", "a\n1\n")
    set_refs(server, inbox=server.folder / "here")
    eventually((server.folder / "watched/one.csv").exists)


def test_a_polled_database_follows_its_reference(server, tmp_path):
    for stage in ("old", "new"):
        with closing(sqlite3.connect(tmp_path / f"{stage}.db")) as database:
            database.executescript(f"CREATE TABLE t (stage TEXT); INSERT INTO t VALUES ('{stage}')")
    resource = {"kind": "resource", "name": "polled", "interface": "sql", "url": "sqlite:///${refs.db}", "table": "t"}
    triggers = [{"change": "polled", "settle": "10ms"}]
    set_refs(server, db=tmp_path / "old.db", poll="1s")
    server.apply(
        resource | {"poll": "${refs.poll}"},
        {"name": "polling", "triggers": triggers, "steps": copy({"resource": "polled"}, "polled.csv")},
    )
    with closing(sqlite3.connect(server.folder / ".towpath/store.db")) as store:
        eventually(lambda: store.execute("SELECT content FROM cursors WHERE workflow = 'polling'").fetchone()[0])
    set_refs(server, db=tmp_path / "new.db", poll="1s")
    assert (server.ended("polling")[0].status, server.read("polled.csv")) == ("completed", "stage\nnew\n")


@pytest.mark.parametrize("interface", ["postgres", "sftp"])
def test_they_lead_to_a_real_server(server, interface):
    with ExitStack() as stack:
        try:
            far = stack.enter_context(server_for(interface))
        except NotInstalled as error:
            pytest.skip(str(error))
        far.put("t", pl.DataFrame({"far": ["away"]}))
        settings = far.resource("t", far.port)
        moving = {
            key: settings[key] for key in ("host", "port", "user", "database", "table", "path") if key in settings
        }
        set_refs(server, **moving)
        for name, value in far.secrets.items():
            server.client.set_secret(name, value)
        resource = {"kind": "resource", "name": interface} | settings | {key: f"${{refs.{key}}}" for key in moving}
        server.apply(resource, {"name": interface, "steps": copy({"resource": interface}, f"{interface}.csv")})
        assert server.client.ping(interface).found
        assert server.client.run(interface, wait=True).error is None
    assert server.read(f"{interface}.csv") == "far\naway\n"
