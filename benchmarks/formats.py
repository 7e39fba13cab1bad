"""Copying a large table of each shape within a format, as a command, beside Polars. `services.py` covers CSV.

Arguments choose formats and shapes, and a number sets the rounds. The default is all.
"""

import sys
from itertools import product
from pathlib import Path

import polars as pl
from measure import HERE, TOWPATH, WORK, alternate
from prepare import convert
from shapes import USUAL_ROWS, table

READERS = {"jsonl": pl.read_ndjson, "parquet": pl.read_parquet, "arrow": pl.read_ipc}


def values(path: Path) -> pl.DataFrame:
    """With the columns by name, since Polars shuffles the keys of wide JSON."""
    rows = READERS[path.suffix[1:]](path)
    return rows.select(sorted(rows.columns))


def main(arguments: list[str]) -> None:
    formats, shapes = ([each for each in known if each in arguments] or list(known) for known in (READERS, USUAL_ROWS))
    rounds = next((int(each) for each in arguments if each.isdecimal()), 3)
    for name, shape in product(formats, shapes):
        source = convert(table(shape, 10 * USUAL_ROWS[shape]), WORK / f"in.{name}")
        ours, theirs = outputs = [WORK / f"out-{tool}.{name}" for tool in ("towpath", "polars")]
        commands = {
            "towpath": [TOWPATH, "run", WORK / "copy.yaml", "--input", source, "--output", ours],
            "polars": [sys.executable, HERE / "peers" / "services_polars.py", "count", source, "", theirs],
        }
        times = alternate(commands, rounds, outputs)
        if not values(ours).equals(values(theirs)):
            raise SystemExit(f"{shape} as {name}: the outputs differ.")
        for path in (source, *outputs):
            path.unlink()
        print(
            f"{shape} as {name}: Polars {times['polars']:.2f} s, {times['towpath'] / times['polars']:.2f}", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
