"""What every spool does, in a folder and in MinIO, and what only a bucket needs."""

import asyncio
import os
import random
import socket
import time
from contextlib import closing, nullcontext, suppress
from hashlib import sha256
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from proxy import Proxy
from s3_spool import shared_minio
from support import eventually, files_in

from towpath.errors import Invalid
from towpath.jobs import Deliver, Staged
from towpath.runner import resources
from towpath.spool import OUTAGE, SpoolError, SpoolPlace, background, bucket, copies, open_spool, outbox_key, s3

pytestmark = pytest.mark.xdist_group("spool")
LARGE = random.Random(1).randbytes(1 << 20) * 19 + b"end"


@pytest.fixture(params=["folder", "s3"])
def place(request, tmp_path):
    return SpoolPlace(str(tmp_path / "spool")) if request.param == "folder" else shared_minio().place(tmp_path)


@pytest.fixture
def spool(place, tmp_path):
    with closing(open_spool(place, tmp_path / "here")) as spool:
        spool.check()
        yield spool


@pytest.fixture
def elsewhere(place, tmp_path):
    with closing(open_spool(place, tmp_path / "there")) as spool:
        yield spool


@pytest.fixture
def proxied(tmp_path):
    with (
        closing(Proxy(shared_minio().port)) as proxy,
        closing(open_spool(shared_minio().place(tmp_path, proxy.port), tmp_path / "here")) as spool,
    ):
        yield spool, proxy


def test_what_one_machine_writes_another_reads(spool, elsewhere):
    spool.put("runs/a/empty", b"")
    with spool.create("runs/a/work/large") as file:
        file.write(LARGE)
    assert (elsewhere.get("runs/a/empty"), elsewhere.size("runs/a/empty")) == (b"", 0)
    assert elsewhere.digest("runs/a/work/large") == sha256(LARGE).hexdigest()
    assert elsewhere.fetch("runs/a/work/large").read_bytes() == LARGE
    with elsewhere.open("runs/a/work/large") as file:
        for position in (5, 3 << 20, 17 << 20, 100, len(LARGE) - 2, len(LARGE)):
            file.seek(position)
            assert file.read(70_000) == LARGE[position : position + 70_000]
    assert sorted(elsewhere.walk()) == [("runs/a/empty", 0), ("runs/a/work/large", len(LARGE))]
    assert abs(elsewhere.last_change("runs/a") - time.time()) < 600


def test_a_write_that_fails_leaves_nothing(spool, tmp_path):
    with suppress(KeyError), spool.create("runs/a/half") as file:
        file.write(b"rows")
        raise KeyError
    assert not spool.exists("runs/a/half")
    assert not files_in(tmp_path)


def test_what_is_not_there(spool):
    for read in (spool.get, spool.open, spool.size, lambda key: spool.move(key, "runs/b/x")):
        with pytest.raises(FileNotFoundError):
            read("runs/a/x")
    assert (spool.names("runs/a"), spool.holds("runs/a"), list(spool.walk("runs/a"))) == ([], False, [])
    assert not spool.fetch("runs/a/x").exists()
    assert asyncio.run(spool.known_missing(["runs/a/x"])) == {"runs/a/x"}
    spool.delete("runs/a/x")
    spool.remove("runs/a")


def test_a_prefix_is_a_whole_folder(spool):
    for key in ("runs/a/x", "runs/a/work/y", "runs/ab/x"):
        spool.put(key, b"1")
    assert (spool.names("runs"), spool.names("runs/a")) == (["a", "ab"], ["work", "x"])
    spool.remove("runs/a")
    assert (list(spool.walk()), spool.holds("runs/a"), spool.holds("runs/ab")) == ([("runs/ab/x", 1)], False, True)
    spool.delete("runs/ab/x")
    spool.prune("runs/ab")
    assert spool.names("runs") == []


def test_any_file_name_is_a_key(spool):
    names = [
        "a b+c&d=e?.csv",
        "100%41#.csv",
        "ü€😀",
        "line\nbreak\t",
        "back\\slash",
        "!0041",
        "*[x]<y>",
        " .x ",
        "\udce9",
    ]
    for name in names:
        spool.put(f"uploads/u/{name}", os.fsencode(name))
        spool.move(f"uploads/u/{name}", f"runs/a/{name}")
    assert (spool.names("uploads/u"), spool.names("runs/a")) == ([], sorted(names))
    assert [spool.get(f"runs/a/{name}") for name in names] == list(map(os.fsencode, names))
    spool.remove("runs/a")
    assert not any(spool.walk())


@given(st.text(st.characters() | st.sampled_from("!04af\n")))
def test_no_two_keys_have_one_object(key):
    assert s3.key_of(s3.object_name(key)) == key


def test_a_key_that_is_watched_appears(spool, elsewhere):
    assert not spool.has_appeared("runs/a/stop")
    elsewhere.put("runs/a/stop", b"")
    eventually(lambda: spool.has_appeared("runs/a/stop"))


