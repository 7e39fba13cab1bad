"""Kills `towpath run` at each point of a collection in turn, and checks what the next run makes of it.

A point is just before a commit of the store, a rename or a removal, in the command or a worker. With `store`, each
commit fails in turn instead. Usage: python tests/crash_points.py kill|store [table]
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

import yaml

HOOK = """
import os, signal, sqlite3, sys
os.environ.setdefault("CRASH_COMMAND", str(os.getpid()))

def is_due():
    with open(os.environ["CRASH_COUNTER"], "ab", buffering=0) as file:
        file.write(b".")
        return file.tell() == int(os.environ["CRASH_AT"])

def point():
    if os.environ["CRASH_KIND"] == "kill" and is_due():
        os.kill(int(os.environ["CRASH_COMMAND"]), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)

class Connection(sqlite3.Connection):
    def commit(self):
        if self.in_transaction:
            point()
            if os.environ["CRASH_KIND"] == "store" and is_due():
                raise sqlite3.OperationalError("disk I/O error")
        super().commit()

connect = sqlite3.connect
sqlite3.connect = lambda db, *a, **k: connect(db, *a, **k | {"factory": Connection} if "store.db" in str(db) else k)
sys.addaudithook(lambda event, a: event in ("os.rename", "os.remove") and ".pyc" not in str(a[0]) and point())
"""
FILES = {"a.csv": "id,n\n1,1\n2,x\n", "b.csv": "other\n1\n", "c.csv": "id,n\n1,1\n3,3\n"}
SINKS = [{"path": "out/${batch.sequence}.csv"}, {"path": "out/${batch.sequence}_copy.csv"}]
TABLE = {"kind": "resource", "name": "billing", "interface": "sql", "path": "billing.db", "table": "calls"}


def definitions(with_table):
    steps = [
        {"uses": "collect", "with": {"path": "in/*", "archive": "done", "set_aside": "bad", "settle": "1ms"}},
        {"uses": "derive", "with": {"columns": {"n": "n * 2"}}, "on_error": "reject"},
        {"id": "once", "uses": "deduplicate", "with": {"keys": ["id"], "within": "1d"}},
        *({"uses": "write", "from": "once", "with": sink} for sink in SINKS),
        *[{"uses": "write", "from": "once", "with": {"resource": "billing", "mode": "append"}}] * with_table,
    ]
    return yaml.safe_dump_all([TABLE, {"kind": "workflow", "name": "w", "steps": steps}])


def survives(folder, kind, point, *, with_table=False):
    """False if the run has fewer points."""
    for name, text in {"w.yaml": definitions(with_table), "hook/sitecustomize.py": HOOK}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "in").mkdir()
    for name, text in FILES.items():
        (folder / "in" / name).write_text(text)
    billed = []

    def run(**more):
        environment = os.environ | {"TOWPATH_HOME": str(folder / "home")} | more
        command = [Path(sys.executable).with_name("towpath"), "run", "w.yaml"]
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
        assert "Traceback" not in result.stderr, result.stderr
        for path in folder.glob("out/[!.]*"):  # Billing takes them away, so one that is published twice comes twice.
            billed.append((path.name, path.read_text()))
            path.unlink()
        return result

    run(PYTHONPATH=str(folder / "hook"), CRASH_KIND=kind, CRASH_AT=str(point), CRASH_COUNTER=str(folder / "points"))
    assert (again := run()).returncode == 0, again.stderr
    rows = {1: "id,n\n1,2\n", 2: "id,n\n3,6\n"}
    assert sorted(billed) == [(f"{n}{end}", text) for n, text in rows.items() for end in (".csv", "_copy.csv")]
    assert [sorted(os.listdir(folder / name)) for name in ("in", "done", "bad")] == [[], ["a.csv", "c.csv"], ["b.csv"]]
    assert not list(folder.rglob(".towpath-*"))
    with closing(sqlite3.connect(folder / "home/store.db")) as store:
        rejects = store.execute("SELECT kind, count, key FROM reject_sets ORDER BY id").fetchall()
    assert [each[:2] for each in rejects] == [("record", 1), ("file", 1)]
    assert all((folder / "home/spool" / key).exists() for *_, key in rejects)
    if with_table:
        with closing(sqlite3.connect(folder / "billing.db")) as billing:
            assert [str(id) for (id,) in billing.execute("SELECT id FROM calls")] == ["1", "3"]
    return (folder / "points").stat().st_size >= point


if __name__ == "__main__":
    for point in count(1):
        with tempfile.TemporaryDirectory() as folder:
            if not survives(Path(folder).resolve(), sys.argv[1], point, with_table="table" in sys.argv):
                break
    print(f"All held at {point - 1} points.")
