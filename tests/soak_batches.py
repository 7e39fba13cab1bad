"""Kills a server and its workers at random moments while it collects, and checks every record against a ledger.

`make soak` runs it with 200 kills; the test suite with a few.
"""

import csv
import random
import sqlite3
import sys
import tempfile
import threading
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

from serving import Server
from soak import Killer
from support import eventually, paths_in

QUEUES = ("files", "table")


def definitions(name):
    collect = {"archive": f"{name}/done", "set_aside": f"{name}/bad", "settle": "10ms", "digits": 6}
    steps = [
        {"uses": "collect", "with": collect},
        {"uses": "derive", "with": {"columns": {"charge": "seconds * 2"}}, "on_error": "reject"},
        {"id": "unseen", "uses": "deduplicate", "with": {"keys": ["id"], "within": "1d"}},
        {"uses": "route", "with": {"routes": {"long": "seconds > 50"}}},
        *(
            {"uses": "write", "from": f"route.{port}", "with": {"path": f"{name}/out/${{batch.sequence}}_{port}.csv"}}
            for port in ("long", "other")
        ),
    ]
    sums = {"parts": "count(*)", "seconds": "sum(seconds)"}
    sessions = {"by": ["line"], "columns": sums, "close_when": "seconds > 95", "timeout": "1d"}
    steps += [
        {"id": "lines", "uses": "derive", "from": "unseen", "with": {"columns": {"line": "right(id, 1)"}}},
        {"id": "calls", "uses": "sessions", "with": sessions},
        {"uses": "write", "with": {"path": f"{name}/out/${{batch.sequence}}_sessions.csv"}},
    ]
    if name == "table":
        steps.append({"uses": "write", "from": "unseen", "with": {"resource": "billing", "mode": "append"}})
    yield {"kind": "resource", "name": name, "interface": "file", "path": f"{name}/in/*.csv"}
    yield {"name": name, "triggers": [{"change": name}], "steps": steps}


class Switch:
    """Sends files, and works out by itself what must come of them."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.sent, self.bad, self.batches, self.rejected, self.ids = {}, {}, [], [], set()
        self.received = {}
        self._numbers = count()
        for name in ("in", "billed"):
            (folder / name).mkdir(parents=True)

    def send(self):
        name, luck = f"{next(self._numbers):06}.csv", self.random.random()
        if luck < 0.04:
            text = self.bad[name] = f"id,minutes\n{name},1\n"
        elif luck < 0.08 and self.sent:
            text = self.sent[name] = self.random.choice(list(self.sent.values()))
        else:
            text = self.sent[name] = "id,seconds\n" + "".join(f"{a},{b}\n" for a, b in self._records(name))
        (self.folder / "sending").write_text(text)
        (self.folder / "sending").replace(self.folder / "in" / name)

    def _records(self, name):
        self.batches.append(billable := [])
        repeats = self.random.sample(sorted(self.ids)[-500:], min(3, len(self.ids)))
        for id in [*(f"{name}-{n}" for n in range(self.random.randrange(1, 200))), *repeats]:
            seconds = "x" if self.random.random() < 0.01 else self.random.randrange(100)
            if seconds == "x":
                self.rejected.append(id)
            elif id not in self.ids:
                self.ids.add(id)
                billable.append((id, str(seconds), str(seconds * 2)))
            yield id, seconds

    def bill(self):
        """Billing takes each output away at once, so one that is published twice comes twice."""
        for path in sorted(self.folder.glob("out/[!.]*")):
            taken = path.replace(self.folder / "billed" / path.name)
            self.received.setdefault(path.name, []).append(list(map(tuple, csv.reader(taken.open())))[1:])

    def _sessions(self):
        held, numbers = {}, count()
        for sequence, rows in enumerate(self.batches, 1):
            closed = {}
            for id, seconds, _ in rows:
                number, parts = held.setdefault(id[-1], (next(numbers), []))
                parts.append(int(seconds))
                if int(seconds) > 95:
                    closed[number] = (id[-1], str(len(parts)), str(sum(held.pop(id[-1])[1])), "condition")
            yield f"{sequence:06}_sessions.csv", [[closed[number] for number in sorted(closed)]]

    def check(self):
        expected = {
            f"{sequence:06}_{port}.csv": [[row for row in rows if (int(row[1]) > 50) == (port == "long")]]
            for sequence, rows in enumerate(self.batches, 1)
            for port in ("long", "other")
        }
        assert self.received == expected | dict(self._sessions())
        for folder, files in (("done", self.sent), ("bad", self.bad)):
            assert {path.name: path.read_text() for path in self.folder.glob(f"{folder}/*")} == files
        assert not paths_in(self.folder, "**/.towpath-*")


class BatchSoak:
    def __init__(self, server, seed):
        self.server, self.killer, self.done = server, Killer(server, seed), threading.Event()
        self.switches = {name: Switch(server.folder / name, f"{seed}{name}") for name in QUEUES}

    def run(self, kills):
        table = {"kind": "resource", "name": "billing", "interface": "sql", "path": "billing.db", "table": "calls"}
        self.server.up().apply(table, *(each for name in QUEUES for each in definitions(name)))
        (thread := threading.Thread(target=self.traffic)).start()
        try:
            victims = Counter(self.killer.kill_something(number) for number in range(kills))
        finally:
            self.done.set()
            thread.join()
        eventually(self.is_idle, 300)
        for switch in self.switches.values():
            switch.bill()
        return victims

    def traffic(self):
        """The inboxes are never empty, so that a kill meets work."""
        while not self.done.wait(0.005):
            for switch in self.switches.values():
                switch.bill()
                if len(list(switch.folder.glob("in/*"))) < 30:
                    switch.send()

    def is_idle(self):
        runs = (run for name in QUEUES for run in self.server.client.runs(name, trigger="change", limit=1))
        return not list(self.server.folder.glob("*/in/*")) and all(run.finished_at for run in runs)

    def check(self):
        assert not self.killer.orphans
        for name, switch in self.switches.items():
            switch.check()
            assert sorted(rejected_ids(self.server, name)) == sorted(switch.rejected)
        with closing(sqlite3.connect(self.server.folder / "billing.db")) as database:
            stored = [tuple(map(str, row)) for row in database.execute("SELECT * FROM calls ORDER BY rowid")]
        assert stored == [row for rows in self.switches["table"].batches for row in rows]
        files = sum(len(each.sent) + len(each.bad) for each in self.switches.values())
        return f"{files} files, {sum(len(each.ids) for each in self.switches.values())} records"


def rejected_ids(project, name):
    before = None
    while runs := project.client.runs(name, trigger="change", before=before, limit=1000):
        for run in (run for run in runs if any(step.rejected for step in run.steps)):
            yield from (each["row"]["id"] for each in project.rejects(run))
        before = runs[-1].id


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder).resolve())) as server:
        soak = BatchSoak(server, seed=int(sys.argv[2]) if sys.argv[2:] else 1)
        print(f"Killed: {dict(soak.run(int(sys.argv[1])))}. All held: {soak.check()}.")
