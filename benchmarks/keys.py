"""Files of 100,000 keys, checked against 50,000,000 and remembered, beside DuckDB's anti-join and insert.

Both are whole processes that read each file, write its new rows and commit. The files are enough for two full rounds
of merging, and one key in a hundred is a duplicate. The argument is the number of keys that are known at first.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
from measure import ENVIRONMENT, HERE, TOWPATH, WORK, peak_megabytes, seconds, verdict

FOLDER = WORK / "keys"
FILES = 48
WORKFLOW = """
kind: workflow
name: keys
steps:
  - {uses: collect, with: {path: in/*.csv, delete: true, order: name, settle: 1ms}}
  - {uses: deduplicate, id: once, with: {keys: [key], within: 30d}}
  - {uses: write, with: {path: "towpath/${batch.name}"}}
"""
RUN = [TOWPATH, "run", FOLDER / "keys.yaml"]


def keys(numbers: pl.Expr) -> pl.DataFrame:
    """Multiplying by an odd number gives each number a key of its own, in no order."""
    scattered = numbers.cast(pl.UInt64) * pl.lit(0x9E3779B97F4A7C15, pl.UInt64)
    return pl.select(key="call-" + scattered.cast(pl.String))


def arrive(first: int, size: int, known: int, count: int) -> list[Path]:
    """Each file repeats some of the keys that were known at first."""
    paths = [FOLDER / "in" / f"{start}.csv" for start in range(first, first + count * size, size)]
    for path in paths:
        number = pl.int_range(int(path.stem), int(path.stem) + size)
        keys(pl.when(number % 100 == 0).then(number.hash(1) % known).otherwise(number)).write_csv(path)
    return paths


def main(known: int) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name in ("in", "duckdb"):
        (FOLDER / name).mkdir(parents=True)
    ENVIRONMENT["TOWPATH_HOME"] = str(FOLDER / "home")
    (FOLDER / "keys.yaml").write_text(WORKFLOW)
    for start in range(0, known, 2_500_000):
        keys(pl.int_range(start, min(start + 2_500_000, known))).write_csv(FOLDER / "in" / f"known-{start}.csv")
    with duckdb.connect(FOLDER / "seen.duckdb") as database:
        database.execute("create table seen as select key from read_csv(?)", [str(FOLDER / "in" / "*.csv")])
    seconds(RUN)
    shutil.rmtree(FOLDER / "towpath")

    size, first = min(100_000, known // 10), 10**10
    paths = arrive(first, size, known, FILES)
    peer = seconds(
        [sys.executable, HERE / "peers" / "keys_duckdb.py", FOLDER / "seen.duckdb", FOLDER / "duckdb", *paths]
    )
    own = seconds(RUN)
    for path in paths:
        passed, expected = (pl.read_csv(FOLDER / tool / path.name)["key"].sort() for tool in ("towpath", "duckdb"))
        if not passed.equals(expected) or len(passed) != size - size // 100:
            raise SystemExit("The outputs differ.")
    print(f"{size:,} keys against {known:,}: towpath {own / FILES * 1000:.0f} ms, duckdb {peer / FILES * 1000:.0f} ms")
    verdict("times as fast as DuckDB", peer / own, at_least=2)

    arrive(2 * first, size, known, FILES // 2)
    print(f"  MB in all processes, with the pages of the state that each has mapped: {peak_megabytes(RUN):.0f}")
    arrive(3 * first, 1000, known, 200)
    run = json.loads(subprocess.run([*RUN, "--json"], env=ENVIRONMENT, capture_output=True, check=True).stdout)
    step = next(each for each in run["steps"] if each["id"] == "once")
    print(f"  the step alone, for a file of 1,000 keys: {step['seconds'] / 200 * 1000:.1f} ms")
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000_000)
