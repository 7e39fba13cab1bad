"""Each interface beside a hand-written script on the same client's bulk path, as whole processes.

Arguments choose interfaces and parts (1M, 10M). The default is all. An interface joins with peers/interfaces/NAME.py,
which is called with `read` or `write`, the resource's settings as JSON, and a CSV file. Its server is the tests'.
"""

import json
import sys
from itertools import count
from pathlib import Path
from statistics import median

import polars as pl
from customers import customers
from measure import ENVIRONMENT, HERE, TOWPATH, WORK, Command, alternate, peak_megabytes, seconds, verdict

sys.path += [str(HERE.parent / "tests"), str(HERE.parent / "tests" / "interfaces")]
from harness import RealServer, server_for

SCRIPTS = {path.stem: path for path in sorted((HERE / "peers" / "interfaces").glob("*.py"))}
PARTS = ("1M", "10M")
ROUNDS = 3
_places = (f"bench{number}" for number in count())


def towpath(server: RealServer, action: str, place: str, file: Path) -> Command:
    ends = [{"resource": "it"}, {"path": str(file)}][:: 1 if action == "read" else -1]
    steps = [{"uses": "read", "with": ends[0]}, {"uses": "write", "with": ends[1]}]
    resource = {"kind": "resource", "name": "it"} | server.resource(place, server.port)
    definition = WORK / "interface.yaml"
    definition.write_text(
        f"{json.dumps({'kind': 'workflow', 'name': 'move', 'steps': steps})}\n---\n{json.dumps(resource)}"
    )
    return [TOWPATH, "run", definition]


def script(server: RealServer, action: str, place: str, file: Path) -> Command:
    settings = server.with_secrets(server.resource(place, server.port))
    own = SCRIPTS.get(type(server).__module__.removeprefix("servers.")) or SCRIPTS[settings["interface"]]
    # Without -P, a script such as http.py would hide the module of that name.
    return [sys.executable, "-P", own, action, json.dumps(settings), file]


def require_same(source: Path, copy: Path, dropped: int) -> None:
    """In any order, which a table does not keep."""
    marks = [
        pl.scan_csv(each, infer_schema=False).select(pl.struct(pl.all()).hash().cast(pl.Int128).sum()).collect().item()
        for each in (source, copy)
    ]
    copy.unlink()
    if marks[0] != marks[1]:
        raise SystemExit(f"{copy.name} differs from {source.name}. The server had no room for {dropped:,} rows.")


def compare(name: str, server: RealServer) -> None:
    source, tools = customers(1_000_000), {"towpath": towpath, "script": script}
    writes: dict[str, list[float]] = {label: [] for label in tools}
    for _ in range(ROUNDS):
        places = {label: next(_places) for label in tools}
        for label, tool in tools.items():
            writes[label].append(seconds(tool(server, "write", places[label], source)))
    outputs = [WORK / f"out-{label}.csv" for label in tools]
    readers = zip(tools.items(), outputs, strict=True)
    reads = alternate(
        {label: tool(server, "read", places[label], out) for (label, tool), out in readers}, ROUNDS, outputs
    )
    for output, place in zip(outputs, places.values(), strict=True):
        require_same(source, output, server.dropped(place))
    for action, times in {"write": {label: median(each) for label, each in writes.items()}, "read": reads}.items():
        print(f"{name}, {action} 1M rows: towpath {times['towpath']:.2f} s, script {times['script']:.2f} s")
        verdict("times the script", times["towpath"] / times["script"], at_most=1.3)


def memory(name: str, server: RealServer) -> None:
    peaks = []
    if name == "elasticsearch":  # Indexing every field would take the server a quarter of an hour.
        template = {"index_patterns": ["bench*"], "template": {"mappings": {"dynamic": False}}}
        server.http.put("_index_template/unindexed", json=template).raise_for_status()
    for source in (customers(1_000_000), customers(10_000_000)):
        place, output = next(_places), WORK / "out.csv"
        files = {"write": source, "read": output}
        peaks.append({action: peak_megabytes(towpath(server, action, place, file)) for action, file in files.items()})
        require_same(source, output, server.dropped(place))
    for action in peaks[0]:
        print(f"{name}, {action}: {peaks[0][action]:.0f} MB at 1M rows, {peaks[1][action]:.0f} MB at 10M")


def main(arguments: list[str]) -> None:
    parts = [each for each in arguments if each in PARTS] or PARTS
    for name in [each for each in arguments if each not in PARTS] or SCRIPTS:
        with server_for(name) as server:
            ENVIRONMENT.update({f"TOWPATH_SECRET_{key.upper()}": value for key, value in server.secrets.items()})
            seconds(towpath(server, "write", next(_places), customers(100)))
            if "1M" in parts:
                compare(name, server)
            if "10M" in parts:
                memory(name, server)


if __name__ == "__main__":
    main(sys.argv[1:])
