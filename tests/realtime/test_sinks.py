"""What is answered with success is kept."""

import os
import sqlite3
import struct
from contextlib import closing

import duckdb
import polars as pl
from deploying import OUTPUT, derive, write
from harness import server_for
from support import eventually, own


def statuses(answers):
    return [status for status, _ in answers]


def test_files_are_added_to_and_never_replaced(server, endpoint):
    server.write("kept.csv", "name,n\nold,0")
    steps = [write("a", path="kept.csv"), write("b", path="new/kept.jsonl"), write("c", path="parts/kept.parquet")]
    endpoint.deploy(steps)
    bodies = [{"n": 1, "name": "a,\nb"}, {"n": 2, "extra": 1}, {"N": 3}, {"n": 1, "name": "a,\nb"}]
    assert statuses(endpoint.post_together(bodies)) == [204, 422, 204, 204]
    assert server.read("kept.csv") == 'name,n\nold,0\n"a,\nb",1\n"a,\nb",1\n,3\n'
    assert sorted(server.read("new/kept.jsonl").splitlines()) == ['{"N":3}', *['{"n":1,"name":"a,\\nb"}'] * 2]
    assert sum(pl.read_parquet(each).height for each in server.folder.glob("parts/kept-*.parquet")) == 3
    (server.folder / "kept.csv").rename(server.folder / "rotated.csv")
    assert endpoint.post({"n": 4})[0] == 204
    assert server.read("kept.csv") == "n\n4\n"


def test_half_a_write_is_taken_back(server, endpoint):
    notes = server.folder / ".towpath/spool/appends"
    others = set(notes.glob("*"))
    endpoint.deploy([write(path="torn.jsonl")])
    endpoint.post({"n": 1})
    [note], file = set(notes.glob("*")) - others, server.folder / "torn.jsonl"
    # As a worker leaves them that is killed in the middle of its write.
    note.write_bytes(struct.pack("<QQQ", file.stat().st_ino, 8, 16))
    with file.open("a") as torn:
        torn.write('{"n"')
    endpoint.post({"n": 3})
    assert file.read_text() == '{"n":1}\n{"n":3}\n'


def test_a_sink_that_is_down_is_a_503_only_for_its_own_requests(server, endpoint):
    route = {"uses": "route", "with": {"routes": {"kept": "n > 0"}}}
    endpoint.deploy([route, write(path="down.jsonl") | {"from": "route.kept"}, OUTPUT | {"from": "route.other"}])
    os.mkdir(server.folder / "down.jsonl")
    answers = endpoint.post_together([{"n": 1}, {"n": 0}])
    assert (statuses(answers), str(server.folder) in answers[0][1]) == ([503, 200], False)
    os.rmdir(server.folder / "down.jsonl")
    assert endpoint.post({"n": 2})[0] == 204
    assert server.read("down.jsonl") == '{"n":2}\n'


def test_tables_take_equal_requests_and_refuse_a_bad_one_alone(server, endpoint):
    with closing(sqlite3.connect(server.folder / "calls.db")) as database:
        database.execute("CREATE TABLE calls (id TEXT PRIMARY KEY, n INTEGER CHECK (n < 100))")
    checked = {"kind": "resource", "name": "checked", "interface": "sql", "table": "calls", "mode": "merge"}
    checked |= {"url": f"sqlite:///{server.folder}/calls.db", "keys": ["id"]}
    all_ = {"kind": "resource", "name": "all", "interface": "duckdb", "path": "all.duckdb", "table": "calls"}
    endpoint.deploy([write("a", resource="checked"), write("b", resource="all")], checked, all_)
    bodies = [{"id": id, "n": n} for id, n in (("a", 1), ("b", 100), ("a", 2), ("c", "x"), ("d", 4))]
    assert statuses(endpoint.post_together(bodies)) == [204, 500, 204, 422, 204]
    assert endpoint.post(bodies[-1])[0] == 204
    with closing(sqlite3.connect(server.folder / "calls.db")) as database:
        assert database.execute("SELECT * FROM calls ORDER BY id").fetchall() == [("a", 2), ("d", 4)]
    with duckdb.connect(server.folder / "all.duckdb") as database:
        assert database.sql("FROM calls ORDER BY n").fetchall() == [("a", 1), ("a", 2), ("d", 4), ("d", 4)]


def test_a_remote_folder_gets_a_file_for_each_write(server, endpoint):
    with server_for("ftp") as ftp:
        for name, value in ftp.secrets.items():
            server.client.set_secret(name, value)
        resource = {"kind": "resource", "name": "far"} | ftp.resource("calls", ftp.port)
        endpoint.deploy([write(resource="far")], resource)
        assert [endpoint.post({"n": n})[0] for n in (1, 2)] == [204, 204]
        assert [each.read_text() for each in sorted(ftp.files.rglob("*.csv"))] == ["n\n1\n", "n\n2\n"]


def test_an_own_sink(server, endpoint):
    endpoint.deploy([own("note")])
    answers = endpoint.post_together([{"n": n} for n in range(100)])
    assert statuses(answers) == [500 if n == 3 else 204 for n in range(100)]
    assert sorted(map(int, server.read("noted").split())) == [n for n in range(100) if n != 3]


def test_rejected_rows_reach_the_error_store(server, endpoint):
    rejecting = {"on_error": "reject"}
    endpoint.deploy([derive(twice="n * 2") | rejecting, OUTPUT], source=rejecting)
    answers = endpoint.post_together([{"n": "1"}, {"n": "x"}, b"nonsense"])
    assert statuses(answers) == [200, 422, 400]
    assert "error store" in answers[1][1]
    eventually(lambda: [each.rejected for each in endpoint.state.traffic.steps] == [1, 1, 0])
    found = {each["step"]: each["id"] for each in server.json("errors", "list", endpoint.name)["rejects"]}
    assert server.json("errors", "show", found["derive"])["row"] == {"n": "x"}
    assert server.json("errors", "show", found["listen"])["row"] == {"text": "nonsense"}
