import polars as pl
import sqlalchemy as sa
from harness import PASSWORD, RealServer, authority, program


class ThroughSqlAlchemy:
    def put(self, place, rows):
        columns = [sa.Column(name, sa.Text, key=f"c{number}") for number, name in enumerate(rows.columns)]
        table = sa.Table(place, sa.MetaData(), *columns)
        with self.engine(place).begin() as connection:
            table.create(connection, checkfirst=True)
            connection.execute(table.delete())
            connection.execute(table.insert(), [dict(zip(table.c.keys(), row, strict=True)) for row in rows.rows()])

    def get(self, place):
        with self.engine(place).connect() as connection:
            if not sa.inspect(connection).has_table(place):
                return None
            found = connection.exec_driver_sql(f"SELECT * FROM {place}")
            return pl.DataFrame(list(map(tuple, found)), dict.fromkeys(found.keys(), pl.String), orient="row")

    def sql(self, place, statement):
        with self.engine(place).begin() as connection:
            found = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return list(map(tuple, found)) if found.returns_rows else None


class MariaDbServer(ThroughSqlAlchemy, RealServer):
    """Its defaults are awkward: not strict, empty text is null, and the zone is not UTC."""

    def start(self):
        self.certificate, key = authority(self.folder)
        (self.folder / "init.sql").write_text(
            f"CREATE DATABASE billing CHARACTER SET utf8mb4;\nCREATE USER towpath IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON billing.* TO towpath;\nCREATE DATABASE archive;\nGRANT ALL ON archive.* TO towpath;\n"
        )
        data = ("--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=32M")
        self.spawn(program("mariadb-install-db"), *data, "--skip-test-db").wait()
        options = [f"port={self.port}", "bind-address=127.0.0.1", f"socket={self.folder}/socket", "skip-name-resolve"]
        options += ["sql-mode=EMPTY_STRING_IS_NULL", "default-time-zone=+05:45", "innodb-flush-log-at-trx-commit=0"]
        options += [f"ssl-cert={self.certificate}", f"ssl-key={key}", f"init-file={self.folder}/init.sql"]
        self.spawn(program("mariadbd"), *data, *(f"--{each}" for each in options))
        url = f"mysql+pymysql://towpath:{PASSWORD}@127.0.0.1:{self.port}/billing"
        self._engine = sa.create_engine(url, connect_args={"ssl_disabled": True, "sql_mode": "STRICT_ALL_TABLES"})
        self.cleanup.callback(self._engine.dispose)
        self.wait_until(lambda: self._engine.connect().close())

    def engine(self, place):
        return self._engine

    def resource(self, place, port):
        url = f"mysql://towpath@127.0.0.1:{port}/billing"
        return {"interface": "sql", "url": url, "password": "${secrets.server_password}", "table": place}


SERVER = MariaDbServer
