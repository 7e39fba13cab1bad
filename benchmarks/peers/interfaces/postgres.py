"""Between a CSV file and a table, through a Polars table and COPY."""

import io
import json
import sys

import polars as pl
import psycopg

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
login = {key: settings[key] for key in ("host", "port", "user", "password")}
with psycopg.connect(dbname=settings["database"], sslmode="disable", **login) as connection:
    table, cursor = settings["table"], connection.cursor()
    if action == "write":
        rows = pl.read_csv(file, infer_schema=False)
        columns = ", ".join(f'"{name}" text' for name in rows.columns)
        cursor.execute(f"CREATE TABLE {table} ({columns})")
        with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for batch in rows.iter_slices(50_000):
                batch.write_csv(buffer := io.BytesIO(), include_header=False)
                copy.write(buffer.getbuffer())
    else:
        with cursor.copy(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)") as copy:
            (buffer := io.BytesIO()).writelines(copy)
        pl.read_csv(buffer.getvalue(), infer_schema=False).write_csv(file)
