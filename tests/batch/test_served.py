"""Collecting under a server's triggers."""

import json
import os
import signal
import sqlite3
from contextlib import closing

from support import eventually, own

HELD = """
def held(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
    gate(name="held", step=step)
    return rows
"""


def mediation(name, *steps, **settings):
    collect = {"uses": "collect", "with": {"archive": f"{name}/done", "settle": "10ms"} | settings}
    write = {"uses": "write", "with": {"path": name + "/out/${batch.sequence}_${batch.stem}.csv"}}
    return (
        {"kind": "resource", "name": name, "interface": "file", "path": f"{name}/in/*.csv"},
        {"name": name, "triggers": [{"change": name}], "steps": [collect, *steps, write]},
    )


def listening(name, event):
    step = own("note", settings={"text": "${params.text}", "file": f"{name}.told"})
    triggers = [{"event": event, "of": name}]
    return {"name": f"{name}_listener", "params": {"text": {}}, "triggers": triggers, "steps": [step]}


def send(server, path, text):
    server.write(".sending", text).replace(server.write(path + ".part", "").with_suffix(""))


def names(server, folder):
    return sorted(path.name for path in (server.folder / folder).glob("[!.]*.csv"))


def test_a_bad_file_raises_one_alarm_and_the_queue_goes_on_once_the_rule_is_fixed(server):
    double = {"uses": "derive", "with": {"columns": {"n": "n * 2"}}}
    for name, cell in zip("abc", "1x3", strict=True):
        send(server, f"stops/in/{name}.csv", f"n\n{cell}\n")
    server.apply(*mediation("stops", double), listening("stops", "run.failed"))
    stopped = eventually(lambda: server.client.batches("stops").stopped)
    assert "b.csv" in stopped
    send(server, "stops/in/d.csv", "n\n4\n")
    with closing(sqlite3.connect(server.folder / ".towpath/store.db")) as store:
        query = "SELECT 1 FROM queues WHERE workflow = 'stops' AND collector IS NOT ?"
        eventually(lambda: store.execute(query, [server.client.batches("stops").stopped_by]).fetchall())
    assert names(server, "stops/out") == ["1_a.csv"]
    assert "stood still" in server.cli("batches", "stops").stderr
    server.apply(*mediation("stops", double | {"on_error": "reject"}))
    eventually(lambda: len(names(server, "stops/done")) == 4)
    assert names(server, "stops/out") == ["1_a.csv", "2_b.csv", "3_c.csv", "4_d.csv"]
    server.ended("stops_listener")
    assert server.read("stops.told").count("The queue stops at b.csv") == 1
    assert [run.status for run in server.ended("stops", 7) if not run.parent] == ["failed", "completed"]
    assert not server.client.batches("stops").stopped
    audited = [each.detail for each in server.client.audit(subject="workflow/stops", action="run")]
    assert audited == [f"{run.id} change" for run in server.client.runs("stops", trigger="change") if run.started_at]


def test_files_under_way_end_on_the_old_version_and_the_rest_get_the_new(server):
    server.code(server.read("steps.py") + HELD)
    for name in "abc":
        send(server, f"moves/in/{name}.csv", f"n\n{name}\n")
    server.apply(*mediation("moves", own("held"), parallel=1))
    server.reached("held")
    server.apply(*mediation("moves", {"uses": "derive", "with": {"columns": {"n": "'new'"}}}))
    server.write("held", "")
    eventually(lambda: len(names(server, "moves/done")) == 3)
    assert [server.read(f"moves/out/{name}") for name in names(server, "moves/out")] == ["n\na\n", *["n\nnew\n"] * 2]


def test_an_outage_is_told_once_and_outlasted(server):
    blocker = server.write("waits/out/1_a.csv", "billing has not taken this yet")
    send(server, "waits/in/a.csv", "n\n1\n")
    server.apply(*mediation("waits", on_bad_file="set_aside"), listening("waits", "run.unhealthy"))
    waiting = eventually(lambda: server.client.runs("waits", status="waiting"))[0]
    assert "It tries again in" in waiting.reason
    assert names(server, "waits/in") == ["a.csv"]
    blocker.unlink()
    assert server.client.status(waiting.id, wait=True).status == "completed"
    server.ended("waits_listener")
    assert (server.read("waits/out/1_a.csv"), server.read("waits.told").count("keeps trying")) == ("n\n1\n", 1)


def test_a_cancel_holds_until_the_next_file_comes(server):
    send(server, "halts/in/a.csv", "n\n1\n")
    resource, workflow = mediation("halts")
    workflow["steps"].append(own("gate", settings={"name": "halt"}, after=[]))
    server.apply(resource, workflow)
    server.reached("halt")
    assert server.client.cancel(server.client.runs("halts", trigger="change")[0].id).status == "cancelled"
    assert [run.trigger for run in server.client.runs("halts")] == ["change"]
    assert (os.listdir(server.folder / "halts"), names(server, "halts/in")) == (["in"], ["a.csv"])
    server.write("halt", "")
    send(server, "halts/in/b.csv", "n\n2\n")
    eventually(lambda: names(server, "halts/out") == ["1_a.csv", "2_b.csv"])


def test_a_file_that_a_table_refuses_has_not_committed(server):
    with closing(sqlite3.connect(server.folder / "billing.db")) as database:
        database.execute("CREATE TABLE calls (n TEXT UNIQUE)")
        table = {"kind": "resource", "name": "billing", "interface": "sql", "path": "billing.db", "table": "calls"}
        for name, cells in zip("abc", ("1", "2\n1", "3"), strict=True):
            send(server, f"table/in/{name}.csv", f"n\n{cells}\n")
        write = {"uses": "write", "with": {"resource": "billing", "mode": "append"}}
        server.apply(table, *mediation("table", write, set_aside="table/bad"))
        eventually(lambda: names(server, "table/done") == ["a.csv", "c.csv"])
        assert database.execute("SELECT n FROM calls ORDER BY n").fetchall() == [("1",), ("3",)]
    assert (names(server, "table/out"), names(server, "table/bad")) == (["1_a.csv", "2_c.csv"], ["b.csv"])


def test_a_killed_command_leaves_whole_files_only_and_two_commands_never_collect_at_once(project):
    project.code("""
        def hold(rows: pl.DataFrame) -> pl.DataFrame:
            while rows["n"][0] == "2" and not os.path.exists("go"):
                time.sleep(0.01)
            return rows
    """)
    for name, cell in zip("abc", "123", strict=True):
        send(project, f"cli/in/{name}.csv", f"n\n{cell}\n")
    resource, workflow = mediation("cli", own("hold"))
    project.write("w.yaml", f"{json.dumps(resource)}\n---\n{json.dumps(workflow | {'kind': 'workflow'})}")
    with project.start("run", "w.yaml") as first:
        eventually(lambda: names(project, "cli/done"))
        assert "is collecting these files" in project.cli("run", "w.yaml", status=1).stderr
        first.send_signal(signal.SIGKILL)
    project.write("go", "")
    assert "Files: 2 committed." in project.cli("run", "w.yaml").stderr
    assert sorted(os.listdir(project.folder / "cli/out")) == ["1_a.csv", "2_b.csv", "3_c.csv"]
