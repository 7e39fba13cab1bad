"""The Tuva graph as entities with trivial SQL, beside dbt with dbt-duckdb, with every table's content compared.

The argument is how many of its 1,310 nodes to take. The default is all.
"""

import json
import os
import shutil
import statistics
import sys
from contextlib import closing
from graphlib import TopologicalSorter
from pathlib import Path

import duckdb
import yaml
from measure import ENVIRONMENT, HERE, TOWPATH, WORK, Command, seconds, verdict

GRAPH = Path(os.environ.get("TUVA_GRAPH", HERE.parent.parent / "shared" / "data" / "tuva_model_graph.json"))
DBT = Path(os.environ.get("DBT", WORK / "dbt" / "bin" / "dbt"))
FOLDER = WORK / "warehouse"
THREADS = 4
"""For dbt. It is as many loads as a database takes from Towpath by default."""
COPIES = 10

Graph = dict[str, list[str]]


def first_nodes(count: int) -> Graph:
    """Each comes after its parents."""
    graph: Graph = json.loads(GRAPH.read_text())
    return {name: graph[name] for name in list(TopologicalSorter(graph).static_order())[:count]}


def depths(graph: Graph) -> dict[str, int]:
    found: dict[str, int] = {}
    for name, parents in graph.items():
        found[name] = 1 + max((found[parent] for parent in parents), default=0)
    return found


def queries(graph: Graph, naming: str) -> dict[str, str]:
    """Each table holds its depth, which it reads from its deepest parent."""
    depth = depths(graph)
    return {
        name: f"select depth + 1 as depth from {naming % max(parents, key=depth.__getitem__)}"
        if parents
        else "select 1 as depth"
        for name, parents in graph.items()
    }


def write_towpath(graph: Graph, folder: Path) -> None:
    """A file for each entity, as dbt has one for each model."""
    folder.mkdir(parents=True)
    database = {"kind": "resource", "name": "warehouse", "interface": "duckdb", "path": "../towpath.duckdb"}
    (folder / "shared.yaml").write_text(yaml.dump_all([database, {"kind": "schedule", "name": "nightly"}]))
    for name, sql in queries(graph, "%s").items():
        load = {"sql": sql} | ({"from": graph[name]} if graph[name] else {"schedule": "nightly"})
        entity = {"kind": "entity", "name": name, "database": "warehouse", "loads": [load]}
        (folder / f"{name}.yaml").write_text(yaml.dump(entity, Dumper=yaml.CSafeDumper, sort_keys=False))


def write_dbt(graph: Graph, folder: Path) -> None:
    (folder / "models").mkdir(parents=True)
    project = {"name": "tuva", "profile": "tuva", "models": {"+materialized": "table"}}
    output = {"type": "duckdb", "path": str(FOLDER / "dbt.duckdb"), "threads": THREADS}
    (folder / "dbt_project.yml").write_text(yaml.dump(project | {"flags": {"send_anonymous_usage_stats": False}}))
    (folder / "profiles.yml").write_text(yaml.dump({"tuva": {"target": "local", "outputs": {"local": output}}}))
    for name, sql in queries(graph, "{{ ref('%s') }}").items():
        parents = "".join(f"-- depends_on: {{{{ ref('{parent}') }}}}\n" for parent in graph[name])
        (folder / "models" / f"{name}.sql").write_text(f"{parents}{sql}\n")


def dbt(verb: str) -> Command:
    return [DBT, "--quiet", verb, "--project-dir", FOLDER / "dbt", "--profiles-dir", FOLDER / "dbt"]


def from_nothing(command: Command, *remains: str) -> float:
    for path in (FOLDER / name for name in remains):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    os.sync()
    return seconds(command)


def verify(graph: Graph, file: str) -> None:
    with closing(duckdb.connect(FOLDER / file, read_only=True)) as database:
        for name, depth in depths(graph).items():
            if database.execute(f"FROM {name}").fetchall() != [(depth,)]:
                raise SystemExit(f"{name} is wrong in {file}.")


def main(count: int) -> None:
    graph = first_nodes(count)
    copies = {f"c{n}_{name}": [f"c{n}_{each}" for each in graph[name]] for n in range(COPIES) for name in graph}
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_towpath(graph, FOLDER / "entities")
    write_towpath(copies, FOLDER / "copies")
    write_dbt(graph, FOLDER / "dbt")
    ENVIRONMENT.update(TOWPATH_HOME=str(FOLDER / "home"), DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false")

    large = from_nothing([TOWPATH, "apply", FOLDER / "copies"], "home")
    rounds = [
        (from_nothing(dbt("parse"), "dbt/target"), from_nothing([TOWPATH, "apply", FOLDER / "entities"], "home"))
        for _ in range(3)
    ]
    parse, apply = map(statistics.median, zip(*rounds, strict=True))
    print(f"{len(graph):,} entities, from nothing: dbt parse {parse:.2f} s, towpath apply {apply:.2f} s")
    verdict("apply / dbt parse", apply / parse, at_most=0.2)
    print(f"{len(copies):,} entities: towpath apply {large:.2f} s")
    verdict("time for an entity, large / small", large / COPIES / apply, at_most=1.25)

    # dbt keeps what it has parsed, as Towpath keeps what was applied. It runs once, as it takes minutes.
    theirs = from_nothing(dbt("run"), "dbt.duckdb")
    ours = statistics.median(from_nothing([TOWPATH, "run", "nightly"], "towpath.duckdb") for _ in range(3))
    for file in ("dbt.duckdb", "towpath.duckdb"):
        verify(graph, file)
    print(f"A whole run into a new file, with equal tables: dbt run {theirs:.2f} s, towpath run {ours:.2f} s")
    verdict("run / dbt run", ours / theirs, at_most=0.1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1310)