def test_what_is_too_large_for_one_copy_is_moved_all_the_same(proxied, monkeypatch):
    monkeypatch.setattr(bucket, "LARGEST_COPY", 2)
    (spool := proxied[0]).put("uploads/u/x", b"rows")
    spool.move("uploads/u/x", "runs/a/x")
    assert (list(spool.walk()), spool.get("runs/a/x")) == ([("runs/a/x", 4)], b"rows")


def test_copies_are_private_bounded_and_removed(proxied, tmp_path, monkeypatch):
    spool, proxy = proxied
    for name in ("old", "new"):
        with spool.create(f"state/w/s/{name}") as file:
            file.write(name.encode())
    spool.put("runs/a/x", b"rows")
    copy = spool.fetch("runs/a/x")
    assert spool.private.stat().st_mode & 0o777 == 0o700
    open_spool(spool.place, tmp_path / "here").sweep()
    assert copy.exists()

    proxy.cut_after(0, "up")
    assert spool.fetch("state/w/s/new").read_bytes() == b"new"
    os.utime(spool.fetch("state/w/s/old"), (time.time() - 60,) * 2)
    monkeypatch.setattr(copies, "CACHE_BYTES", 5)
    spool.release()
    spool.sweep()
    assert [path.read_bytes() for path in files_in(tmp_path)] == [b"new"]
    proxy.mend()
    spool.delete("state/w/s/new")
    assert not files_in(tmp_path)


def test_a_cut_is_an_outage_and_never_half_an_object(proxied, tmp_path, monkeypatch):
    monkeypatch.setattr(background, "PAUSE_SECONDS", 0.01)
    spool, proxy = proxied
    spool.put("runs/a/whole", LARGE)
    with spool.open("runs/a/whole") as file:
        proxy.cut_after(0, "down")
        with pytest.raises(SpoolError, match=OUTAGE):
            file.read()
    proxy.cut_after(9 << 20, "up")
    with pytest.raises(SpoolError, match=OUTAGE), spool.create("runs/a/cut") as file:
        file.write(LARGE)
    assert (shared_minio().keys(tmp_path), files_in(tmp_path)) == (["runs/a/whole"], [])
    cuts = proxy.cuts
    spool.eventually(spool.remove, "runs/a")
    eventually(lambda: proxy.cuts > cuts + 4)
    proxy.mend()
    eventually(lambda: not shared_minio().keys(tmp_path))


def test_a_silent_server_holds_up_neither_the_loop_nor_a_queue_of_callers(tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "SILENCE_SECONDS", 0.2)

    async def ask_often(spool):
        asking = asyncio.gather(*(spool.ask(spool.exists, "x") for _ in range(5000)), return_exceptions=True)
        await asyncio.sleep(0)
        assert not asking.done()
        return await asyncio.wait_for(asking, 25)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        spool = open_spool(shared_minio().place(tmp_path, silent.getsockname()[1]), tmp_path)
        assert all(OUTAGE in str(error) for error in asyncio.run(ask_often(spool)))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"secret_access_key": "planted"}, "refuses access"), ({"location": "s3://nowhere/x"}, "has no bucket")],
)
def test_a_refusal_says_what_to_check(tmp_path, wrong, message):
    spool = open_spool(replace(shared_minio().place(tmp_path), **wrong), tmp_path)
    for use in (spool.check, lambda: spool.get("x"), lambda: spool.names("runs")):
        with pytest.raises(SpoolError, match=message) as raised:
            use()
        assert "planted" not in f"{raised.value} {spool.place}"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("", "gs://bucket/x", "must be a folder, or s3://"),
        ("", "s3://bucket/../x", "must be a folder, or s3://"),
        ("_SECRET_ACCESS_KEY", "", "needs TOWPATH_SPOOL_ACCESS_KEY_ID"),
        ("_ENDPOINT", "127.0.0.1:9000", "must be a URL"),
        ("_CA_FILE", "missing.pem", "cannot be read"),
    ],
)
def test_wrong_settings_are_refused_before_any_request(tmp_path, monkeypatch, name, value, message):
    for each in (shared_minio().variables(tmp_path) | {f"TOWPATH_SPOOL{name}": value}).items():
        monkeypatch.setenv(*each)
    with pytest.raises(Invalid, match=message):
        SpoolPlace.from_environment(tmp_path)


def test_an_outage_just_after_a_delivery_does_not_repeat_it(proxied, monkeypatch):
    (spool, proxy), delivered = proxied, []
    spool.put(data := outbox_key("r", "r", "intent"), b"rows")
    spool.put(f"{data}.facts", b'["key", {}]')

    def publish(intent):
        delivered.append(intent.file.read_bytes())
        proxy.cut_after(0, "up")

    monkeypatch.setattr(resources, "_remote", lambda _: nullcontext(SimpleNamespace(address="there", publish=publish)))
    monkeypatch.setattr(resources, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: proxy.mend()))
    for repeat in (False, True):
        resources.deliver(Deliver("r", "r", Staged("s", "intent", "there", True), {}, repeat), spool)
    assert (delivered, spool.holds("runs/r")) == ([b"rows"], False)
