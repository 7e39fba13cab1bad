"""A bare loop over a folder: read, write, sync, rename."""

import os
import sys
from pathlib import Path

import polars as pl

inbox, out = map(Path, sys.argv[1:])
out.mkdir()
for number, source in enumerate(sorted(inbox.glob("*.csv")), 1):
    with (hidden := out / ".tmp").open("wb") as file:
        pl.read_csv(source, infer_schema=False).write_csv(file)
        file.flush()
        os.fsync(file.fileno())
    hidden.replace(out / f"{number}_{source.stem}.csv")
