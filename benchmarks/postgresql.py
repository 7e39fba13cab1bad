"""The server beside DBOS, both on one PostgreSQL with its default settings, and what a run costs a node there.

An argument limits the rounds of each workload.
"""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob

import psutil
import psycopg
from orchestration import ROUNDS, WORKFLOWS, beside
from served import fresh_folder, serve

FACTORS = {"chain": 1.5, "fan": 3, "runs": 3}
RUNS_AT_ONCE = 200


@contextmanager
def postgresql() -> Iterator[tuple[str, psutil.Process]]:
    """Its URL without a database, and its main process. /var/tmp is on a disk, where /tmp may not be."""
    programs, user = max(glob("/usr/lib/postgresql/*/bin")), None if os.geteuid() else "nobody"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if user:
            shutil.chown(folder, user)
        quietly = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(
            [f"{programs}/initdb", "data", "-U", "bench", "-A", "trust", "-E", "UTF8"], check=True, **quietly
        )
        listen = "-h", "127.0.0.1", "-p", str(port), "-k", ""
        with psutil.Popen([f"{programs}/postgres", "-D", "data", *listen], **quietly) as process:
            try:
                while (
                    process.poll() is None
                    and subprocess.run([f"{programs}/pg_isready", *listen[:4]], **quietly).returncode
                ):
                    time.sleep(0.1)
                url = f"postgresql://bench@127.0.0.1:{port}"
                with psycopg.connect(f"{url}/postgres", autocommit=True) as session:
                    assert session.execute("SHOW fsync").fetchall() == [("on",)]
                    for name in ("towpath", "dbos", "costs"):
                        session.execute(f"CREATE DATABASE {name}")
                yield url, process
            finally:
                process.send_signal(signal.SIGINT)


def cpu_seconds(*processes: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in processes)


async def costs(url: str, database: psutil.Process, rounds: int) -> None:
    with (
        serve(fresh_folder("served"), TOWPATH_DATABASE_URL=url) as server,
        psycopg.connect(url, autocommit=True) as session,
    ):
        main = psutil.Process(server.process.pid)

        def totals() -> dict[str, float]:
            [(size, log)] = session.execute("SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'")
            return {
                "bytes in the store": size,
                "bytes of write-ahead log": float(log),
                "ms of CPU in the server's process": cpu_seconds(main) * 1000,
                "ms of CPU in its workers": cpu_seconds(*main.children(recursive=True)) * 1000,
                "ms of CPU in PostgreSQL": cpu_seconds(database, *database.children()) * 1000,
                "ms by the clock": time.perf_counter() * 1000,
            }

        server.apply(*WORKFLOWS)
        await asyncio.gather(*map(server.run, ["three"] * RUNS_AT_ONCE))
        before = totals()
        for _ in range(rounds):
            await asyncio.gather(*map(server.run, ["three"] * RUNS_AT_ONCE))
        after, runs = totals(), rounds * RUNS_AT_ONCE
        server.disconnect()
        stored = session.execute("SELECT count(*) FROM towpath.runs WHERE workflow = 'three' AND status = 'completed'")
        assert stored.fetchall() == [(runs + RUNS_AT_ONCE,)]
    print(f"for each of {runs:,} runs of three steps, {RUNS_AT_ONCE} at once:")
    for what, total in after.items():
        print(f"  {what}: {(total - before[what]) / runs:,.2f}")


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 25
    with postgresql() as (address, postmaster):
        chosen = {workload: min(ROUNDS[workload], most) for workload in FACTORS}
        asyncio.run(beside("dbos", chosen, FACTORS, (f"{address}/towpath", f"{address}/dbos")))
        asyncio.run(costs(f"{address}/costs", postmaster, most))
