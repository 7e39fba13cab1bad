import sqlalchemy as sa
from embedded import EmbeddedDatabase
from servers.sql import ThroughSqlAlchemy


class SqliteFiles(ThroughSqlAlchemy, EmbeddedDatabase):
    def engine(self, place):
        return sa.create_engine(f"sqlite:///{self.folder}/{place}.db", poolclass=sa.NullPool)

    def resource(self, place, port):
        return {"interface": "sql", "path": f"{self.folder}/{place}.db", "table": place}


SERVER = SqliteFiles
