"""Kills a server and its workers at random moments, then checks the outcome against a ledger of its own.

`make soak` runs it with 200 kills; the test suite with a few.
"""

import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from itertools import count, pairwise
from pathlib import Path

import psutil
from serving import Server
from support import eventually, is_gone, own, paths_in

from towpath.errors import Unavailable
from towpath.views.runs import ACTIVE

ROWS = 20_000
CODE = """
import subprocess

def work(*, step: Step) -> None:
    with open("ledger", "a") as ledger:
        ledger.write(f"{step.idempotency_key} {step.run_id} {step.id} {step.attempt} {time.time()}\\n")
    subprocess.run(["sleep", "0.02"], check=True)

def through(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
    work(step=step)
    return rows
"""
WORKFLOWS = [
    {
        "name": "job",
        "params": {"n": {"type": "integer"}},
        "steps": [
            own("work", "first", pool="few"),
            {"uses": "read", "with": {"path": "in.csv"}, "after": ["first"]},
            own("through"),
            {"uses": "write", "with": {"path": "out/${params.n}.csv"}},
            {"uses": "workflow", "with": {"name": "part", "for_each": [1, 2]}},
            own("work", "last"),
        ],
    },
    {"name": "part", "steps": [own("work")]},
    {"name": "follower", "triggers": [{"after": "job"}], "steps": [own("work")]},
    {"name": "tick", "triggers": [{"cron": "* * * * * *", "missed": "all"}], "steps": [own("work")]},
    {"kind": "pool", "name": "few", "slots": 2},
]


class Killer:
    def __init__(self, server, seed):
        self.server, self.random, self.orphans = server, random.Random(seed), []

    def kill_something(self, number):
        time.sleep(self.random.uniform(0.05, 1.2))
        server = psutil.Process(self.server.process.pid)
        family = server.children(recursive=True)
        if number % 2:
            with suppress(psutil.Error, IndexError):
                forker = server.children()[0]
                victim = forker if self.random.random() < 0.1 else self.random.choice(forker.children())
                victim.kill()
                return "forker" if victim is forker else "worker"
        self.server.down(signal.SIGKILL)
        try:
            eventually(lambda: all(is_gone(each.pid) for each in family), 10)
        except AssertionError:
            self.orphans += [each for each in family if not is_gone(each.pid)]
        self.server.up()
        return "server"


class Soak:
    def __init__(self, server, seed):
        self.server, self.killer = server, Killer(server, seed)
        self.data = "n\n" + "".join(f"{n:08}\n" for n in range(ROWS))
        self.acknowledged, self.seen_completed, self.partial = {}, {}, []
        self.done = threading.Event()

    def run(self, kills):
        server = self.server
        server.code(CODE)
        server.write("in.csv", self.data)
        server.up().apply(*WORKFLOWS)
        threads = [threading.Thread(target=each) for each in (self.submit, self.observe)]
        for thread in threads:
            thread.start()
        try:
            victims = Counter(self.killer.kill_something(number) for number in range(kills))
        finally:
            self.done.set()
            for thread in threads:
                thread.join()
        eventually(lambda: server.client.runs("tick"))
        server.client.pause("tick")
        # Twice, since a run may move between these statuses while they are asked for.
        eventually(lambda: not any(server.client.runs(status=each) for each in ACTIVE * 2), 300)
        return victims

    def submit(self):
        for number in count():
            while number not in self.acknowledged:
                with suppress(Unavailable):
                    run = self.server.client.run("job", {"n": number}, idempotency_key=str(number))
                    self.acknowledged[number] = run.id
                if self.done.wait(0.15) and number in self.acknowledged:
                    return

    def observe(self):
        checked = set()
        while not self.done.wait(0.05):
            for path in set(self.server.folder.glob("out/*.csv")) - checked:
                self.partial += [path] * (path.read_text() != self.data)
                checked.add(path)
            with suppress(Unavailable):
                for run in self.server.client.runs("job", limit=10):
                    for step in (step for step in run.steps if step.status == "completed"):
                        self.seen_completed.setdefault((run.id, step.id), time.time())

    def runs(self, workflow):
        found = []
        while page := self.server.client.runs(workflow, before=found[-1].id if found else None, limit=1000):
            found += page
        return found

    def check(self):
        runs = {name: self.runs(name) for name in ("job", "part", "follower", "tick")}
        assert not self.killer.orphans
        assert not self.partial
        assert sorted(run.id for run in runs["job"]) == sorted(self.acknowledged.values())
        errors = Counter(
            run.error or run.reason or run.status
            for found in runs.values()
            for run in found
            if run.status != "completed"
        )
        assert not errors, errors
        assert (len(runs["part"]), len(runs["follower"])) == (2 * len(runs["job"]), len(runs["job"]))
        ticks = sorted(run.scheduled_at for run in runs["tick"])
        assert {(b - a).total_seconds() for a, b in pairwise(ticks)} <= {1}
        assert all(self.server.read(f"out/{number}.csv") == self.data for number in self.acknowledged)
        left = [
            (path.name, self.server.log(self.server.client.status(path.name.split("-")[1])))
            for path in paths_in(self.server.folder, "**/.towpath-*")
        ]
        assert not left, left
        starts = defaultdict(list)
        for _, run, step, attempt, when in map(str.split, self.server.read("ledger").splitlines()):
            starts[run, step].append((int(attempt), float(when)))
        for run in (run for found in runs.values() for run in found):
            for step in (step for step in run.steps if step.service in ("work", "through")):
                attempts, times = zip(*starts[run.id, step.id], strict=True)
                assert len(set(attempts)) == len(attempts)
                assert max(attempts) == step.attempts
                assert max(times) < self.seen_completed.get((run.id, step.id), float("inf"))
        repeats = sum(len(each) - 1 for each in starts.values())
        return f"{sum(map(len, runs.values()))} runs, {len(ticks)} ticks, {repeats} interrupted attempts repeated"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder).resolve())) as server:
        soak = Soak(server, seed=int(sys.argv[2]) if sys.argv[2:] else 1)
        print(f"Killed: {dict(soak.run(int(sys.argv[1])))}. All held: {soak.check()}.")
