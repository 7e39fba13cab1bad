"""A server whose spool is in MinIO, behind a proxy that can cut it off."""

import asyncio
import io
import time
from contextlib import closing

import pytest
from deploying import Endpoint, write
from proxy import Proxy
from s3_spool import shared_minio
from serving import Server
from support import Project, eventually, files_in, own

from towpath.home import Home
from towpath.node.node import Node
from towpath.node.upkeep import do_shipped_chores
from towpath.views.runs import Kept

pytestmark = pytest.mark.xdist_group("spool")
CODE = """
from pathlib import Path

def held(rows: pl.DataFrame) -> pl.DataFrame:
    Path("held.reached").touch()
    while not os.path.exists("held"):
        time.sleep(0.01)
    return rows

def text_of(*, file: Path) -> pl.DataFrame:
    return pl.DataFrame({"text": [file.read_text()]})
"""
DEDUPLICATING = {
    "name": "once",
    "steps": [
        {"uses": "collect", "with": {"path": "inbox/*.csv", "delete": True, "settle": "1ms"}},
        {"id": "once", "uses": "deduplicate", "with": {"keys": ["id"], "within": "30d"}},
        {"uses": "write", "with": {"path": "out/${batch.sequence}.csv"}},
    ],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, minio = tmp_path_factory.mktemp("server"), shared_minio()
    with (
        closing(Proxy(minio.port)) as proxy,
        closing(Server(folder, env=minio.variables(folder, proxy.port))) as server,
    ):
        server.proxy = proxy
        server.code(CODE, "own.py")
        yield server.up()


def copies(server):
    return files_in(server.folder / ".towpath/local")


def result(server, run):
    server.client.download(run.id, "output", buffer := io.BytesIO())
    return buffer.getvalue()


def work(server):
    return [key for key in shared_minio().keys(server.folder) if "/work/" in key or key.startswith("uploads/")]


def start_held(server):
    for name in ("held", "held.reached"):
        (server.folder / name).unlink(missing_ok=True)
    upload = server.client.upload("in.csv", io.BytesIO(b"id\n1\n2\n"))
    sources = server.define([{"uses": "input"}, {"uses": "own.py:held"}, {"uses": "output"}])
    run = server.client.run(None, inputs={"": upload}, outputs={"": Kept(name="out.csv")}, sources=sources, wait=False)
    server.reached("held")
    return run


def test_a_run_outlasts_an_outage_and_one_without_rows_does_not_notice_it(server):
    run = start_held(server)
    server.proxy.cut_after(0, "up")
    assert server.run([own("note", "a"), own("note", "b", after=["a"])]).status == "completed"
    assert server.proxy.cuts == 0

    server.write("held", "")
    eventually(lambda: "The spool in S3 does not answer" in server.log(run))
    refused = server.request("POST", "/uploads", params={"name": "a.csv"}, content=b"id\n")
    assert (refused.status_code, "does not answer" in refused.text) == (503, True)
    server.proxy.mend()
    assert server.ended("test", 2)[0].status == "completed"
    assert result(server, run) == b"id\n1\n2\n"
    eventually(lambda: not work(server) and not copies(server))
    assert not any((server.folder / ".towpath/spool").iterdir())


def test_a_webhook_s_body_reaches_a_step_as_a_file_whose_copy_goes_even_after_a_kill(server):
    reading = {"uses": "own.py:text_of", "with": {"file": "${params.body}"}}
    hooked = {"params": {"body": {"type": "file"}}}
    server.apply(
        hooked | {"name": "hooked", "triggers": [{"webhook": "a"}], "steps": [reading, {"uses": "output"}]},
        hooked
        | {"name": "stuck", "triggers": [{"webhook": "b"}], "steps": [own("gate", None, {"name": "${params.body}.x"})]},
    )
    assert server.request("POST", "/hooks/a", content=b"hello").status_code == 202
    assert b"hello" in result(server, server.ended("hooked")[0])

    stuck = server.request("POST", "/hooks/b", content=b"personal").json()["id"]
    eventually(lambda: any(path.name.endswith(".reached") for path in copies(server)))
    server.client.cancel(stuck)
    eventually(lambda: not copies(server))


def test_a_deployment_serves_through_an_outage_and_acknowledges_no_reject_that_is_not_kept(server):
    checked = {"uses": "cast", "with": {"columns": {"n": "integer"}}, "on_error": "reject"}
    endpoint = Endpoint(server, "live").deploy([checked, write(path="live.jsonl")])
    kept_as_reject = endpoint.post({"n": "x"})[0]
    server.proxy.cut_after(0, "up")
    good, bad = endpoint.post({"n": 1})[0], endpoint.post({"n": "y"})[0]
    server.proxy.mend()
    assert (kept_as_reject < 500, good, bad >= 500) == (True, 204, True)
    server.client.stop("live")
    assert server.read("live.jsonl") == '{"n":1}\n'
    assert len(server.rejects(server.ended("live")[0])) == 1


def test_a_deployment_takes_an_upload_from_the_bucket(server):
    endpoint = Endpoint(server, "given")
    listen = {"uses": "listen", "with": {"port": endpoint.port, "token": "${secrets.token}"}}
    steps = [listen, {"uses": "output"}]
    server.apply({"name": "given", "mode": "realtime", "params": {"file": {"type": "file"}}, "steps": steps})
    upload = server.client.upload("a.csv", io.BytesIO(b"id\n"))
    deployment = server.client.deploy("given", {"file": upload.model_dump()}, wait=True)
    assert deployment.health == "healthy"
    assert [key for key in work(server) if key.endswith("/a.csv")] == [
        f"runs/{deployment.run}/work/{upload.upload}/a.csv"
    ]
    server.client.stop("given")


def test_a_store_keeps_to_its_spool_until_that_is_moved(tmp_path):
    project, in_s3 = Project(tmp_path, None), shared_minio().variables(tmp_path)
    keys_only, shared = in_s3 | {"TOWPATH_SPOOL": ""}, {"TOWPATH_SPOOL": str(tmp_path / "shared")}
    project.define(DEDUPLICATING)

    def collected(number, ids, env):
        project.write(f"inbox/{number}.csv", "\n".join(["id", *ids, ""]))
        project.cli("run", "workflow.yaml", env=env)
        return "".join(max((tmp_path / "out").glob("*.csv")).read_text().split()[1:])

    assert collected(1, "ab", {}) == "ab"
    assert f"towpath spool move {in_s3['TOWPATH_SPOOL']}" in project.cli("runs", env=in_s3, status=1).stderr
    assert "is not empty" in project.cli("spool", "move", tmp_path / "out", status=1).stderr
    project.cli("spool", "move", in_s3["TOWPATH_SPOOL"], env=keys_only)
    assert not any((tmp_path / ".towpath/spool").iterdir())
    assert collected(2, "bc", in_s3) == "c"
    assert {key.partition("/")[0] for key in shared_minio().keys(tmp_path)} == {"spool-id", "state"}
    assert f"This store's spool is {in_s3['TOWPATH_SPOOL']}" in project.cli("runs", status=1).stderr

    project.cli("spool", "move", tmp_path / "shared", env=in_s3)
    assert ((tmp_path / "shared").stat().st_mode & 0o777, shared_minio().keys(tmp_path)) == (0o700, [])
    assert collected(3, "acd", shared) == "d"
    project.define([{"uses": "read", "with": {"path": "shared/spool-id", "format": "csv"}}], "peek.yaml")
    assert "inside Towpath's spool" in project.cli("run", "peek.yaml", env=shared, status=1).stderr
    other_home = shared | {"TOWPATH_HOME": str(tmp_path / "other")}
    assert "belongs to another store" in project.cli("run", "peek.yaml", env=other_home, status=1).stderr

    (tmp_path / "shared").rename(tmp_path / "unmounted")
    assert "is empty or gone" in project.cli("runs", env=shared, status=1).stderr
    project.cli("spool", "adopt", "--yes", env=shared)
    project.cli("runs", env=shared)


def test_the_clean_up_removes_from_a_bucket_only_what_is_old(tmp_path, monkeypatch):
    for each in shared_minio().variables(tmp_path).items():
        monkeypatch.setenv(*each)
    (home := Home(tmp_path / "home")).create()
    keys = ["rejects/r/unlisted.jsonl", "runs/r/results/x", "state/w/s/x", "uploads/u/x"]

    async def left_after(*days):
        node, left = Node(home), []
        for key in keys:
            node.spool.put(key, b"rows")
        for each in days:
            await do_shipped_chores(node, time.time() + each * 86400)
            left.append(shared_minio().keys(tmp_path))
        await node.close()
        return left

    assert asyncio.run(left_after(0, 2, 8, 31)) == [keys, keys[:3], [keys[0], keys[2]], [keys[2]]]
