"""Between a CSV file and a table, through a Polars table and Arrow."""

import json
import os
import sys

sys.path = [each for each in sys.path if each != os.path.dirname(__file__)]  # Its files are named like libraries.

import duckdb  # noqa: E402
import polars as pl  # noqa: E402

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
with duckdb.connect(settings["path"], read_only=action == "read") as database:
    if action == "write":
        database.register("given", pl.read_csv(file, infer_schema=False).to_arrow())
        database.execute(f'CREATE TABLE "{settings["table"]}" AS FROM given')
    else:
        pl.DataFrame(database.table(settings["table"])).write_csv(file)
