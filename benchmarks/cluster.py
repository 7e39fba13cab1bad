"""A server with a Dask cluster, all on this machine and with mutual TLS.

Arguments choose parts: fan, files, idle. The default is all.
"""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from distributed import Client, Security
from measure import ENVIRONMENT, TOWPATH, Command, verdict
from orchestration import WORKFLOWS
from served import Served, fresh_folder, serve

from towpath.executors.cluster.certificates import make_certificates
from towpath.views.definitions import Source

FILES, ROWS = 24, 1000
MANY_WORKERS = 30
STRETCH = """
from hashlib import pbkdf2_hmac
import polars as pl

def stretch(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(key=pl.Series([pbkdf2_hmac("sha256", e.encode(), b"", 4000).hex() for e in rows["email"]]))
"""
MEDIATE = """
kind: workflow
name: mediate
steps:
  - {uses: collect, with: {path: inbox/*.csv, archive: done, settle: 1ms}}
  - {uses: "stretch.py:stretch"}
  - {uses: write, with: {path: "out/${batch.stem}.csv"}}
"""


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tls://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def running(command: Command, core: int | None = None) -> Iterator[psutil.Popen]:
    pin = None if core is None else partial(os.sched_setaffinity, 0, [core])
    with psutil.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL, preexec_fn=pin) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.folder, address = stack, fresh_folder("cluster"), free_address()
        make_certificates(certificates := self.folder / ".certificates", 1)
        ENVIRONMENT.update(TOWPATH_CERTIFICATES=str(certificates), TOWPATH_SCHEDULER=address)
        ENVIRONMENT.update(TOWPATH_SHARED=str(self.folder), TOWPATH_WORKER="least_load")
        command = [TOWPATH, "cluster", "scheduler", "--port", address.rpartition(":")[2]]
        self.scheduler, self.workers = stack.enter_context(running(command)), list[psutil.Popen]()
        self.server: Served = stack.enter_context(serve(self.folder))

    def add_worker(self, core: int | None = None) -> None:
        command = [TOWPATH, "cluster", "worker", "--name", f"w{len(self.workers)}"]
        self.workers.append(self.stack.enter_context(running(command, core)))
        while sum(each.state == "ready" for each in self.server.client.workers().workers) <= len(self.workers):
            time.sleep(0.2)

    def seconds(self, workflow: str) -> float:
        """Of a run in which no step stayed at the server."""

        async def run() -> float:
            since = time.perf_counter()
            steps = (await self.server.run(workflow))["steps"]
            elapsed = time.perf_counter() - since
            self.server.disconnect()
            if workflow != "mediate" and any(step["worker"] == "local" for step in steps):
                raise SystemExit("A step did not go to a worker.")
            return elapsed

        return asyncio.run(run())


def bare_dask(stack: ExitStack, certificates: Path) -> Client:
    """With Dask's own commands and defaults, and two workers of one thread."""
    address, dask, authority = free_address(), TOWPATH.with_name("dask"), certificates / "ca.pem"
    common: Command = ["--tls-ca-file", authority, "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--tls-cert"]
    stack.enter_context(running([dask, "scheduler", "--host", address, *common, certificates / "scheduler.pem"]))
    worker: Command = [dask, "worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1"]
    for _ in range(2):
        stack.enter_context(running([*worker, *common, certificates / "worker.pem"]))
    security = Security(tls_ca_file=str(authority), tls_client_cert=str(certificates / "server.pem"))
    client = stack.enter_context(Client(address, security=security, timeout=60))
    client.wait_for_workers(2)
    return client


def timed(work: Callable[[], object]) -> float:
    since = time.perf_counter()
    work()
    return time.perf_counter() - since


def processor_seconds(*processes: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def fan(cluster: Cluster) -> None:
    for _ in range(2):
        cluster.add_worker()
    cluster.server.apply(*WORKFLOWS)
    client = bare_dask(cluster.stack, cluster.folder / ".certificates")

    def bare() -> None:
        client.submit(abs, 0, pure=False).result()
        client.gather(client.map(abs, range(1000), pure=False))
        client.submit(abs, 0, pure=False).result()

    rounds = [(cluster.seconds("fan"), timed(bare)) for _ in range(10)][1:]
    ours, theirs = map(median, zip(*rounds, strict=True))
    print(f"fan-out of 1,000: towpath {ours * 1000:.0f} ms, bare Dask {theirs * 1000:.0f} ms")
    verdict("times bare Dask", ours / theirs, at_most=2)
    watched = {"server": psutil.Process(cluster.server.process.pid), "scheduler": cluster.scheduler}
    for workflow, stages in (("fan", 1002), ("chain", 100)):
        before = {name: processor_seconds(each) for name, each in watched.items()}
        elapsed = sum(cluster.seconds(workflow) for _ in range(5))
        used = (
            f"{name} {(processor_seconds(watched[name]) - was) * 200 / stages:.2f} ms" for name, was in before.items()
        )
        print(f"for each stage of the {workflow}: {elapsed * 200 / stages:.2f} ms; of a processor: {', '.join(used)}")


def files(cluster: Cluster) -> None:
    """Each worker has a core of its own. With one drained, the server has that core to itself."""
    for core in sorted(os.sched_getaffinity(0))[:2]:
        cluster.add_worker(core)
    client, folder, outputs = cluster.server.client, cluster.folder, set()
    client.apply([Source(text=MEDIATE, code={"stretch.py": STRETCH})])

    def seconds(workers: int) -> float:
        client.drain_worker("w1") if workers == 1 else client.resume_worker("w1")
        for name in ("inbox", "done", "out"):
            shutil.rmtree(folder / name, ignore_errors=True)
        (folder / "inbox").mkdir()
        for number in range(FILES):
            rows = "".join(f"{number}.{row}@example.org,{time.time()}\n" for row in range(ROWS))
            (folder / "inbox" / f"{number:03}.csv").write_text(f"email,at\n{rows}")
        elapsed = cluster.seconds("mediate")
        results = sorted((folder / "out").iterdir())
        outputs.add(tuple(line.rpartition(",")[2] for path in results for line in path.read_text().splitlines()[1:]))
        return elapsed

    one, two = map(median, zip(*((seconds(1), seconds(2)) for _ in range(3)), strict=True))
    if [len(each) for each in outputs] != [FILES * ROWS]:
        raise SystemExit("The outputs differ.")
    print(f"{FILES} files that keep a core busy: one worker {one:.1f} s, two {two:.1f} s")
    verdict("times faster", one / two, at_least=1.8)


def idle(cluster: Cluster) -> None:
    watched = [psutil.Process(cluster.server.process.pid), cluster.scheduler]
    for size in (2, MANY_WORKERS):
        while len(cluster.workers) < size:
            cluster.add_worker()
        time.sleep(12)  # Until the last has done its imports.
        before = list(map(processor_seconds, watched))
        time.sleep(10)
        server, scheduler = ((processor_seconds(each) - was) * 10 for each, was in zip(watched, before, strict=True))
        family = [worker := cluster.workers[0], *worker.children(recursive=True)]
        memory = sum(each.memory_full_info().pss for each in family) / 1e6
        print(
            f"{size} idle workers, of {memory:.0f} MB (PSS): server {server:.1f}%, scheduler {scheduler:.1f}% of a core"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["fan", "files", "idle"]:
        with ExitStack() as parts:
            {"fan": fan, "files": files, "idle": idle}[part](Cluster(parts))
