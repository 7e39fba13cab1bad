"""Between a CSV file and a table, through a Polars table and Arrow."""

import json
import sys

import duckdb
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with duckdb.connect(settings["path"], read_only=action == "read") as database:
    if action == "write":
        database.register("given", pl.read_csv(file, infer_schema=False).to_arrow())
        database.execute(f'CREATE TABLE "{settings["table"]}" AS FROM given')
    else:
        pl.DataFrame(database.table(settings["table"])).write_csv(file)
