import io
import sqlite3
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from dataspaces import Dataspace
from postgres_store import shared_server
from prometheus_connector import KEY, Connector
from servers.s3 import MinioServer
from serving import Server
from support import Project, eventually, files_in, own

from towpath.client import Client
from towpath.errors import Conflict, Forbidden, Locked, TowpathError, Unauthenticated
from towpath.home import Home
from towpath.node.backups import archive, restoring
from towpath.store.connection import MIGRATIONS
from towpath.views.access import Role

PASSPHRASE = "a passphrase for the backup"
LOGIN = {"name": "steward", "password": "the steward's password"}
READ = {"uses": "read", "with": {"path": "people.csv"}}


def write(path):
    return {"uses": "write", "with": {"path": path}}


def collecting(name):
    once = {"id": "once", "uses": "deduplicate", "with": {"keys": ["id"], "within": "30d", "duplicates": "reject"}}
    collect = {"uses": "collect", "with": {"resource": name, "archive": f"{name}-done", "settle": "1ms"}}
    return (
        {"kind": "resource", "name": name, "interface": "file", "path": f"{name}/*.csv"},
        {"name": name, "steps": [collect, once, write(name + "-out/${batch.sequence}.csv")]},
    )


def restore(folder, file, passphrase=PASSPHRASE, url=None):
    return restoring.restore(io.BytesIO(file), passphrase, Home(folder / ".towpath", url), "tester")


