"""A home that starts on SQLite, moves to PostgreSQL, and is served through a crash of the database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

from harness import PASSWORD
from postgres_store import ON_POSTGRES, shared_server
from serving import Server
from support import Project, eventually, own

from towpath.errors import Unavailable
from towpath.home import SERVER, Home

pytestmark = ON_POSTGRES


def test_a_home_moves_once_and_never_goes_back_by_mistake(tmp_path, url):
    project, home, there = Project(tmp_path, None), Home(tmp_path / ".towpath"), {"TOWPATH_DATABASE_URL": url}
    project.cli("secret", "set", "kept", stdin="a value")
    assert "towpath move-store" in project.cli("runs", env=there, status=1).stderr
    for holder, refusal in [(SERVER, "Stop it first"), ("command-1", "A command is using")]:
        with home.lock(holder):
            assert refusal in project.cli("move-store", env=there, status=1).stderr
    moved = project.cli("move-store", env=there).stderr
    assert ("Moved" in moved, PASSWORD in moved, home.store_file.exists()) == (True, False, False)
    assert "Set TOWPATH_DATABASE_URL" in project.cli("runs", status=1).stderr
    assert "kept" in project.cli("secret", "list", env=there).stdout

    (other := Home(tmp_path / "other")).create()
    assert "not empty" in project.cli("move-store", env=there | {"TOWPATH_HOME": str(other.path)}, status=1).stderr
    assert other.store == other.store_file


def test_a_crash_of_the_database_loses_no_acknowledged_run(tmp_path, url):
    with closing(Server(tmp_path, env={"TOWPATH_DATABASE_URL": url})) as server, ThreadPoolExecutor() as threads:
        server.up().apply(
            {"name": "long", "steps": [own("note"), own("gate"), own("note", "last", {"file": "last"})]},
            {"name": "short", "steps": [own("note", settings={"text": "${run.id}", "file": "short"})]},
        )
        long, acknowledged, enough = server.client.run("long"), [], Event()
        server.reached()

        def keep_asking():
            while not enough.wait(0.02):
                with suppress(Unavailable):
                    acknowledged.append(server.client.run("short").id)

        asking = threads.submit(keep_asking)
        try:
            eventually(lambda: len(acknowledged) > 3)
            with shared_server().crashed():
                refusal = server.request("GET", "/runs")
                server.write("gate", "")
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) > before + 3)
        finally:
            enough.set()
        asking.result()
        assert (refusal.status_code, PASSWORD in refusal.text + server.read("server.log")) == (503, False)
        assert "ERROR The store postgresql://" in server.read("server.log")
        assert {server.client.status(run, wait=True).status for run in [long.id, *acknowledged]} == {"completed"}
        assert set(acknowledged) <= set(server.read("short").split())
        assert (server.read("notes"), server.read("last")) == ("\n", "\n")
