"""Rejecting, searching, correcting and replaying many records, with the outputs verified. It has no peer.

The argument is the number of rejects. The default is 1,000,000.
"""

import json
import shutil
import subprocess
import sys

import polars as pl
from measure import ENVIRONMENT, TOWPATH, WORK, seconds

FOLDER = WORK / "error-store"
WORKFLOW = """
kind: workflow
name: mend
steps:
  - {uses: collect, with: {path: "inbox/*.csv", archive: done, settle: 1ms, types: {n: integer}}}
  - {uses: validate, with: {rules: {known: "RULE"}}, on_error: reject}
  - {uses: write, with: {path: "out/${batch.sequence}.csv"}}
"""


def apply(rule: str) -> None:
    (FOLDER / "mend.yaml").write_text(WORKFLOW.replace("RULE", rule))
    seconds([TOWPATH, "apply", FOLDER / "mend.yaml"])


def total(*options: str) -> int:
    command = [str(TOWPATH), "errors", "list", "mend", "--json", *options]
    return int(json.loads(subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True).stdout)["total"])


def main(count: int) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "inbox").mkdir(parents=True)
    ENVIRONMENT["TOWPATH_HOME"] = str(FOLDER / "home")
    number = pl.int_range(count)
    rows = pl.select(n=number, caller="+32" + number.cast(pl.String), plan=pl.lit("unknown"))
    rows.write_csv(FOLDER / "inbox" / "calls.csv")
    apply("plan = 'basic'")
    work = {
        "rejecting all": ["run", "mend"],
        "the first page": ["errors", "list", "mend", "--values"],
        "the last page": ["errors", "list", "mend", "--values", "--offset", str(count - 1)],
        "counting reasons": ["errors", "list", "mend", "--reasons"],
        "searching the cells": ["errors", "list", "mend", "--search", f"+32{count - 1}"],
        "correcting all": ["errors", "correct", "mend", "--set", "plan=basic"],
        "replaying all": ["errors", "replay", "mend"],
    }
    print(f"{count:,} rejects, each command without a server:")
    for name, arguments in work.items():
        print(f"  {name}: {seconds([TOWPATH, *arguments]):.2f} s", flush=True)
    written = pl.read_csv(FOLDER / "out" / "2.csv", schema=rows.schema)
    assert written.equals(rows.with_columns(plan=pl.lit("basic")))
    assert (total(), total("--state", "replayed")) == (0, count)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
