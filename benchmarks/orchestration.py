"""The server beside other orchestrators: through HTTP with a token, each step a Python function in a worker.

Arguments choose parts: dbos, dagster, prefect, idle, history. The default is all.
"""

import asyncio
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from functools import partial

import psutil
from measure import ENVIRONMENT, HERE, PEERS, verdict
from served import Served, fresh_folder, serve

from towpath.store.runs import id_at

NOTHING = {"uses": "steps.py:nothing"}
SPREAD = [NOTHING | {"id": f"s{n}", "after": ["first"]} for n in range(1000)]
WORKFLOWS = [
    {"name": "chain", "steps": [NOTHING] * 100},
    {
        "name": "fan",
        "steps": [NOTHING | {"id": "first"}, *SPREAD, NOTHING | {"after": [each["id"] for each in SPREAD]}],
    },
    {"name": "three", "steps": [NOTHING] * 3},
    {"name": "now", "steps": [{"uses": "steps.py:now"}]},
]
ROUNDS = {"trigger": 101, "chain": 15, "fan": 7, "runs": 7}
FACTORS = {"trigger": 1, "chain": 2, "fan": 5, "runs": 5}
PAST_RUNS = 1_000_000


async def own_seconds(server: Served, workload: str) -> float:
    since = time.time()
    if workload == "trigger":
        return float((await server.run("now"))["steps"][0]["attributes"]["at"] - since)
    await asyncio.gather(*map(server.run, ["three"] * 200 if workload == "runs" else [workload]))
    return time.time() - since


def start_peer(name: str, database_url: str) -> subprocess.Popen[str]:
    command = [PEERS / "python", HERE / "peers" / f"orchestrate_{name}.py", fresh_folder(name), database_url]
    return subprocess.Popen(command, env=ENVIRONMENT, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def peer_seconds(peer: subprocess.Popen[str], workload: str) -> float:
    assert peer.stdin
    assert peer.stdout
    print(workload, file=peer.stdin, flush=True)
    return next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds "))


async def beside(
    name: str,
    workloads: Mapping[str, int] = ROUNDS,
    factors: Mapping[str, float] = FACTORS,
    database_urls: tuple[str, str] = ("", ""),
) -> None:
    """Rounds alternate, after one that warms both up. The slow peers get one round of the long workloads."""
    with (
        serve(fresh_folder("served"), TOWPATH_DATABASE_URL=database_urls[0]) as server,
        start_peer(name, database_urls[1]) as peer,
    ):
        server.apply(*WORKFLOWS)
        for workload, rounds in workloads.items():
            times: list[tuple[float, float]] = []
            peer_seconds(peer, workload if name == "dbos" else "trigger")
            server.disconnect()
            await own_seconds(server, workload)
            for _ in range(rounds if name == "dbos" else max(rounds // 5, 1)):
                times.append((await own_seconds(server, workload), peer_seconds(peer, workload)))
                if workload != "trigger":  # The server closes connections that idle while the peer works.
                    server.disconnect()
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            print(f"{workload}: towpath {ours * 1000:.1f} ms, {name} {theirs * 1000:.1f} ms", flush=True)
            if name == "dbos":
                verdict("times faster", theirs / ours, at_least=factors[workload])


async def idle() -> None:
    with serve(fresh_folder("served")) as server:
        # Daily, and none in the minutes that are measured.
        hours = [(time.gmtime().tm_hour + 2 + n % 20) % 24 for n in range(1000)]
        triggers = ([{"cron": f"{n % 60} {hour} * * *"}] for n, hour in enumerate(hours))
        server.apply(*({"name": f"w{n}", "triggers": each, "steps": [NOTHING] * 3} for n, each in enumerate(triggers)))
        await server.run("w0")
        await asyncio.sleep(5)
        family = [main := psutil.Process(server.process.pid), *main.children(recursive=True)]
        before = sum(sum(each.cpu_times()[:2]) for each in family)
        await asyncio.sleep(30)
        print(f"idle, with 1,000 scheduled workflows, in {len(family)} processes:")
        verdict("percent of a core", (sum(sum(each.cpu_times()[:2]) for each in family) - before) / 30 * 100, at_most=1)
        verdict("MB (PSS)", sum(each.memory_full_info().pss for each in family) / 1e6, at_most=250)
        server.disconnect()


def multiply_history(store: str) -> None:
    """Copy one real run, with its stages, log and audit entry, over a year and a hundred workflows."""
    with closing(sqlite3.connect(store)) as database, database:
        database.create_function("id_at", 1, id_at)
        [(model,)] = database.execute("SELECT max(id) FROM runs")
        database.executescript(f"""
            CREATE TEMP TABLE past AS
                WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {PAST_RUNS})
                SELECT n, id_at({time.time() - 4e7} + n * 30) AS new_id FROM numbers;
            INSERT INTO runs (id, workflow, plan_id, request, owner, created_at, version, trigger, started_by, status,
                    epoch, started_at, finished_at)
                SELECT new_id, iif(n % 100, 'w' || (n % 100), workflow), plan_id, request, owner, created_at, version,
                    trigger, started_by, iif(n % 997, status, 'failed'), epoch, started_at, finished_at
                FROM past CROSS JOIN runs WHERE runs.id = '{model}';
            INSERT INTO stages SELECT new_id, id, status, attempt, failures, reason, outcome, started_at,
                finished_at, warning, interruptions, workers FROM past CROSS JOIN stages WHERE run_id = '{model}';
            INSERT INTO logs SELECT new_id, line, at, step, level, text, printed
                FROM past CROSS JOIN logs WHERE run_id = '{model}';
            INSERT INTO audit (at, actor, action, subject, detail)
                SELECT n, 'admin', 'run', 'workflow/three', new_id FROM past;
        """)


async def history() -> None:
    folders = [fresh_folder("empty"), fresh_folder("full")]
    for folder in folders:
        with serve(folder) as server:
            server.apply(*WORKFLOWS)
            await asyncio.gather(*map(server.run, ["three"] * 50))  # A page, so that both have as much to send.
            server.disconnect()
    multiply_history(str(folders[1] / "home" / "store.db"))
    with serve(folders[0]) as empty, serve(folders[1]) as full:
        print(f"with {PAST_RUNS:,} past runs, as a multiple of the time without:")
        paths = [
            "/runs",
            "/runs?workflow=three",
            "/runs?status=completed",
            "/runs?status=running",
            "/runs?trigger=cron",
        ]
        for path in (*paths, "/audit?limit=50", "/definitions/workflow"):
            await _both(f"GET {path}", *(partial(each.request, "GET", path) for each in (empty, full)))
        await _both("a new run", *(partial(each.run, "three") for each in (empty, full)))
        for each in (empty, full):
            each.disconnect()
    fresh_folder("full")


async def _both(label: str, *calls: Callable[[], Awaitable[object]]) -> None:
    times: list[list[float]] = [[], []]
    for _ in range(41):
        for own, call in zip(times, calls, strict=True):
            since = time.perf_counter()
            await call()
            own.append(time.perf_counter() - since)
    empty, full = map(statistics.median, times)
    verdict(f"{label} ({empty * 1000:.1f} ms, {full * 1000:.1f} ms)", full / empty, at_most=2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["dbos", "idle", "history", "dagster", "prefect"]:
        asyncio.run(idle() if part == "idle" else history() if part == "history" else beside(part))
