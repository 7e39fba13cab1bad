"""Loads beside each other, after failures, and after crashes."""

import os
import signal
import threading
from contextlib import closing

import duckdb
import polars as pl
import psutil
import pytest
from harness import server_for
from support import eventually, own, statuses, step_of

from towpath.errors import Forbidden, Invalid

ENDLESS = "select sum(a.range * b.range) as n from range(1000000000) a, range(1000000) b"


def running(client, run):
    return {name for name, status in statuses(client.status(run.id)).items() if status == "running"}


def keeper_of(warehouse):
    found = (each for each in psutil.process_iter(["cmdline"]) if str(warehouse.file) in (each.info["cmdline"] or ()))
    return next(found, None)


def applied(warehouse, steps):
    """Under a name of its own, so that it can be retried with other definitions."""
    name = f"w{abs(hash(warehouse.project.folder))}"
    text = warehouse.documents(steps, name=name)
    for resource in warehouse.resources:
        text = text.replace(f'"{resource}"', f'"{resource}_{name}"')
    warehouse.project.client.apply(warehouse.project.define(text))
    return name


def test_a_retried_step_goes_on_after_its_finished_loads(warehouse):
    def step(last):
        return warehouse.step(
            {"name": "first", "table": "a", "sql": "select random() as n"},
            {"name": "second", "table": "b", "sql": "select 1 as n", "mode": "append"},
            {"name": "third", "table": "c", "sql": last},
        )

    client = warehouse.project.client
    failed = client.run(applied(warehouse, [step("select wrong from b")]), wait=True)
    assert "Load 'third'" in failed.error
    before = warehouse.rows("a")
    applied(warehouse, [step("select n from b")])
    assert client.retry(failed.id, wait=True).status == "completed"
    assert [warehouse.rows(name) for name in "abc"] == [before, [(1,)], [(1,)]]


@pytest.mark.filterwarnings("ignore:The asyn:DeprecationWarning")
def test_a_retry_loads_a_changed_file_on_a_server_again(in_duckdb):
    project = in_duckdb.project
    with server_for("ftp") as remote:
        for name, value in remote.secrets.items():
            project.client.set_secret(name, value)
        for name in "ab":
            in_duckdb.resources[f"on_{name}"] = remote.resource(name, remote.port)
            remote.put(name, pl.DataFrame({"id": ["1", "1"]}))
        staging = in_duckdb.step({"table": "a", "resource": "on_a"}, {"table": "b", "resource": "on_b"})
        checked = in_duckdb.step({"table": "pub", "sql": "from a", "checks": [{"unique": "id"}]}, after=["a"])
        again = project.client.retry(in_duckdb.run(staging, checked).id, wait=True)
        assert (again.status, step_of(again, "a").reused) == ("failed", True)
        remote.put("a", pl.DataFrame({"id": ["1", "22"]}))
        retried = project.client.retry(again.id, wait=True)
    assert in_duckdb.rows("pub") == [("1",), ("22",)]
    assert "close:" not in {line.step for line in project.client.logs(retried.id)}


def test_a_retry_renews_what_builds_on_a_changed_source_but_appends_nothing_twice(warehouse):
    steps = [
        warehouse.step({"table": "stg", "resource": "ids"}),
        warehouse.step({"table": "log", "sql": "select * from stg", "mode": "append"}, after=["stg"]),
        warehouse.step(
            {"table": "copy", "sql": "select * from stg"},
            {"table": "pub", "sql": "select * from copy", "checks": [{"unique": "id"}]},
            after=["stg"],
        ),
    ]
    warehouse.source("ids", "id\n1\n1\n")
    client = warehouse.project.client
    failed = client.run(applied(warehouse, steps), wait=True)
    assert statuses(failed) == {"stg": "completed", "log": "completed", "copy": "failed"}
    warehouse.source("ids", "id\n1\n2\n3\n")
    retried = client.retry(failed.id, wait=True)
    assert retried.status == "completed", retried.error
    assert warehouse.rows("pub") == [("1",), ("2",), ("3",)]
    assert warehouse.rows("log") == [("1",), ("1",)]
    assert "so it is not repeated" in warehouse.project.log(retried)


@pytest.mark.xdist_group("loads")
def test_loads_run_side_by_side_up_to_the_limit_but_never_on_one_table(in_postgres):
    client, gate = in_postgres.project.client, "select count(*) from (select pg_advisory_xact_lock_shared(7)) as g"
    in_postgres.resource["parallel"] = 3
    in_postgres.sql("SELECT pg_advisory_lock(7)")
    loads = [{"name": f"l{n}", "table": table, "sql": gate, "mode": "append"} for n, table in enumerate("aAbcd")]
    run = in_postgres.run(*map(in_postgres.step, loads), wait=False)
    eventually(lambda: len(in_postgres.sql("SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted")) == 3)
    seen = client.status(run.id)
    assert running(client, run) == {"l0", "l2", "l3"}
    assert "the table" in step_of(seen, "l1").reason
    assert "3 slots of the database 'warehouse'" in step_of(seen, "l4").reason
    in_postgres.sql("SELECT pg_advisory_unlock(7)")
    assert client.status(run.id, wait=True).status == "completed"
    assert len(in_postgres.rows("a")) == 2


