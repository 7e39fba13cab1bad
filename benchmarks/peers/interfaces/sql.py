"""Between a CSV file and a table, through a Polars table and the driver's executemany and fetchall."""

import json
import sys

import polars as pl
import sqlalchemy as sa

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
if "path" in settings:
    engine, mark = sa.create_engine(f"sqlite:///{settings['path']}"), "?"
else:
    url = sa.make_url(settings["url"]).set(drivername="mysql+pymysql", password=settings["password"])
    engine, mark = sa.create_engine(url, connect_args={"ssl_disabled": True}), "%s"
with engine.begin() as connection:
    table, cursor = settings["table"], connection.connection.cursor()
    if action == "write":
        rows = pl.read_csv(file, infer_schema=False)
        cursor.execute(f"CREATE TABLE {table} ({', '.join(f'{name} text' for name in rows.columns)})")
        for batch in rows.iter_slices(50_000):
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([mark] * rows.width)})", batch.rows())
    else:
        cursor.execute(f"SELECT * FROM {table}")
        schema = {column[0]: pl.String for column in cursor.description}
        pl.DataFrame(list(cursor.fetchall()), schema, orient="row").write_csv(file)
