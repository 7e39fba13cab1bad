import json
from contextlib import closing
from itertools import count

import duckdb
import pytest
from harness import PASSWORD, NotInstalled, server_for

_numbers = count()


class Warehouse:
    """An empty database, or an empty schema of one, with a project that loads it."""

    def __init__(self, project, server):
        self.project, self.server = project, server
        self.file = project.folder / "warehouse.duckdb"
        self.resource = {"interface": "duckdb", "path": str(self.file)}
        if server:
            self.schema = f"loads_{next(_numbers)}"
            server.database.execute(f"CREATE SCHEMA {self.schema}; SET search_path = {self.schema}")
            self.resource = server.resource(None, server.port) | {"schema": self.schema}
            del self.resource["table"]
        self.resources = {"warehouse": self.resource}

    def sql(self, statement):
        """As a user's own client, which fails at once if the file is locked."""
        if self.server:
            return self.server.sql(None, statement)
        with closing(duckdb.connect(self.file)) as connection:
            return connection.execute(statement).fetchall()

    def rows(self, table):
        return sorted(self.sql(f"SELECT * FROM {table}"), key=repr)

    def source(self, name, text):
        self.resources[name] = {"interface": "file", "path": str(self.project.write(f"{name}.csv", text))}

    def step(self, *loads, after=(), **keys):
        loads = [{"database": "warehouse"} | load for load in loads]
        name = loads[0].get("name", loads[0]["table"])
        return {"id": name, "uses": "load", "after": list(after), "with": {"loads": loads}} | keys

    def documents(self, steps, **keys):
        documents = [{"kind": "resource", "name": name} | each for name, each in self.resources.items()]
        return "\n---\n".join(
            map(json.dumps, [*documents, {"kind": "workflow", "name": "test", "steps": steps} | keys])
        )

    def run(self, *steps, params=None, declared=None, **options):
        return self.project.run(self.documents(list(steps), params=declared or {}), params, **options)

    def load(self, table="t", **keys):
        run = self.run(self.step({"table": table} | keys))
        assert run.status == "completed", run.error
        return run

    def error(self, table="t", **keys):
        run = self.run(self.step({"table": table} | keys))
        assert run.status == "failed"
        return run.error + self.project.log(run)


@pytest.fixture(scope="session")
def postgres_for_loads(client):
    try:
        with server_for("postgres") as server:
            yield server
    except NotInstalled as error:
        pytest.skip(str(error))


@pytest.fixture
def in_postgres(project, postgres_for_loads):
    project.client.set_secret("server_password", PASSWORD)
    return Warehouse(project, postgres_for_loads)


@pytest.fixture
def in_duckdb(project):
    return Warehouse(project, None)


@pytest.fixture(params=["duckdb", pytest.param("postgres", marks=pytest.mark.xdist_group("loads"))])
def warehouse(request):
    return request.getfixturevalue(f"in_{request.param}")
