"""One place on a real server, and workflows that use it."""

import json
import sqlite3
from contextlib import closing
from itertools import count

import polars as pl
import pytest

from towpath.data import interfaces
from towpath.errors import Conflict

_numbers = count()
READ = {"uses": "read", "with": {"resource": "it"}}


class Site:
    """Its resource is called `it`."""

    def __init__(self, remote, project):
        self.remote, self.project, self.place = remote, project, f"t{next(_numbers)}"
        self.settings = remote.resource(self.place, remote.port)
        self.log_in(project.client)

    def log_in(self, client):
        for name, value in self.remote.secrets.items():
            client.set_secret(name, value)

    def through(self, proxy):
        self.settings = self.remote.resource(self.place, proxy.port)

    def resource(self, name="it"):
        settings = {key: value for key, value in self.settings.items() if value is not None}
        return {"kind": "resource", "name": name} | settings

    def apply(self):
        """Store the resource under the place's name."""
        self.project.client.apply(self.project.define(json.dumps(self.resource(self.place))))
        return self.place

    def run(self, steps, params=None, declared=None, **options):
        workflow = {"kind": "workflow", "name": "test", "params": declared or {}, "steps": steps}
        return self.project.run(f"{json.dumps(workflow)}\n---\n{json.dumps(self.resource())}", params, **options)

    def writing(self, rows, **settings):
        rows.write_parquet(self.project.folder / "in.parquet")
        source = {"id": "source", "uses": "read", "with": {"path": "in.parquet"}}
        return [source, {"uses": "write", "with": {"resource": "it"} | settings}]

    def write(self, rows, **settings):
        return self.run(self.writing(rows, **settings))

    def reach(self):
        """The interface itself, in the test's process."""
        return interfaces.reach({"resource": self.remote.with_secrets(self.settings)})

    def read(self):
        return self.run([READ, {"uses": "write", "with": {"path": "out.parquet"}}])

    def refusal(self):
        """Why a ping fails."""
        with pytest.raises(Conflict) as refused:
            self.project.client.ping(self.apply())
        return str(refused.value)

    def result(self, run):
        completed(run)
        return pl.read_parquet(self.project.folder / "out.parquet")

    def put(self, rows):
        self.remote.put(self.place, rows)

    def get(self):
        return self.remote.get(self.place)

    def retry(self, run):
        return self.project.client.retry(run.id, wait=True)


def completed(run):
    assert run.status == "completed", run.error
    return run


def failure(run):
    assert run.status == "failed"
    assert "unexpected" not in run.error
    return run.error


def has_looked(server, workflow, *, at_nothing=False):
    """Whether its `change` trigger has dealt with a first look. Any run for that was recorded in the same commit."""
    with closing(sqlite3.connect(f"file:{server.folder}/.towpath/store.db?mode=ro", uri=True)) as store:
        seen = store.execute("SELECT content = '' FROM cursors WHERE workflow = ?", [workflow]).fetchall()
    return (at_nothing,) in seen
