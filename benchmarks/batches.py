"""Many small files, each a durable transaction under `collect`, beside a bare Polars loop. The outputs are compared.

The arguments are the number of files and of records in each. The default is 1,000 of 1,000.
"""

import os
import shutil
import sys
import time
from statistics import median

import polars as pl
from customers import customers
from measure import ENVIRONMENT, HERE, TOWPATH, WORK, Command, digest, seconds, verdict

FOLDER = WORK / "batches"
ROUNDS = 5
WORKFLOW = """
kind: workflow
name: mediate
steps:
  - {uses: collect, with: {path: inbox/*.csv, archive: done}}
  - {uses: write, with: {path: "out/${batch.sequence}_${batch.stem}.csv"}}
"""
TOOLS: dict[str, Command] = {
    "towpath": [TOWPATH, "run", FOLDER / "mediate.yaml"],
    "polars": [sys.executable, HERE / "peers" / "files_polars.py", FOLDER / "inbox", FOLDER / "out"],
}


def fill_inbox(rows: pl.DataFrame, records: int) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "inbox").mkdir(parents=True)
    (FOLDER / "mediate.yaml").write_text(WORKFLOW)
    for number, part in enumerate(rows.iter_slices(records)):
        part.write_csv(FOLDER / "inbox" / f"{number:06}.csv")
    os.sync()
    time.sleep(2)  # Until they have settled.


def main(files: int = 1000, records: int = 1000) -> None:
    ENVIRONMENT["TOWPATH_HOME"] = str(FOLDER / ".towpath")
    rows, times, outputs = pl.read_csv(customers(files * records), infer_schema=False), {}, {}
    for _ in range(ROUNDS):
        for tool, command in TOOLS.items():
            fill_inbox(rows, records)
            times.setdefault(tool, []).append(seconds(command))
            outputs[tool] = {path.name: digest(path) for path in (FOLDER / "out").iterdir()}
    shutil.rmtree(FOLDER)
    if outputs["towpath"] != outputs["polars"] or len(outputs["polars"]) != files:
        raise SystemExit("The outputs differ.")
    print(f"{files:,} files of {records:,} records: " + ", ".join(f"{t} {median(s):.2f} s" for t, s in times.items()))
    verdict("times the bare loop", median(times["towpath"]) / median(times["polars"]), at_most=2.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
