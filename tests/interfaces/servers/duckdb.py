import fcntl
from contextlib import contextmanager

import duckdb
import polars as pl
from embedded import EmbeddedDatabase


class DuckDbFiles(EmbeddedDatabase):
    def file(self, place):
        return self.folder / f"{place}.duckdb"

    @contextmanager
    def connect(self, place):
        """It takes its turn, as a trigger may be looking."""
        with (self.folder / f".{place}.duckdb.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with duckdb.connect(self.file(place), config={"autoinstall_known_extensions": False}) as database:
                yield database

    def resource(self, place, port):
        return {"interface": "duckdb", "path": str(self.file(place)), "table": place}

    def sql(self, place, statement):
        with self.connect(place) as database:
            return database.execute(statement).fetchall()

    def put(self, place, rows):
        with self.connect(place) as database:
            database.register("given", rows.to_arrow())
            database.execute(f"CREATE OR REPLACE TABLE {place} AS FROM given")

    def get(self, place):
        if not self.file(place).exists():
            return None
        with self.connect(place) as database:
            try:
                return pl.DataFrame(database.sql(f"FROM {place}"))
            except duckdb.CatalogException:
                return None


SERVER = DuckDbFiles
