"""`anonymise` beside anjana. pycanon confirms each output, and the loss is worked out here from each output file.

Arguments choose parts: adult, 1M and scale, which are the default, and distinct, which is scale on the hardest kind of
table. Two times are compared, like with like:

call     anjana's function on a loaded table, with its imports done, against the time of the `anonymise` step in a warm
         worker. The step's time includes reading the hierarchies, shuffling and checking its result.
process  from start to exit, with imports, reading and writing, against `towpath run`.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import adult
from measure import HERE, TOWPATH, WORK, Command, alternate, peak_megabytes, verdict

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client, read_sources
from towpath.home import Home
from towpath.views.runs import FilePlace

PYTHON = WORK / "privacy" / "bin" / "python"
METHODS = ("mondrian", "full_domain")
WORKFLOW = WORK / "anonymise.json"

Task = dict[str, Any]


def task_for(method: str, **asked: float) -> Task:
    task = {"quasi_identifiers": list(adult.HIERARCHIES), "sensitive": adult.SENSITIVE, "k": 10} | asked
    return task if method == "mondrian" else task | {"hierarchies": adult.HIERARCHIES, "suppression_limit": 0.05}


def towpath_command(task: Task, source: Path, target: Path) -> Command:
    steps = [{"uses": "input"}, {"uses": "anonymise", "with": task}, {"uses": "output"}]
    WORKFLOW.write_text(json.dumps({"kind": "workflow", "name": "anonymise", "steps": steps}))
    return [TOWPATH, "run", WORKFLOW, "--input", source, "--output", target]


def peer(script: str, *files: Path, task: Task) -> Any:
    printed = subprocess.check_output([PYTHON, HERE / "peers" / script, *files, json.dumps(task)], text=True)
    return json.loads(printed.splitlines()[-1])


def time_anjana(task: Task, source: Path, target: Path, rounds: int) -> tuple[float, float]:
    calls, processes = [], []
    for _ in range(rounds):
        since = time.perf_counter()
        calls.append(peer("anonymise_anjana.py", source, target, task=task))
        processes.append(time.perf_counter() - since)
    return statistics.median(calls), statistics.median(processes)


def time_towpath(task: Task, source: Path, target: Path, rounds: int) -> tuple[float, float]:
    process = alternate({"towpath": towpath_command(task, source, target)}, rounds, [target])["towpath"]
    home = Home(WORK / "warm-home")
    home.create()
    places = {"inputs": {"": FilePlace(path=str(source))}, "outputs": {"": FilePlace(path=str(target))}}
    with Client(transport=EmbeddedTransport(home)) as client:
        runs = [client.run(None, sources=read_sources([WORKFLOW]), wait=True, **places) for _ in range(6)]
    if failure := next((run.error for run in runs if run.error), None):
        raise SystemExit(failure)
    return statistics.median(run.steps[1].seconds for run in runs[1:]), process


def confirm(tool: str, output: Path, task: Task) -> str:
    found = peer("check_pycanon.py", output, task=task)
    if found["k"] < task["k"] or found.get("l", 0) < task.get("l", 0) or found.get("t", 0) > task.get("t", 1):
        raise SystemExit(f"pycanon finds only {found} in the output of {tool}.")
    return ", ".join(f"{name} {value:g}" for name, value in found.items())


def compare(label: str, source: Path, rounds: int, most_loss: float, **asked: float) -> None:
    print(f"{label}, k=10" + "".join(f", {name}={value}" for name, value in asked.items()))
    table, output, results = adult.read(source), WORK / "anonymised.csv", {}
    for tool in ("anjana", *METHODS):
        task = task_for(tool, **asked)
        call, process = (time_anjana if tool == "anjana" else time_towpath)(task, source, output, rounds)
        loss = adult.loss(table, output, by_hierarchies="hierarchies" in task)
        results[tool] = call, process, loss
        figures = f"call {call:.3f} s, process {process:.2f} s, loss {loss:.4f}"
        print(f"  {tool}: {figures}; pycanon: {confirm(tool, output, task)}", flush=True)
        output.unlink()
    for method in METHODS:
        call, process, loss = (ours / theirs for ours, theirs in zip(results[method], results["anjana"], strict=True))
        verdict(f"{method}, times faster than anjana's call", 1 / call, at_least=10)
        print(f"  {method}, times faster as a whole process: {1 / process:.2f}")
        # Full-domain generalisation has anjana's own choices of levels, so it can only pick a better one of those.
        verdict(f"{method}, share of anjana's loss", loss, at_most=most_loss if method == "mondrian" else 1)


def scale(method: str, *, distinct: bool = False) -> None:
    output, figures = WORK / "anonymised.csv", []
    for rows, rounds in ((1_000_000, 3), (10_000_000, 1)):
        command = towpath_command(task_for(method), adult.drawn(rows, distinct=distinct), output)
        figures.append((alternate({method: command}, rounds, [output])[method], peak_megabytes(command)))
        name = f"{method}, {rows:,} {'distinct ' * distinct}rows"
        print(f"{name}: process {figures[-1][0]:.2f} s, {figures[-1][1]:.0f} MB in all processes", flush=True)
    output.unlink()
    for what, small, large in zip(("time", "memory"), *figures, strict=True):
        verdict(f"times the {what} for ten times the rows", large / small, at_most=13)


def main(parts: list[str]) -> None:
    if not adult.ADULT.exists():
        print(f"Skipped: there is no {adult.ADULT}. Set ADULT_FOLDER; see benchmarks/adult.py.")
        return
    if "adult" in parts:
        compare("Adult", adult.ADULT, 3, 0.65)
        compare("Adult", adult.ADULT, 3, 1, l=2)
        compare("Adult", adult.ADULT, 3, 1, t=0.2)
    if "1M" in parts:
        compare("1M rows", adult.drawn(1_000_000), 1, 1)
    if "scale" in parts:
        for method in METHODS:
            scale(method)
    if "distinct" in parts:
        scale("mondrian", distinct=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["adult", "1M", "scale"])
