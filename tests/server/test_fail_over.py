"""Two servers with different homes, on one PostgreSQL and one spool."""

import asyncio
import io
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import product

import httpx2
import pytest
from dataspaces import HELD, PEOPLE, held
from ports import free_port
from postgres_store import shared_server
from proxy import Proxy
from serving import ADMIN_TOKEN, CODE, Server
from support import Project, eventually, is_gone, own

from towpath.client import Client
from towpath.errors import Unavailable
from towpath.home import SERVER, Home
from towpath.node import term as terms
from towpath.node.owners import Owners
from towpath.store import Store
from towpath.store.connection import Fenced
from towpath.store.lease import Whereabouts
from towpath.store.opening import connect

NEVER = 3600
"""A lease that does not run out in a test."""
HOLD = """
def hold(*, name: str) -> None:
    with open(f"{name}.pids", "a") as pids:
        pids.write(f"{os.getpid()}\\n")
    while not os.path.exists(name):
        time.sleep(0.01)
"""


class Pair(Project):
    def __init__(self, folder):
        self.database = shared_server().url(folder)
        self.ports, self.processes = {"a": free_port(), "b": free_port()}, {}
        super().__init__(folder, Client(",".join(map(self.url, self.ports)), ADMIN_TOKEN))
        self.code(CODE + HOLD + HELD)

    def url(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def env(self, name, **others):
        places = {"TOWPATH_HOME": str(self.folder / f".{name}"), "TOWPATH_SPOOL": str(self.folder / ".spool")}
        return {"TOWPATH_DATABASE_URL": self.database, "TOWPATH_ADMIN_TOKEN": ADMIN_TOKEN} | places | others

    def give_key(self, name):
        (keys := self.folder / f".{name}" / "keys").mkdir(parents=True)
        shutil.copy(self.folder / ".a/keys/node.key", keys)

    def up(self, name, status, lease=3):
        with (self.folder / f"{name}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            options = ("--port", self.ports[name], "--lease", lease)
            self.processes[name] = self.start("serve", *options, env=self.env(name), **streams)
        eventually(lambda: self.health(name) == status or self.processes[name].poll() is not None)
        assert self.processes[name].poll() is None, self.read(f"{name}.log")

    def down(self, name, how):
        self.processes[name].send_signal(how)
        return self.processes.pop(name).wait(30)

    def health(self, name):
        with suppress(httpx2.TransportError):
            return _http.get(f"{self.url(name)}/healthz", timeout=2).status_code

    def stands_by(self, name):
        with suppress(httpx2.TransportError):  # It closes its connections as it changes roles.
            return "standby" in _http.get(self.url(name)).text

    def roles(self):
        """The active server and the standby."""
        found = {(200, 503): "ab", (503, 200): "ba"}
        return eventually(lambda: found.get((self.health("a"), self.health("b"))))

    def holding_run(self, name):
        steps = [own("note", settings={"file": f"{name}.notes"}), own("hold", settings={"name": name}, after="note")]
        self.client.apply(self.define({"name": name, "steps": steps}))
        self.write(f"{name}.pids", "")
        return self.client.run(name, wait=False), self.attempts(name, 1)[0]

    def attempts(self, name, count):
        return eventually(lambda: len(pids := self.read(f"{name}.pids").split()) >= count and pids)

    def finish(self, run):
        self.write(run.workflow, "")
        assert self.client.status(run.id, wait=True).status == "completed"
        assert self.read(f"{run.workflow}.notes") == "\n"

    def close(self):
        for name in list(self.processes):
            self.down(name, signal.SIGKILL)
        self.client.transport.close()
        for log in self.folder.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()


class Balancer(Proxy):
    def __init__(self, pair):
        self._pair = pair
        super().__init__(None)

    def _serve(self, client, target):
        with client, suppress(StopIteration, OSError):
            super()._serve(
                client, next(port for name, port in self._pair.ports.items() if self._pair.health(name) == 200)
            )


_http = httpx2.Client(verify=False)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with closing(Pair(tmp_path_factory.mktemp("pair"))) as pair:
        pair.up("a", 200)
        pair.give_key("b")
        pair.up("b", 503)
        yield pair


def test_a_standby_says_so_and_its_commands_reach_the_active_server(pair):
    active, standby = pair.roles()
    for path in ("/healthz", "/", "/api/v1/runs"):
        answer = _http.get(pair.url(standby) + path)
        assert (answer.status_code, "standby" in answer.json()["detail"]) == (503, True)
    pair.define(
        {
            "name": "hooked",
            "triggers": [{"event": "ping"}],
            "steps": [{"uses": "read", "with": {"path": pair.write("a.csv", "a\n1\n").name}}],
        }
    )
    pair.cli("apply", "workflow.yaml", env=pair.env(standby))
    pair.cli("emit", "ping", env=pair.env(standby))
    eventually(lambda: [run.status for run in pair.client.runs("hooked")] == ["completed"])
    refusal = pair.cli("runs", env=pair.env("keyless"), status=1).stderr
    assert pair.url(active) in refusal
    assert not (pair.folder / ".keyless").exists()


def test_a_server_that_could_not_take_over_is_refused_at_its_start(pair):
    def refusal(name, *options, status=1, **env):
        return pair.cli("serve", "--port", 0, *options, env=pair.env(name, **env), status=status).stderr

    pair.write(".wrong/keys/node.key", b"x" * 32)
    assert "node.key" in refusal("wrong")
    pair.give_key("c")
    assert "TOWPATH_SPOOL" in refusal("c", status=2, TOWPATH_SPOOL="")
    (pair.folder / ".spool/spool-id").rename(mark := pair.folder / "spool-id")
    assert "is empty or gone" in refusal("c")
    mark.rename(pair.folder / ".spool/spool-id")
    assert "--data-root" in refusal("c", "--data-root", pair.write("other/file", "").parent, status=2)


def test_a_server_that_froze_in_a_write_is_fenced_and_becomes_the_standby(pair):
    run, pid = pair.holding_run("frozen")
    active, standby = pair.roles()
    late = pair.define({"name": "late", "steps": [own("note")]})
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'server-%' AND "
    with closing(connect(pair.database)) as other, ThreadPoolExecutor() as pool:
        other.begin()
        other.rows("SELECT 1")
        applying = pool.submit(Client(pair.url(active), ADMIN_TOKEN).apply, late)
        eventually(lambda: shared_server().sql("", sessions + "wait_event = 'advisory'") == [(1,)])
        pair.processes[active].send_signal(signal.SIGSTOP)
        try:
            other.commit()
            eventually(lambda: shared_server().sql("", sessions + "state = 'idle in transaction'") == [(1,)])
            pair.attempts("frozen", 2)
            assert is_gone(pid)
        finally:
            pair.processes[active].send_signal(signal.SIGCONT)
        with pytest.raises(Unavailable):
            applying.result()
    assert pair.roles() == standby + active
    assert "late" not in [each.name for each in pair.client.definitions("workflow")]
    pair.finish(run)


def test_a_crash_of_the_database_loses_nothing(pair):
    run, pid = pair.holding_run("crash")
    with shared_server().crashed():
        eventually(lambda: is_gone(pid) and all(map(pair.stands_by, "ab")))
    pair.roles()
    pair.finish(run)


def test_transfers_go_on_in_both_directions_after_a_take_over(pair, tmp_path):
    active, _ = pair.roles()
    with closing(Server(tmp_path)) as partner, closing(Balancer(pair)) as balancer:
        partner.up().code(CODE + HELD)
        nodes = {"pair": pair, "partner": partner}
        urls = {"pair": f"http://127.0.0.1:{balancer.port}", "partner": partner.url}
        participants = [node.client.set_identity(name, urls[name]) for name, node in nodes.items()]
        contracts = [
            {"kind": "contract", "name": f"from-{provider}", "provider": f"{provider}/people", "consumer": consumer}
            for provider, consumer in (("pair", "partner"), ("partner", "pair"))
        ]
        for node in nodes.values():
            node.write("people.csv", PEOPLE)
            Server.apply(
                node,
                *participants,
                {"kind": "resource", "name": "people", "interface": "file", "path": "people.csv"},
                {"name": "people", "steps": [{"uses": "input"}, held("released"), {"uses": "output"}]},
                {"kind": "offering", "name": "people", "resource": "people", "workflow": "people", "columns": "all"},
                *contracts,
            )
        for node, contract in product(nodes.values(), contracts):
            node.client.sign(node.client.terms(contract["name"]))
        orders = {partner: "from-pair", pair: "from-partner"}
        transfers = {node: node.client.consume(name, format="csv").id for node, name in orders.items()}
        eventually(lambda: all((node.folder / "released.reached").exists() for node in transfers))

        pair.down(active, signal.SIGKILL)
        for node in transfers:
            node.write("released", "")
        for node, transfer in transfers.items():
            assert node.client.transfer(transfer, wait=True).status == "completed"
            node.client.download_transfer(transfer, received := io.BytesIO())
            assert (received.getvalue().decode(), len(node.client.runs("people"))) == (PEOPLE, 1)
    pair.up(active, 503)


def test_a_server_that_wakes_without_its_lease_admits_no_token_that_was_revoked_meanwhile(pair):
    active, standby = pair.roles()
    headers = {"Authorization": f"Bearer {pair.client.create_token('leaked', 'viewer')}"}
    with closing(HTTPConnection("127.0.0.1", pair.ports[active])) as holder:
        holder.request("GET", "/api/v1/runs", headers=headers)
        assert holder.getresponse().read().startswith(b"[")
        pair.processes[active].send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: pair.health(standby) == 200)
            Client(pair.url(standby), ADMIN_TOKEN).revoke_token("leaked")
            holder.request("GET", "/api/v1/runs", headers=headers)
        finally:
            pair.processes[active].send_signal(signal.SIGCONT)
        with suppress(ConnectionError):  # On a slow machine, the connection has been idle for too long.
            assert holder.getresponse().status == 503


def test_a_death_a_restart_and_a_clean_shutdown(pair):
    run, _ = pair.holding_run("death")
    first, second = pair.roles()
    pair.down(first, signal.SIGKILL)
    pair.attempts("death", 2)
    pair.finish(run)
    pair.down(second, signal.SIGKILL)
    pair.up(first, 200, NEVER)
    pair.down(first, signal.SIGKILL)
    pair.up(first, 200, NEVER)  # In the same home, it need not wait for its own lease.
    pair.up(second, 503)
    assert pair.down(first, signal.SIGTERM) == 0
    eventually(lambda: pair.health(second) == 200)  # Or the first could take the lease back.
    pair.up(first, 503)
    assert pair.roles() == second + first


def somewhere(home):
    return Whereabouts(home, "http://127.0.0.1", None, "/", "/")


def test_the_lease_outlasts_a_busy_loop_but_not_a_stuck_one(tmp_path, monkeypatch):
    monkeypatch.setattr(terms, "_LONGEST_STALL", 1.5)
    url = shared_server().url(tmp_path)

    async def block():
        async with terms.Term(url, 2) as term, terms.Term(url, NEVER) as rival:
            with closing((store := Store(url)).database):
                assert term.begin(somewhere("a"))
                began, leases = time.monotonic(), []
                term.govern(store, lambda seconds: leases.append(time.monotonic() + seconds))
                await store.durable()
                eventually(lambda: rival.begin(somewhere("b")))
                assert began + 2 < max(leases) < time.monotonic()
                assert not term.lasts()
                store.database.may_write = lambda: True  # As with a clock that has stood still.
                with pytest.raises(Fenced):
                    store.database.write("DELETE FROM audit")

    asyncio.run(block())


def test_a_command_is_alive_to_other_homes_while_it_has_its_session(tmp_path):
    url = shared_server().url(tmp_path)
    with closing((store := Store(url)).database):
        owners = Owners(Home(tmp_path, url), store)
        with closing(Store(url, name="command-elsewhere").database):
            assert owners.is_alive("command-elsewhere")
        eventually(lambda: not owners.is_alive("command-elsewhere"))
        assert not owners.is_alive(SERVER)
