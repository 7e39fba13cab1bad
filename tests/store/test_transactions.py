"""What both databases promise."""

import asyncio
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from towpath.errors import Conflict, TowpathError
from towpath.store import Fenced, Store, StoreError
from towpath.store.copying import copy_store
from towpath.store.opening import connect
from towpath.store.runs import LostRun, Request, RunRecord, StageRecord


async def test_a_former_owner_an_older_attempt_and_an_ended_stage_change_nothing(address, open_store):
    former, later = open_store(address), open_store(address)
    former.runs.add(first := RunRecord("r", "w", "plan", Request("r", "r"), "first", 0))
    former.runs.save_stage_if_owned(first, StageRecord("s", "running", 1))
    await former.durable()
    second = later.runs.get("r")
    assert later.runs.take_over(second, "second")
    for status, attempt in [("running", 2), ("completed", 1), ("failed", 2), ("running", 3)]:
        later.runs.save_stage_if_owned(second, StageRecord("s", status, attempt))
    await later.durable()
    with pytest.raises(LostRun):
        former.runs.save_stage_if_owned(first, StageRecord("t", "completed", 1))
    with pytest.raises(LostRun):
        former.runs.update_if_owned(first)
    assert not former.runs.take_over(first, "first")
    assert former.runs.stages("r") == {"s": StageRecord("s", "failed", 2)}


async def test_a_block_that_fails_leaves_the_writes_around_it(address, open_store):
    store = open_store(address)

    def fail():
        with store.atomic():
            store.access.audit("me", "inside", "")
            store.access.audit("me", "inside", "", 2**63)

    store.access.audit("me", "before", "")
    with pytest.raises(OverflowError):
        fail()
    store.access.audit("me", "after", "")
    await store.durable()
    assert open_store(address).database.rows("SELECT action FROM audit ORDER BY id") == [("before",), ("after",)]


def test_writers_that_find_a_new_store_at_once_take_turns(address):
    async def count_on():
        with closing((store := Store(address)).database) as database:
            for _ in range(20):
                with store.atomic():
                    database.write("UPDATE revision SET number = ?", (store.definitions.revision() + 1,))
                await store.durable()

    for thread in (threads := [threading.Thread(target=asyncio.run, args=[count_on()]) for _ in range(3)]):
        thread.start()
    for thread in threads:
        thread.join()
    with closing(connect(address)) as connection:
        assert connection.rows("SELECT number FROM revision") == [(60,)]


@pytest.mark.parametrize("barrier", [{"_fence": ("SELECT 1 WHERE 1 = ?", (2,))}, {"may_write": lambda: False}])
async def test_a_server_that_is_fenced_off_commits_nothing(address, open_store, barrier):
    store, failures = open_store(address), []
    vars(store.database).update(barrier, on_failure=failures.append)

    async def write():
        store.access.audit("me", "late", "")
        await store.durable()

    with pytest.raises(Fenced):
        await write()
    assert (len(failures), store.database.rows("SELECT * FROM audit")) == (1, [])


async def test_a_task_hears_that_its_write_went_with_a_failure_elsewhere(address, open_store):
    store = open_store(address)

    async def fail():
        with pytest.raises(StoreError):
            store.database.rows("SELECT * FROM nowhere")

    store.access.audit("me", "lost", "")
    await asyncio.create_task(fail())
    store.access.audit("me", "kept", "")
    with pytest.raises(StoreError):
        await store.durable()
    await store.durable()
    assert store.database.rows("SELECT action FROM audit") == [("kept",)]


def test_values_come_back_as_they_went(address):
    text = st.text(st.sampled_from("\0\uffff01\\") | st.characters(codec="utf-8"))
    with closing(connect(address)) as connection:

        @given(text, st.binary(), st.floats(allow_nan=False), st.integers(-(2**63), 2**63 - 1))
        def check(text, data, moment, number):
            connection.begin()
            connection.send("INSERT INTO secrets VALUES ('s', ?, ?, ?)", (data, text, moment))
            connection.send("UPDATE revision SET number = ?", (number,))
            assert connection.rows("SELECT * FROM secrets, revision") == [("s", data, text, moment, number)]
            connection.rollback()

        check()


def test_a_newer_store_is_not_opened(address):
    with closing(connect(address)) as connection:
        is_file = isinstance(address, Path)
        connection.write("PRAGMA user_version = 999" if is_file else "UPDATE towpath_version SET number = 999")
    with pytest.raises(TowpathError, match="newer Towpath"):
        Store(address)


async def test_a_copy_holds_what_was_committed_and_goes_only_into_an_empty_store(address, open_store, tmp_path):
    store = open_store(address)
    for number in range(2500):
        store.access.audit("me", "run", str(number))
    await store.durable()
    store.triggers.pause("not committed", "me")
    assert store.triggers.paused()
    counts = copy_store(address, tmp_path / "copy.db")
    assert (counts["audit"], counts["pauses"]) == (2500, 0)
    await store.durable()
    with pytest.raises(Conflict, match="not empty"):
        copy_store(tmp_path / "copy.db", address)
    assert all(await store.upkeep.maintain(check=True, compact=True))
