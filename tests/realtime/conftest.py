import re
from contextlib import closing

import pytest
from deploying import Endpoint
from serving import Server

CODE = """
from pathlib import Path

@service(rowwise=True)
def moody(rows: pl.DataFrame) -> pl.DataFrame:
    for row in rows.iter_rows(named=True):
        if row["do"] == "raise":
            raise ValueError(row["id"])
        if row["do"] == "die":
            os._exit(3)
        if row["do"].startswith("wait"):
            Path(f"{row['do']}.reached").touch()
            while not os.path.exists(row["do"]):
                time.sleep(0.01)
    return rows

@service(rowwise=True)
def shuffle(rows: pl.DataFrame) -> pl.DataFrame:
    kept = rows.reverse().filter(pl.col("n") % 10 != 0)
    return kept.select(mine=pl.col("n").repeat_by(1 + (pl.col("n") == 7))).explode("mine")

@service(rowwise=True)
def backwards(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.reverse()

@service(rowwise=True)
def note(rows: pl.DataFrame) -> None:
    if 3 in rows["n"]:
        raise ValueError("not three")
    with open("noted", "a") as file:
        file.write("".join(f"{n}\\n" for n in rows["n"]))

def whole(rows: pl.DataFrame) -> pl.DataFrame:
    return rows
"""


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("realtime"))) as server:
        server.code(CODE)
        yield server.up()


@pytest.fixture
def endpoint(server, request):
    endpoint = Endpoint(server, re.sub(r"\W", "_", request.node.name[5:45]))
    yield endpoint
    if server.client.deployments(endpoint.name):
        server.client.stop(endpoint.name)
