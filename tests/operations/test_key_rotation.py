import asyncio
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from serving import Server

from towpath.access.secrets import Secrets
from towpath.errors import Conflict, TowpathError
from towpath.store import Store

KILLED_AT = """
import asyncio, os, pathlib, sys
from towpath.access.secrets import Secrets
from towpath.store import Store, keys

owner, name = {"sealing": (keys, "reseal_secret"), "renaming": (pathlib.Path, "replace")}[sys.argv[1]]

async def rotate():
    secrets = Secrets(Store(pathlib.Path("store.db")), pathlib.Path("node.key"))
    secrets.prepare_key()
    calls, real = iter(range(int(sys.argv[2]))), getattr(owner, name)
    setattr(owner, name, lambda *given: os._exit(9) if next(calls, None) is None else real(*given))
    await secrets.rotate_key()

asyncio.run(rotate())
"""


def with_secrets(folder, work, key="node.key", store=None):
    async def go():
        with closing((opened := Store(store or folder / "store.db")).database):
            result = work(Secrets(opened, folder / key))
            return await result if asyncio.iscoroutine(result) else result

    return asyncio.run(go())


def everything(secrets):
    return secrets.get("a"), secrets.get("b"), secrets.node_key("signing_key"), secrets.digest(["a value"])


def fill(secrets):
    for name in "ab":
        secrets.set(name, f"value of {name}", "tester")
    return everything(secrets)


def test_a_running_server_rotates_and_all_stays_the_same(tmp_path, database):
    with closing(Server(tmp_path, env=database)) as server:
        client, keys = server.up().client, tmp_path / ".towpath/keys"
        client.set_secret("key", "a planted secret of some length")
        server.write("in.csv", "a,b\nx,y\n")
        masks = [{"columns": ["a"]}, {"columns": ["b"], "key": "${secrets.key}"}]
        steps = [
            {"uses": "read", "with": {"path": "in.csv"}},
            *({"uses": "pseudonymise", "with": each} for each in masks),
        ]
        server.apply({"name": "mask", "steps": [*steps, {"uses": "write", "with": {"path": "out.csv"}}]})
        client.encrypt("workflow", "mask", "the workflow's password")
        identity = client.set_identity("hospital", server.url)
        assert client.run("mask", wait=True).status == "completed"
        masked, before = server.read("out.csv"), client.key()
        standby = shutil.copytree(keys, tmp_path / "standby")
        shutil.copy(keys / "node.key", tmp_path / "old.key")

        if database["TOWPATH_DATABASE_URL"]:
            with pytest.raises(Conflict, match="towpath key prepare"):
                client.rotate_key()
            shutil.copy(server.cli("key", "prepare", env=database).stdout.strip(), standby)
        assert before.fingerprint not in server.cli("key", "rotate", env=database).stdout
        assert (keys / "node.key").stat().st_mode & 0o777 == 0o600
        assert not (keys / "node.key.next").exists()
        store = database["TOWPATH_DATABASE_URL"] or tmp_path / ".towpath/store.db"
        with pytest.raises(TowpathError, match="not sealed with"):
            with_secrets(tmp_path, Secrets.check_key, "old.key", store)
        if database["TOWPATH_DATABASE_URL"]:
            with_secrets(standby, Secrets.check_key, store=store)
            assert (standby / "node.key").read_bytes() == (keys / "node.key").read_bytes()

        server.down()
        (tmp_path / "out.csv").unlink()
        assert server.up().client.run("mask", wait=True).status == "completed"
        assert server.read("out.csv") == masked
        assert client.set_identity("hospital", server.url) == identity


@pytest.mark.parametrize(
    ("point", "calls", "is_rotated"), [("sealing", 0, False), ("sealing", 2, False), ("renaming", 0, True)]
)
def test_a_kill_leaves_a_key_that_fits(tmp_path, point, calls, is_rotated):
    before, key = with_secrets(tmp_path, fill), (tmp_path / "node.key").read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_AT, point, str(calls)], cwd=tmp_path).returncode == 9
    assert with_secrets(tmp_path, everything) == before
    with_secrets(tmp_path, Secrets.check_key)
    assert ((tmp_path / "node.key").read_bytes() != key) == is_rotated
    with_secrets(tmp_path, Secrets.rotate_key)
    assert with_secrets(tmp_path, everything) == before


def test_a_process_that_has_used_the_old_key_seals_with_the_new(tmp_path):
    async def work(secrets):
        before = fill(secrets)
        await secrets._store.durable()
        await asyncio.to_thread(with_secrets, tmp_path, Secrets.rotate_key)
        secrets.set("later", "a value", "tester")
        assert (everything(secrets), secrets.unreadable()) == (before, [])

    with_secrets(tmp_path, work)
