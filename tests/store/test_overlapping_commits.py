"""PostgreSQL commits one transaction while the next is written. Nothing may be acknowledged early, or left waiting."""

import asyncio
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from postgres_store import ON_POSTGRES, shared_server

from towpath.store import Fenced, Store, StoreError
from towpath.store import database as databases
from towpath.store.opening import connect
from towpath.store.postgres import connection

pytestmark = ON_POSTGRES
OPEN_FENCE = "SELECT 1 WHERE 1 = ?", (1,)


async def write(store, name):
    store.access.audit("me", name, "")
    await store.durable()


def stored(other):
    return {action for (action,) in other.rows("SELECT action FROM audit")}


async def with_commit_under_way(store):
    """Two writers whose commit waits for another session's lock, and a third in the next transaction."""
    store.database.fence(OPEN_FENCE)
    writers = [asyncio.create_task(write(store, name)) for name in "ab"]
    await asyncio.sleep(0.01)
    writers.append(asyncio.create_task(write(store, "c")))
    await asyncio.sleep(0.01)
    assert not any(each.done() for each in writers)
    return writers


@pytest.fixture
def blocker(url, monkeypatch):
    monkeypatch.setattr(databases, "_SLOW_COMMIT_SECONDS", 60)  # Or the loop would wait for it, and it for the loop.
    with closing(connect(url)) as other:
        other.begin()
        other.rows("SELECT 1")
        yield other


async def outcomes(writers):
    async with asyncio.timeout(20):
        return [each and type(each) for each in await asyncio.gather(*writers, return_exceptions=True)]


async def test_a_reader_waits_for_the_commit_of_what_it_may_have_seen(url, open_store, blocker):
    writers = await with_commit_under_way(store := open_store(url))
    reader = asyncio.create_task(store.durable())
    await asyncio.sleep(0)
    assert not reader.done()
    blocker.commit()
    assert await outcomes([*writers, reader]) == [None] * 4
    assert stored(blocker) == set("abc")


async def test_a_lease_that_ends_meanwhile_stops_the_next_commit(url, open_store, blocker):
    writers = await with_commit_under_way(store := open_store(url))
    store.database.may_write = lambda: False
    blocker.commit()
    assert await outcomes(writers) == [None, None, Fenced]
    assert stored(blocker) == set("ab")


@pytest.mark.parametrize("fault", ["crashed", "frozen"])
async def test_all_are_told_when_the_database_goes_away_meanwhile(url, open_store, blocker, monkeypatch, fault):
    monkeypatch.setattr(connection, "_QUIET_SECONDS", 0.1)
    monkeypatch.setattr(connection, "_SECONDS_BETWEEN_LOGINS", 0)
    writers = await with_commit_under_way(store := open_store(url + "&connect_timeout=2"))
    with getattr(shared_server(), fault)():
        monkeypatch.setattr(databases, "_SLOW_COMMIT_SECONDS", 0)
        assert await outcomes(writers) == [StoreError] * 3
    blocker.rollback()
    await write(store, "d")
    assert stored(blocker) - set("ab") == {"d"}


def test_whatever_fails_when_each_writer_hears_the_truth(url):
    steps = ["write", "write and dawdle", "turn", "pause", "slow", "read", "bad write", "bad read", "hang up", "undo"]

    async def play(store, other, script):
        database, writers = store.database, {}

        async def acknowledged(name, turns):
            store.access.audit("me", name, "")
            for _ in range(turns):
                await asyncio.sleep(0)
            await store.durable()
            assert name in stored(other)

        for number, step in enumerate(script):
            with suppress(StoreError, ZeroDivisionError):
                match step:
                    case "write" | "write and dawdle":
                        writers[number] = asyncio.create_task(acknowledged(str(number), 3 * (step != "write")))
                    case "turn" | "pause":
                        await asyncio.sleep(0.002 * (step == "pause"))
                    case "slow":
                        database.send("SELECT pg_sleep(0.004)")
                    case "read" | "bad read":
                        database.rows("SELECT 1" if step == "read" else "SELECT * FROM nowhere")
                    case "bad write":
                        database.send("INSERT INTO revision VALUES (NULL)")
                    case "hang up":
                        other.rows(
                            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'x'"
                        )
                    case "undo":
                        with store.atomic():
                            store.access.audit("me", "undone", "")
                            raise ZeroDivisionError
        is_harmless = not {"bad write", "bad read", "hang up"} & set(script)
        assert set(await outcomes(writers.values())) <= {None, None if is_harmless else StoreError}
        assert "undone" not in stored(other)

    @settings(max_examples=60, deadline=None)
    @given(st.lists(st.sampled_from(steps + ["write", "turn"] * 3), min_size=6, max_size=25), st.booleans())
    def check(script, is_fenced):
        async def on_a_new_connection():
            with closing((store := Store(url, "x")).database):
                if is_fenced:
                    store.database.fence(OPEN_FENCE)
                await play(store, other, script)

        other.rows("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'x'")
        other.write("DELETE FROM audit")
        asyncio.run(on_a_new_connection())

    with closing(connect(url)) as other:
        check()
