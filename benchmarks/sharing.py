"""The date-format chain on three nodes on loopback. Name parts to run only those: small, json, large, many."""

import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import polars as pl
import psutil
from measure import HERE, digest, verdict
from peers.relay import KEY
from served import Served, fresh_folder, serve

from towpath.client import read_sources
from towpath.views.runs import FilePlace

EXAMPLE = HERE.parent / "examples" / "dataspace"
NAMES = ("hospital", "formatter", "university")
COLUMNS = ["id", "email", "createdAt", "updatedAt"]
DATES = {"columns": COLUMNS[2:], "input_format": "yyyy-MM-dd'T'HH:mm:ss'Z'", "output_format": "dd/MM/yyyy"}
LOCAL = {
    "name": "local",
    "steps": [
        {"uses": "input"},
        {"uses": "pseudonymise", "with": {"columns": ["email"]}},
        {"uses": "select", "with": {"columns": COLUMNS}},
        {"uses": "format_dates", "with": DATES},
        {"uses": "output"},
    ],
}


def customers(rows: int) -> pl.LazyFrame:
    n = pl.col("n")
    moment = pl.from_epoch(1_600_000_000 + n * 7919 % 200_000_000).dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return (
        pl.LazyFrame()
        .select(n=pl.int_range(rows))
        .select(
            id=n.cast(pl.String).str.zfill(9),
            phone=pl.format("+32 470 {}", n.hash() % 10**6),
            email=pl.format("customer{}@example.org", n.hash() % (rows // 10 + 1)),
            createdAt=moment,
            updatedAt=moment,
        )
    )


class Chain:
    def __init__(self, folder: Path, nodes: dict[str, Served]) -> None:
        self.folder, self.nodes = folder, nodes
        self.provider, self.consumer = nodes["hospital"], nodes["university"]
        documents = [node.client.set_identity(name, node.url) for name, node in nodes.items()]
        for node in nodes.values():
            node.apply(*documents)
        for name, file in zip(NAMES, ("hospital", "formatter", "contract"), strict=True):
            nodes[name].client.apply(read_sources([EXAMPLE / f"{file}.yaml"]))
        self.provider.apply(LOCAL)
        # The same pseudonyms as the local workflow's, so that the results can be compared.
        self.provider.client.put(self.provider.client.get("offering", "customers") | {"linkable": True})
        for node in reversed(nodes.values()):
            node.client.sign(node.client.terms("study"))

    def offer(self, source: Path) -> None:
        client = self.provider.client
        client.put(client.get("resource", "customers") | {"path": str(source)})
        client.move_pin(client.pin("customers"))

    def deliver(self, target: Path | None = None) -> str:
        transfer = self.consumer.client.consume("study", save_to=target and str(target), wait=True)
        if transfer.status != "completed":
            raise SystemExit(transfer.error)
        return transfer.id

    def run_locally(self, source: Path, target: Path) -> None:
        places = {"inputs": {"": FilePlace(path=str(source))}, "outputs": {"": FilePlace(path=str(target))}}
        if error := self.provider.client.run("local", wait=True, **places).error:
            raise SystemExit(error)


@contextmanager
def chain() -> Iterator[Chain]:
    with ExitStack() as stack:
        nodes = {name: stack.enter_context(serve(fresh_folder(f"sharing/{name}"))) for name in NAMES}
        yield Chain(fresh_folder("sharing/files"), nodes)
    fresh_folder("sharing")


@contextmanager
def relay() -> Iterator[str]:
    with ExitStack() as stack:
        url = ""
        for number in range(3):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            arguments = [HERE / "peers/relay.py", fresh_folder(f"sharing/relay-{number}"), str(listener.fileno()), url]
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], pass_fds=[listener.fileno()]))
            stack.callback(process.terminate)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        yield url


def medians(rounds: int, warm: int, pause: float, **work: Callable[[], object]) -> dict[str, float]:
    """In turn, with a pause in which each finishes what it does after answering."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(warm + rounds):
        for name, do in work.items():
            time.sleep(pause)
            since = time.perf_counter()
            do()
            times[name].append(time.perf_counter() - since)
    return {name: statistics.median(values[warm:]) for name, values in times.items()}


def require_equal(one: Path, other: Path) -> None:
    if digest(one) != digest(other):
        raise SystemExit(f"{one} and {other} differ.")


def small() -> None:
    with chain() as nodes, relay() as url, httpx2.Client(timeout=60) as http:
        customers(7).collect().write_json(source := nodes.folder / "small.json")
        nodes.offer(source)
        body = source.read_bytes()
        taken = medians(
            100,
            10,
            0.03,
            relay=lambda: http.post(url, content=body, headers={"signature": KEY.sign(body).hex()}).raise_for_status(),
            towpath=nodes.deliver,
        )
    print(f"{len(body):,} bytes: Towpath {taken['towpath'] * 1000:.1f} ms, bare relay {taken['relay'] * 1000:.1f} ms")
    verdict("times the relay", taken["towpath"] / taken["relay"], at_most=3)


def json_() -> None:
    with chain() as nodes:
        source, local, shared = (nodes.folder / f"{name}.json" for name in ("source", "local", "shared"))
        customers(680_000).collect().write_json(source)
        nodes.offer(source)
        taken = medians(5, 1, 1, local=lambda: nodes.run_locally(source, local), chain=lambda: nodes.deliver(shared))
        require_equal(local, shared)
        print(
            f"{source.stat().st_size / 1e6:.0f} MB of JSON: chain {taken['chain']:.2f} s, local {taken['local']:.2f} s"
        )
    verdict("times the local workflow", taken["chain"] / taken["local"], at_most=4)


def large() -> None:
    with chain() as nodes:
        source, local, shared = (nodes.folder / f"{name}.csv" for name in ("source", "local", "shared"))
        customers(22_000_000).sink_csv(source)
        nodes.offer(source)
        peaks, done = dict.fromkeys(NAMES, 0), threading.Event()

        def watch() -> None:
            while not done.wait(0.05):
                for name, node in nodes.nodes.items():
                    with suppress(psutil.Error):
                        family = [server := psutil.Process(node.process.pid), *server.children(recursive=True)]
                        peaks[name] = max(peaks[name], sum(each.memory_info().rss for each in family))

        (watcher := threading.Thread(target=watch)).start()
        try:
            taken = medians(1, 0, 0, chain=lambda: nodes.deliver(shared))
        finally:
            done.set()
            watcher.join()
        nodes.run_locally(source, local)
        require_equal(local, shared)
        print(f"{source.stat().st_size / 1e9:.2f} GB of CSV: {taken['chain']:.1f} s")
    for name, peak in peaks.items():
        verdict(f"MB in all of {name}'s processes", peak / 1e6, at_most=600)


def many() -> None:
    with chain() as nodes, ThreadPoolExecutor(50) as pool:
        customers(10_000).sink_csv(source := nodes.folder / "source.csv")
        nodes.offer(source)
        targets = [nodes.folder / f"{number}.csv" for number in range(50)]
        taken = medians(1, 0, 0, chain=lambda: list(pool.map(nodes.deliver, targets)))
        nodes.run_locally(source, local := nodes.folder / "local.csv")
        for target in targets:
            require_equal(local, target)
    print(f"50 transfers of 10,000 rows at once: {taken['chain']:.1f} s, all equal to the local workflow's result")


if __name__ == "__main__":
    parts = {"small": small, "json": json_, "large": large, "many": many}
    for part in sys.argv[1:] or parts:
        parts[part]()