def test_the_database_itself_keeps_loads_of_one_table_apart(warehouse):
    """Steps with several tables are not queued by table, and nor are those of two nodes."""
    pause = "pg_sleep(0.2)::text" if warehouse.server else "sleep_ms(200)"
    sql = f"select (select count(*) from t)::int as seen where {pause} is distinct from 'never'"
    count = {"table": "t", "sql": sql, "mode": "append"}
    steps = [warehouse.step(count | {"name": name}, {"table": name, "sql": "select 1"}, after=["t"]) for name in "ab"]
    assert warehouse.run(warehouse.step({"table": "t", "sql": "select 0 as seen"}), *steps).status == "completed"
    assert warehouse.rows("t") == [(0,), (1,), (2,)]


def test_a_long_load_holds_up_no_other_and_its_cancelling_frees_the_file(in_duckdb):
    client = in_duckdb.project.client
    steps = [in_duckdb.step({"table": "slow", "sql": ENDLESS}), in_duckdb.step({"table": "quick", "sql": "select 1"})]
    run = in_duckdb.run(*steps, in_duckdb.step({"table": "next", "sql": "from quick"}, after=["quick"]), wait=False)
    eventually(lambda: statuses(client.status(run.id))["next"] == "completed")
    assert running(client, run) == {"slow"}
    client.cancel(run.id)
    assert client.status(run.id, wait=True).status == "cancelled"
    assert in_duckdb.sql("SHOW TABLES") == [("next",), ("quick",), ("towpath_loads",)]
    assert not list(in_duckdb.project.folder.glob("*.wal"))


def test_killed_processes_lose_no_row_and_append_none_twice(in_duckdb):
    client = in_duckdb.project.client
    loads = [{"name": f"l{n}", "table": "t", "sql": f"select {n} as n", "mode": "append"} for n in range(60)]
    with server_for("http") as web:

        def gate(name, position):
            """A load that waits for its source, so that the others cannot all be done before a kill."""
            opened, url = threading.Event(), f"http://127.0.0.1:{web.port}/{name}.csv"
            web.scripts[f"{name}.csv"] = lambda _: (200, b"n\n1\n") if opened.wait(60) else (500,)
            in_duckdb.resources[name] = {"interface": "http", "url": url}
            loads.insert(position, {"table": name, "resource": name})
            return opened

        last, early = gate("last", 60), gate("early", 20)
        run = in_duckdb.run(in_duckdb.step(*loads), wait=False)
        eventually(lambda: "'l3' has written" in in_duckdb.project.log(run))
        keeper = keeper_of(in_duckdb)
        worker = keeper.ppid()
        os.kill(keeper.pid, signal.SIGKILL)
        early.set()
        eventually(lambda: "'l20' has written" in in_duckdb.project.log(run))
        os.kill(worker, signal.SIGKILL)
        last.set()
        assert client.status(run.id, wait=True).status == "completed"
    assert "an earlier attempt has committed it" in in_duckdb.project.log(run)
    assert in_duckdb.sql("SELECT n FROM t ORDER BY n") == [(n,) for n in range(60)]


def test_other_steps_use_the_file_between_loads(in_duckdb):
    in_duckdb.project.code(f"""
        def look(*, step: Step) -> None:
            import duckdb
            with duckdb.connect("{in_duckdb.file}") as database:
                step.report(seen=database.execute("FROM c").fetchall())
    """)
    in_duckdb.resources |= {name: in_duckdb.resource | {"table": name} for name in "ab"}
    run = in_duckdb.run(
        in_duckdb.step({"table": "a", "sql": "select 1 as n"}, {"table": "b", "resource": "a"}),
        {"uses": "read", "with": {"resource": "b"}},
        {"uses": "write", "with": {"resource": "a"}},
        in_duckdb.step({"table": "c", "sql": "select sum(n) from a"}, after=["write"]),
        own("look"),
    )
    assert run.status == "completed", run.error
    assert step_of(run, "look").attributes["seen"] == [[2]]


def test_a_file_that_cannot_be_had_is_explained(in_duckdb):
    in_duckdb.resource["timeout"] = "10ms"
    with closing(duckdb.connect(in_duckdb.file)):
        assert "Another program has had" in in_duckdb.error(sql="select 1")
    in_duckdb.file.write_text("no database")
    assert "Check that it is a DuckDB file" in in_duckdb.error(sql="select 1")


def test_designers_write_sql_for_postgres_only_where_an_admin_allows_it(server):
    designer = server.as_role("designer")
    database = {"kind": "resource", "name": "pg", "interface": "postgres", "host": "127.0.0.1", "database": "d"}
    database |= {"user": "u"}
    load = {"sql": "select 1"}
    step = {"uses": "load", "with": {"loads": [load | {"database": "pg", "table": "t"}]}}
    documents = [
        {"kind": "workflow", "name": "by_hand", "steps": [step]},
        {"kind": "entity", "name": "t", "database": "pg", "loads": [load]},
    ]
    server.apply(database)
    for document in documents:
        with pytest.raises(Invalid, match="Only an admin may write SQL for 'pg'"):
            server.apply(document, client=designer)
    with pytest.raises((Forbidden, Invalid)):
        server.apply(database | {"designer_sql": True}, client=designer)
    server.apply(database | {"designer_sql": True})
    server.apply(*documents, client=designer)
