import signal
from glob import glob

import polars as pl
import psycopg
from harness import PASSWORD, RealServer, authority, program
from psycopg import sql


class PostgresServer(RealServer):
    def start(self):
        folders = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
        (self.folder / "password").write_text(PASSWORD)
        login = ("-U", "towpath", "-A", "scram-sha-256", "--pwfile", "password")
        self.spawn(program("initdb", *folders), "-D", "data", "-E", "UTF8", "--no-sync", *login).wait()
        self.certificate, key = authority(self.folder)
        options = ["fsync=off", "timezone=Asia/Kathmandu", "datestyle=German", "ssl=on"]
        options += [f"ssl_cert_file={self.certificate}", f"ssl_key_file={key}"]
        listen = ("-h", "127.0.0.1", "-p", self.port, "-k", "")
        command = (program("postgres", *folders), "-D", "data", *listen, *(f"--{each}" for each in options))
        self.spawn(*command, stop=signal.SIGQUIT)
        self.database = self.cleanup.enter_context(self.wait_until(self.connect))

    def connect(self):
        login = {"user": "towpath", "password": PASSWORD, "dbname": "postgres"}
        return psycopg.connect(host="127.0.0.1", port=self.port, autocommit=True, **login)

    def resource(self, place, port):
        login = {"database": "postgres", "user": "towpath", "password": "${secrets.server_password}"}
        return {"interface": "postgres", "host": "127.0.0.1", "port": port, "tls": False, "table": place} | login

    def sql(self, place, statement):
        found = self.database.execute(statement)
        return found.fetchall() if found.description else None

    def put(self, place, rows):
        columns = sql.SQL(", ").join(sql.SQL("{} text").format(sql.Identifier(name)) for name in rows.columns)
        with self.database.transaction():
            self.database.execute(sql.SQL(f"CREATE TABLE IF NOT EXISTS {place} ({{}})").format(columns))
            self.database.execute(f"DELETE FROM {place}")
            with self.database.cursor().copy(f"COPY {place} FROM STDIN") as copy:
                for row in rows.rows():
                    copy.write_row(row)

    def get(self, place):
        try:
            found = self.database.execute(f"SELECT * FROM {place}")
        except psycopg.errors.UndefinedTable:
            return None
        return pl.DataFrame(found.fetchall(), {column.name: pl.String for column in found.description}, orient="row")


SERVER = PostgresServer
