import os
from contextlib import closing

import pytest
from clusters import Cluster

CODE = """
from pathlib import Path

def nothing() -> None: ...

def chatter(*, name: str) -> None:
    Path(f"{name}.reached").touch()
    while not os.path.exists(name):
        time.sleep(0.01)
    for number in range(500):
        print(number, "x" * 10_000)
    Path(f"{name}.done").touch()

def double(rows: pl.DataFrame) -> pl.DataFrame:
    print("doubling")
    return pl.concat([rows, rows])

def hold(rows: pl.DataFrame, *, name: str, step: Step) -> pl.DataFrame:
    Path(f"{name}.{step.attempt}.new").write_text(str(os.getpid()))
    os.rename(f"{name}.{step.attempt}.new", f"{name}.{step.attempt}")
    while not os.path.exists(f"{name}.{step.attempt}.go"):
        time.sleep(0.01)
    return rows.with_columns(attempt=step.attempt)
"""


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Both workers have the label `eu` and share the folder `shared`. Tests leave them ready."""
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), "--worker", "least_load", lease=4)) as cluster:
        cluster.options = ("--label", "eu", "--shared", os.fspath(cluster.server.folder / "shared"))
        cluster.start_scheduler()
        for name in "ab":
            cluster.start_worker(name, *cluster.options)
        cluster.server.code(CODE)
        cluster.server.write("shared/in.csv", "id\n007\n")
        cluster.server.up()
        yield cluster


@pytest.fixture
def server(cluster):
    cluster.await_ready("a", "b")
    return cluster.server
