import pytest
from postgres_store import DATABASES, shared_server
from support import Project

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.home import Home

CODE = """
import signal, subprocess
from pathlib import Path

def mark(*, name: str = "marks", step: Step) -> None:
    with open(name, "a") as file:
        file.write(step.id + "\\n")

def fail(*, times: int = 1000, step: Step) -> None:
    with open("attempts", "a") as file:
        file.write(f"{time.monotonic()} {step.idempotency_key}\\n")
    if len(Path("attempts").read_text().splitlines()) <= times:
        raise ValueError("on purpose")

def meet(*, parties: int, step: Step) -> None:
    Path(f"arrived-{step.run_id}-{step.id}").touch()
    while len(list(Path().glob("arrived-*"))) < parties:
        time.sleep(0.01)

def alone() -> None:
    os.mkdir("busy")
    time.sleep(0.03)
    os.rmdir("busy")

def hang() -> None:
    child = subprocess.Popen(["sleep", "600"])
    Path("pids.new").write_text(f"{os.getpid()} {child.pid}")
    os.rename("pids.new", "pids")
    child.wait()

def hang_on_rows(rows: Rows) -> Rows:
    yield next(rows)
    hang()

@service(rowwise=True)
def hang_midway(rows: pl.DataFrame) -> pl.DataFrame:
    while not list(Path().glob(".towpath-*.tmp")) and rows["n"][0] != "0":
        time.sleep(0.01)
    return rows if rows["n"][0] == "0" else hang()

def die(*, how: str) -> None:
    os._exit(3) if how == "exit" else os.kill(os.getpid(), getattr(signal, how))

def same(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
    mark(step=step)
    return rows
"""


@pytest.fixture(scope="package")
def postgresql_client(tmp_path_factory):
    (home := Home(path := tmp_path_factory.mktemp("postgresql"), shared_server().url(path))).create()
    with Client(transport=EmbeddedTransport(home)) as client:
        yield client


@pytest.fixture(params=DATABASES)
def project(request, tmp_path):
    project = Project(tmp_path, request.getfixturevalue("client" if request.param == "sqlite" else "postgresql_client"))
    project.code(CODE)
    return project
