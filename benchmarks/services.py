"""Each table service between a file and a file, as a command and through a server, beside hand-written Polars.

The outputs are compared. `sql` runs on DuckDB, and is timed beside that.
Arguments choose services, shapes and sizes (small, usual, large), and a number sets the rounds. The default is all.
"""

import json
import sys
import time
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl
from measure import HERE, TOWPATH, WORK, alternate, digest, verdict
from served import Served, fresh_folder, serve
from shapes import USUAL_ROWS, lookup, table

from towpath.client import read_sources
from towpath.views.runs import FilePlace

TOTALS = {"total": "sum(amount)", "latest": "max(at)", "n": "count(*)"}
SETTINGS: dict[str, dict[str, Any]] = {
    "count": {},
    "select": {"columns": ["id", "key", "amount"]},
    "drop": {"columns": ["note"]},
    "rename": {"columns": {"at": "moment"}},
    "cast": {"columns": {"id": "integer", "amount": "float", "at": "datetime"}},
    "filter": {"where": "amount > 5000"},
    "derive": {"columns": {"email": "lower(trim(email))", "twice": "amount * 2"}},
    "route": {"routes": {"high": "amount > 1000"}, "discard": ["other"]},
    "validate": {"required": ["id"], "rules": {"sign": "amount is null or amount >= 0", "verb": "note like 'GET%'"}},
    "clean": {"columns": ["email", "note"], "case": "upper", "fill": "unknown"},
    "extract": {"column": "note", "pattern": r"^(?<method>\w+) (?<path>\S+) (?<status>\d+)"},
    "format_dates": {"columns": ["at"], "output_format": "dd/MM/yyyy HH:mm"},
    "mask": {"redact": ["email"], "truncate": {"id": -4}, "free_text": ["note"], "find": ["email"]},
    "pseudonymise": {"columns": ["email"], "key": "${secrets.pseudonym_key}"},
    "sort": {"by": ["key", "amount"], "descending": ["amount"]},
    "deduplicate": {"keys": ["key"]},
    "aggregate": {"by": ["key"], "columns": TOTALS},
    "sql": {"query": 'select key, sum(amount) total, max("at") latest, count(*) n from rows group by key order by key'},
    "join": {"keys": ["key"]},
    "union": {"allow_missing_columns": True},
}
SPELLED_OTHERWISE = {"total": pl.Float64, "twice": pl.Float64, "at": pl.Datetime}
"""Polars keeps the zeros at the end of a decimal and of a time."""
SIZES = ("small", "usual", "large")


def workflow(service: str, labels: Path) -> Path:
    step: dict[str, Any] = {"id": "it", "uses": service, "with": SETTINGS[service], "from": "input"}
    steps = [{"uses": "input"}, step, {"uses": "output", "from": "it.high" if service == "route" else "it"}]
    if service in ("join", "union"):
        steps.insert(1, {"id": "labels", "uses": "read", "with": {"path": str(labels)}})
        step["from"] = ["input", "labels"]
    (path := WORK / "service.yaml").write_text(json.dumps({"kind": "workflow", "name": "service", "steps": steps}))
    return path


def values(path: Path, service: str) -> pl.DataFrame:
    rows = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
    typed = [name for name in rows.columns if name in SPELLED_OTHERWISE and (name != "at" or service == "cast")]
    return rows.with_columns(_typed(rows[name]) for name in typed)


def _typed(column: pl.Series) -> pl.Series:
    if column.name == "at":
        return column.str.to_datetime() if column.dtype == pl.String else column
    return column.cast(pl.String).cast(SPELLED_OTHERWISE[column.name])


def through_the_api(server: Served, definition: Path, source: Path, target: Path) -> float:
    places = {"inputs": {"": FilePlace(path=str(source))}, "outputs": {"": FilePlace(path=str(target))}}
    server.client.apply(read_sources([definition]))
    since = time.perf_counter()
    if error := server.client.run("service", wait=True, **places).error:
        raise SystemExit(error)
    return time.perf_counter() - since


def compare(server: Served, service: str, shape: str, size: str, rounds: int) -> dict[str, float]:
    rows = {"small": 1000, "usual": USUAL_ROWS[shape], "large": 10 * USUAL_ROWS[shape]}[size]
    source, labels = table(shape, rows), lookup(shape, rows)
    ours, theirs = outputs = [WORK / f"out-{tool}{source.suffix}" for tool in ("towpath", "peer")]
    peer = "duckdb" if service == "sql" else "polars"
    commands = {
        "towpath": [TOWPATH, "run", workflow(service, labels), "--input", source, "--output", ours],
        "peer": [sys.executable, HERE / "peers" / f"services_{peer}.py", service, source, labels, theirs],
    }
    times = alternate(commands, rounds, outputs)
    if digest(ours) != digest(theirs) and not values(ours, service).equals(values(theirs, service)):
        raise SystemExit(f"{service} on {shape}: the outputs differ.")
    for output in outputs:
        output.unlink()
    times["api"] = median(through_the_api(server, WORK / "service.yaml", source, ours) for _ in range(rounds))
    ours.unlink()
    return times


def main(server: Served, arguments: list[str]) -> None:
    services, shapes, sizes = (
        [each for each in known if each in arguments] or list(known) for known in (SETTINGS, USUAL_ROWS, SIZES)
    )
    rounds = next((int(each) for each in arguments if each.isdecimal()), 3)
    ratios, growth = [], []
    print("The peer's time, and as multiples of that the command's and a running server's:")
    for shape, service in product(shapes, services):
        times = {size: compare(server, service, shape, size, rounds) for size in sizes}
        figures = (
            f"{size} {t['peer']:.2f} s, {t['towpath'] / t['peer']:.2f}, {t['api'] / t['peer']:.2f}"
            for size, t in times.items()
        )
        print(f"{service} on {shape}: {'; '.join(figures)}", flush=True)
        if large := times.get("large"):
            ratios.append((large["towpath"] / large["peer"], f"{service} on {shape}"))
        if large and "usual" in times:
            growth.append((large["towpath"] / times["usual"]["towpath"], f"{service} on {shape}"))
    if ratios:
        verdict(f"the command's worst ratio on large input, {max(ratios)[1]}", max(ratios)[0], at_most=1.5)
    if growth:
        verdict(f"its most growth for ten times the rows, {max(growth)[1]}", max(growth)[0], at_most=10)


if __name__ == "__main__":
    with serve(fresh_folder("served")) as running:
        main(running, sys.argv[1:])
