"""Timing whole processes side by side."""

import hashlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / ".bench"
TOWPATH = Path(sys.executable).with_name("towpath")
PEERS = WORK / "peers" / "bin"
KEY = "a benchmark key that is long enough"
ENVIRONMENT = os.environ | {
    "TOWPATH_HOME": str(WORK / "home"),
    "TOWPATH_SECRET_PSEUDONYM_KEY": KEY,
    "DAGSTER_DISABLE_TELEMETRY": "1",
}

Command = Sequence[str | Path]


def seconds(command: Command, folder: Path | None = None) -> float:
    since = time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True)
    elapsed = time.perf_counter() - since
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stderr.decode()}")
    return elapsed


def alternate(commands: Mapping[str, Command], rounds: int, outputs: Sequence[Path] = ()) -> dict[str, float]:
    """The median of each. Every run starts with no output of its own to replace, and no writes pending."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for index, (name, command) in enumerate(commands.items()):
            if outputs:
                outputs[index].unlink(missing_ok=True)
                os.sync()
            times[name].append(seconds(command))
    return {name: statistics.median(values) for name, values in times.items()}


def peak_megabytes(command: Command) -> float:
    """The highest sum of resident memory over all of its processes, from a run of its own."""
    process = psutil.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{command} failed.")
    return peak / 1e6


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verdict(what: str, figure: float, *, at_most: float | None = None, at_least: float | None = None) -> None:
    met = figure <= at_most if at_most is not None else figure >= (at_least or 0)
    target = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
    print(f"  {what}: {figure:.2f} ({target}: {'met' if met else 'MISSED'})", flush=True)
