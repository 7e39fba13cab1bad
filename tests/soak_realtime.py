"""Kills and new versions under load, against the callers' own ledger.

PYTHONPATH=tests:tests/interfaces python tests/soak_realtime.py [ROUNDS]
"""

import json
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPException
from itertools import count
from pathlib import Path

from deploying import OUTPUT, Endpoint, derive, write
from serving import Server
from support import eventually

CALLERS = 8


def call(endpoint, numbers, acknowledged, lost, done):
    with endpoint.connection() as connection:
        while not done.wait(0.005):
            try:
                status, answer = endpoint.post({"n": (n := next(numbers)), "text": "x" * 5000}, connection)
                (acknowledged if (status, answer.get("n")) == (200, n) else lost).append(n)
            except (OSError, HTTPException):
                lost.append(n)
                connection.close()


def main(rounds=200):
    chance, numbers, acknowledged, lost, done = random.Random(1), count(), [], [], threading.Event()
    with tempfile.TemporaryDirectory() as folder, closing(Server(Path(folder))) as server:
        endpoint = Endpoint(server.up(), "soak")

        def deploy(version):
            endpoint.deploy([derive(version=str(version)), write("a", path="a.jsonl"), write(path="b.csv"), OUTPUT])

        def settle():
            goal = len(acknowledged) + 5 * CALLERS
            eventually(lambda: len(acknowledged) > goal and endpoint.state.steps[0].health == "healthy", 120)
            time.sleep(0.1 + chance.random() / 5)

        deploy(0)
        shared = (endpoint, numbers, acknowledged, lost, done)
        callers = [threading.Thread(target=call, args=shared, daemon=True) for _ in range(CALLERS)]
        for caller in callers:
            caller.start()
        for number, fault in enumerate(chance.choices(["version", "worker", "server"], [3, 2, 1], k=rounds), 1):
            settle()
            if fault == "version":
                before = len(lost)
                deploy(number)
                settle()
                assert len(lost) == before, "A new version dropped a request."
            elif fault == "worker":
                endpoint.worker().kill()
            else:
                server.down(signal.SIGKILL)
                server.up()
        settle()
        done.set()
        for caller in callers:
            caller.join()
        lines = [json.loads(line)["n"] for line in server.read("a.jsonl").splitlines()]
        rows = [int(line.partition(",")[0]) for line in server.read("b.csv").splitlines()[1:]]
        for written in map(Counter, (lines, rows)):
            assert written.keys() >= set(acknowledged), "An acknowledged request is missing."
            assert set(written.values()) == {1}, "A request was written twice."
    print(f"{rounds} rounds: {len(acknowledged):,} acknowledged and all kept once; {len(lost):,} failed in kills.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
