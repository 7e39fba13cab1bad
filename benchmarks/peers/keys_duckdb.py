"""For each file: find its new keys by an anti-join, write them out and remember them."""

import sys
from pathlib import Path

import duckdb

database_file, folder, *files = sys.argv[1:]
with duckdb.connect(database_file) as database:
    for file in files:
        database.execute(
            "create or replace temp table arrived as from read_csv(?, header = true, columns = {key: 'text'})", [file]
        )
        database.execute(
            "create or replace temp table fresh as select distinct key from arrived anti join seen using (key)"
        )
        database.table("fresh").write_csv(str(Path(folder, Path(file).name)))
        database.execute("insert into seen from fresh")
