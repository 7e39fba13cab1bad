"""What a process remembers of tokens and of encryption must never be behind the store."""

import asyncio
from contextlib import closing

import pytest
from postgres_store import ON_POSTGRES

from towpath.errors import Conflict
from towpath.home import Home
from towpath.node.node import Node
from towpath.node.owners import address_of
from towpath.planning.plan import Plan
from towpath.store.accounts import TokenRecord
from towpath.store.lease import Lease, Whereabouts
from towpath.store.logs import LogRecord
from towpath.store.resealing import reseal
from towpath.store.runs import Request, RunRecord, StageRecord

TOKEN = TokenRecord("digest", "api", "ci", "admin", None, "me", 0, None)


def run_record(name, **others):
    return RunRecord(name, "w", "plan", Request(name, name), "me", 0, **others)


async def test_a_fenced_server_forgets_what_it_changes_and_what_is_rolled_back(address, open_store):
    store = open_store(address)
    store.database.fence(("SELECT 1", ()))
    assert (store.accounts.valid_token("digest"), store.locks.exist()) == (None, False)

    def change_and_fail():
        with store.atomic():
            store.accounts.add_token(TOKEN)
            store.locks.put("workflow/w", bytes(32), "{}")
            assert (store.accounts.valid_token("digest"), store.locks.exist()) == (TOKEN, True)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        change_and_fail()
    assert (store.accounts.valid_token("digest"), store.locks.exist()) == (None, False)
    store.accounts.add_token(TOKEN)
    assert store.accounts.valid_token("digest")
    store.accounts.revoke("ci", "api")
    assert not store.accounts.valid_token("digest")


@ON_POSTGRES
@pytest.mark.parametrize("elsewhere", [True, False])
async def test_a_command_revokes_nothing_behind_a_server_that_has_only_lost_its_sessions(tmp_path, url, elsewhere):
    (home := Home(tmp_path, url)).create()
    node, place = Node(home), "elsewhere" if elsewhere else address_of(home)
    node.store.accounts.add_token(TOKEN)
    await node.store.durable()
    with closing(Lease(url, "server-gone", 3600)) as lease:
        assert lease.take(Whereabouts(place, "http://127.0.0.1", None, "/", "/"))
    while node.owners.is_alive("server"):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    try:
        if elsewhere:
            with pytest.raises(Conflict, match="again"):
                node.store.accounts.revoke("ci", "api")
        else:  # The home's lock shows that it has died.
            assert node.store.accounts.revoke("ci", "api")
    finally:
        await node.close()


@pytest.mark.parametrize(
    "write",
    [
        lambda store: store.logs.add("r", LogRecord(1, 0, None, "info", "planted", False)),
        lambda store: store.runs.save_stage_if_owned(run_record("r"), StageRecord("s", reason="planted")),
        lambda store: store.runs.update_if_owned(run_record("r", reason="planted")),
        lambda store: store.runs.add(run_record("new", reason="planted")),
        lambda store: store.runs.add_plan(Plan("w", [], {"planted": "s"})),
    ],
    ids=["log", "stage", "run", "new run", "plan"],
)
async def test_a_write_is_sealed_if_another_process_has_encrypted_just_before(address, open_store, write):
    running, encrypting = open_store(address), open_store(address)
    running.runs.add(run_record("r"))
    await running.durable()
    assert not running.locks.exist()
    encrypting.locks.put("workflow/w", bytes(32), "{}")
    reseal(encrypting.database)
    encrypting.database.close()
    write(running)
    tables = [running.database.rows(f"SELECT * FROM {table}") for table in ("runs", "stages", "logs", "plans")]
    assert "planted" not in str(tables)