def backup(client, **options):
    client.backup(file := io.BytesIO(), PASSPHRASE, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def old(server):
    """A node with some of everything, and its backup."""
    client = server.client
    server.write("people.csv", "email,phone\nplanted@example.org,007\n")
    client.set_secret("key", "a planted secret of some length")
    client.set_secret("connector", KEY)
    client.create_user(LOGIN["name"], Role.DESIGNER, LOGIN["password"])
    masks = [
        {"uses": "pseudonymise", "with": {"columns": ["email"], "key": "${secrets.key}"}},
        {"uses": "pseudonymise", "with": {"columns": ["phone"]}},
    ]
    minute = (time.gmtime().tm_min + 30) % 60  # Far off, since a tick during the backup would be a run under way.
    server.apply(
        {"name": "mask", "steps": [READ, *masks, write("masked.csv")]},
        {"name": "ask", "steps": [READ, {"uses": "approve"}, write("approved.csv")]},
        {"name": "busy", "steps": [own("gate"), own("note", settings={"text": "done"})]},
        {"name": "tick", "triggers": [{"cron": f"{minute} * * * *", "missed": "all"}], "steps": [READ]},
        *collecting("inbox"),
        {"kind": "resource", "name": "people", "interface": "file", "path": "people.csv"},
        {"name": "open", "steps": [{"uses": "input"}, {"uses": "output"}]},
        {"kind": "offering", "name": "open", "resource": "people", "workflow": "open", "columns": ["phone"]}
        | {"prometheus_x": {"key": "${secrets.connector}", "contracts": ["https://contracts.example/contracts/c1"]}},
    )
    server.write("inbox/a.csv", "id\n1\n2\n2\n")
    runs = {name: client.run(name, wait=name in ("mask", "inbox")).id for name in ("mask", "inbox", "ask", "busy")}
    assert client.status(runs["inbox"]).status == "completed"
    server.reached()
    eventually(lambda: client.status(runs["ask"]).status == "waiting")
    tokens = {role: server.token(role) for role in ("viewer", "operator", "designer")}
    session = server.http.post("/login", json=LOGIN).json()["token"]
    server.cli("backup", "node.backup", stdin=PASSPHRASE)
    file = (server.folder / "node.backup").read_bytes()
    return SimpleNamespace(file=file, runs=runs, tokens=tokens, session=session, masked=server.read("masked.csv"))


def repacked(file, folder, change):
    archive.unpack(io.BytesIO(file), PASSPHRASE, folder)
    with closing(sqlite3.connect(folder / "store.db", isolation_level=None)) as store:
        change(store)
    with archive.packing(packed := io.BytesIO(), PASSPHRASE) as packer:
        for path in files_in(folder):
            packer.add_file(str(path.relative_to(folder)), path)
    return packed.getvalue()


def test_the_file_is_private_and_the_server_keeps_no_copy(server, old):
    assert (server.folder / "node.backup").stat().st_mode & 0o777 == 0o600
    assert list((server.folder / ".towpath/backups").iterdir()) == []
    assert "replaces nothing" in server.cli("backup", "node.backup", stdin=PASSPHRASE, status=1).stderr
    assert "at least 12" in server.cli("backup", "other.backup", stdin="short", status=2).stderr
    assert not (server.folder / "other.backup").exists()


@pytest.fixture
def new(server, tmp_path):
    with closing(Server(tmp_path, "--data-root", server.folder)) as new:
        yield new


def test_by_way_of_postgres_and_s3_all_works_and_nothing_happens_twice(server, old, new, tmp_path):
    with MinioServer() as minio:
        (between := Project(tmp_path / "between", None)).write("old.backup", old.file)
        user, password = minio.secrets.values()
        env = {
            "TOWPATH_DATABASE_URL": shared_server().url(between.folder),
            "TOWPATH_SPOOL": "s3://bucket/spool",
            "TOWPATH_SPOOL_ENDPOINT": f"http://127.0.0.1:{minio.port}",
            "TOWPATH_SPOOL_ACCESS_KEY_ID": user,
            "TOWPATH_SPOOL_SECRET_ACCESS_KEY": password,
        }
        restored = between.json("restore", "old.backup", stdin=PASSPHRASE, env=env)
        assert restored["ended_runs"] == [old.runs["busy"]]
        assert minio.bucket.list("spool/state").collect()
        assert "is not empty" in between.cli("restore", "old.backup", stdin=PASSPHRASE, env=env, status=1).stderr
        between.cli("backup", "new.backup", env=env | {"TOWPATH_BACKUP_PASSPHRASE": PASSPHRASE})

    def age(store):
        store.execute("UPDATE cursors SET handled_until = handled_until - 86400")

    began = time.time()
    restore(tmp_path, repacked((between.folder / "new.backup").read_bytes(), tmp_path / "unpacked", age))
    client = new.up().client
    assert client.status(old.runs["mask"]).status == "completed"
    assert [line.text for line in client.logs(old.runs["mask"])] == [
        line.text for line in server.client.logs(old.runs["mask"])
    ]
    (server.folder / "masked.csv").unlink()
    assert client.run("mask", wait=True).status == "completed"
    assert server.read("masked.csv") == old.masked
    assert [
        run for run in client.runs("tick") if run.scheduled_at.timestamp() < began < run.created_at.timestamp()
    ] == []

    assert "restored backup" in client.status(old.runs["busy"]).error
    server.write("gate", "")
    server.ended("busy")
    assert server.read("notes") == "done\n"
    assert client.retry(old.runs["busy"], wait=True).status == "completed"
    assert server.read("notes") == "done\ndone\n"

    held = {(each.kind, each.name): each.last_sequence for each in client.holds()}
    assert held == {
        ("offering", "open"): None,
        ("rejects", "inbox"): None,
        ("token", "designer"): None,
        ("token", "operator"): None,
        ("token", "viewer"): None,
        ("user", "steward"): None,
        ("workflow", "inbox"): 1,
    }
    assert new.http.post("/login", json=LOGIN).status_code == 401
    server.write("inbox/b.csv", "id\n2\n3\n")
    assert "held back" in client.run("inbox", wait=True).error
    with pytest.raises(TowpathError, match="had reached sequence number 1"):
        client.release_hold("workflow", "inbox", 0)
    new.cli("holds", "release", "workflow", "inbox", "--last-sequence", 7)
    client.drop_hold("token", "viewer")
    client.revoke_token("designer")
    replay = new.request("POST", "/errors/replay", json={"which": {"workflow": "inbox"}})
    assert "holds release rejects inbox" in replay.text
    with closing(Connector()) as connector:
        assert connector.fetch(f"{new.url}/prometheus-x/open").status_code == 403
        released = new.cli("holds", "release", "--all").stdout.split()[1::3]
        assert connector.fetch(f"{new.url}/prometheus-x/open").json() == [{"phone": "007"}]
    assert released == ["open", "inbox", "operator", "steward"]
    for token in (old.tokens["viewer"], old.tokens["designer"], old.session):
        with Client(new.url, token) as refused, pytest.raises(Unauthenticated):
            refused.whoami()
    with Client(new.url, old.tokens["operator"]) as operator:
        assert operator.whoami().role == "operator"
    assert client.run("inbox", wait=True).status == "completed"
    assert server.read("inbox-out/8.csv") == "id\n3\n"
    assert client.search_errors(workflow="inbox").total == 2

    assert client.status(old.runs["ask"]).status == "waiting"
    (server.folder / "people.csv").rename(server.folder / "gone.csv")
    with Client(new.url, new.http.post("/login", json=LOGIN).json()["token"]) as steward:
        steward.approve(old.runs["ask"])
    assert client.status(old.runs["ask"], wait=True).status == "completed"
    assert server.read("approved.csv") == server.read("gone.csv")


def test_a_store_that_has_outlived_its_home_gets_its_key_back(old, tmp_path):
    env = {"TOWPATH_DATABASE_URL": shared_server().url(tmp_path), "TOWPATH_SPOOL": str(tmp_path / "spool")}
    env["TOWPATH_BACKUP_PASSPHRASE"] = PASSPHRASE
    first, second, third = (Project(tmp_path / name, None) for name in ("first", "second", "third"))
    for each in (second, third):
        each.folder.mkdir()
    with (file := first.write("old.backup", old.file)).open("rb") as piped:
        assert first.start("restore", "-", stdin=piped, env=env).communicate()[0].startswith("Restored")
    assert "--key-only" in second.cli("restore", file, env=env, status=1).stderr
    second.cli("restore", file, "--key-only", env=env)
    second.cli("key", "prepare", env=env)
    second.cli("key", "rotate", env=env)
    assert "after the last rotation" in third.cli("restore", file, "--key-only", env=env, status=1).stderr
    assert list((third.folder / ".towpath").iterdir()) == []


def flipped(file, position):
    return file[:position] + bytes([file[position] ^ 1]) + file[position + 1 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: flipped(file, len(file) // 2), "altered"),
        (lambda file: file[:-1], "cut short"),
        (lambda file: b"", "not a backup"),
        (lambda file: file.replace(b"backup 1", b"backup 2", 1), "newer Towpath"),
    ],
)
def test_a_damaged_file_changes_nothing(old, tmp_path, damage, message):
    with pytest.raises(TowpathError, match=message):
        restore(tmp_path, damage(old.file))
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_passphrase_a_newer_store_and_a_used_home_are_refused(server, old, tmp_path):
    with pytest.raises(TowpathError, match="not the backup's passphrase"):
        restore(tmp_path, old.file, "another passphrase")
    newer = repacked(old.file, tmp_path / "newer", lambda store: store.execute("PRAGMA user_version = 999"))
    with pytest.raises(TowpathError, match="in the backup was written by a newer Towpath"):
        restore(tmp_path, newer)
    assert not (tmp_path / ".towpath").exists()
    with pytest.raises(Conflict, match="in use"):
        restore(server.folder, old.file)


def test_a_folder_that_the_new_machine_lacks_is_named(tmp_path):
    gone = Project(tmp_path / "gone", None)
    gone.cli("apply", gone.write("flows/a.yaml", f"kind: workflow\nname: a\nsteps: [{READ}]"))
    gone.cli("backup", tmp_path / "file", stdin=PASSPHRASE)
    (gone.folder / "flows").rename(tmp_path / "flows")
    assert "gone/flows (for workflow a)" in Project(tmp_path, None).cli("restore", "file", stdin=PASSPHRASE).stderr


def test_an_older_store_is_migrated(old, tmp_path):
    def make_older(store):
        scripts, older = sorted(MIGRATIONS.glob("*.sql"))[:9], sqlite3.connect(":memory:")
        older.executescript("".join(script.read_text() for script in scripts) + "PRAGMA user_version = 9;")
        older.execute("INSERT INTO users VALUES ('earlier', 'viewer', 'a hash', 0)")
        older.commit()
        older.backup(store)
        older.close()

    assert [each.name for each in restore(tmp_path, repacked(old.file, tmp_path / "older", make_older)).holds] == [
        "earlier"
    ]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_restore_that_is_cut_short_can_be_repeated(old, tmp_path, monkeypatch, is_killed):
    def fail(*_):
        raise OSError("No space left on device")

    (tmp_path / ".towpath").mkdir()
    monkeypatch.setattr(restoring, "copy_store", fail)
    if is_killed:
        monkeypatch.setattr(restoring, "_clear", fail)
    with pytest.raises(OSError, match="No space"):
        restore(tmp_path, old.file)
    assert (tmp_path / ".towpath/keys/node.key").exists() == is_killed
    monkeypatch.undo()
    with monkeypatch.context() as patch:
        patch.setenv("TOWPATH_SPOOL", str(Project(tmp_path, None).write("another/spool/file", "").parent))
        with pytest.raises(Conflict):
            restore(tmp_path, old.file)
    assert (tmp_path / "another/spool/file").exists()
    assert restore(tmp_path, old.file).backup.secrets == 2
    with pytest.raises(Conflict, match="is not empty"):
        restore(tmp_path, old.file)


def test_a_backup_is_whole_while_files_are_collected(server, tmp_path):
    server.apply(*collecting("stream"))
    done = threading.Event()

    def feed():
        number = 0
        while not done.is_set():
            for number in range(number + 1, number + 21):  # noqa: B020
                server.write(f"stream/{number:06}.csv", f"id\n{number}\n")
            assert (run := server.client.run("stream", wait=True)).status == "completed", run.error

    (feeder := threading.Thread(target=feed)).start()
    try:
        eventually((server.folder / "stream-out/2.csv").exists)
        file = backup(server.client)
    finally:
        done.set()
        feeder.join()
    restored = restore(tmp_path, file)
    assert restored.backup.missing == []
    last = next(each.last_sequence for each in restored.holds if each.name == "stream")
    new = Project(tmp_path, None)
    new.cli("holds", "release", "workflow", "stream", "--last-sequence", 99_999)
    server.write("stream/again.csv", f"id\n1\n{last}\n{last + 1}\n")
    new.cli("run", "stream")
    assert server.read("stream-out/100000.csv") == f"id\n{last + 1}\n"

    lost = (state := server.folder / ".towpath/spool/state/stream").rename(tmp_path / "lost")
    assert "the spool has lost" in server.cli("backup", "lacking.backup", stdin=PASSPHRASE, status=1).stderr
    lost.rename(state)


def test_the_api_wants_an_admin_with_the_passwords_of_encrypted_definitions(server, old):
    server.apply({"name": "hidden", "steps": [READ]})
    server.client.encrypt("workflow", "hidden", "the workflow's password")
    server.client.transport.tickets.clear()
    with server.as_role("operator") as operator, pytest.raises(Forbidden):
        backup(operator)
    with pytest.raises(Locked):
        backup(server.client, key_proof="0" * 64)
    server.cli("backup", "local.backup", stdin=PASSPHRASE)
    server.client.unlock("workflow", "hidden", "the workflow's password")
    assert backup(server.client).startswith(b"towpath-backup 1\n")


def test_a_revoked_contract_does_not_come_back(server, tmp_path):
    with closing(Server(tmp_path / "hospital")) as hospital, closing(Server(tmp_path / "university")) as university:
        space = Dataspace({"hospital": hospital.up(), "formatter": server, "university": university.up()})
        for name in ("kept", "revoked"):
            space.offer(name)
            space.agree(name)
        eventually(lambda: {each.state for each in hospital.client.contracts()} == {"in_force"})
        file = backup(hospital.client)
        university.client.revoke("revoked")
        eventually(lambda: hospital.client.contract("revoked").state == "revoked")
        hospital.client.rotate_key()
        assert space.consume("kept").status == "completed"
        hospital.down()
        (hospital.folder / ".towpath").rename(hospital.folder / "lost")
        restore(hospital.folder, file)
        hospital.up()
        assert "not in force" in space.consume("kept").error
        hospital.cli("holds", "release", "contract", "--all")
        assert hospital.client.contract("revoked").state != "in_force"
        assert space.consume("kept").status == "completed"
