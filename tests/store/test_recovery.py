"""A node goes on from the store after that has failed, and says why in its log."""

import asyncio
import logging
from contextlib import suppress

from towpath.home import Home
from towpath.node.node import Node
from towpath.store import StoreError


async def test_a_failure_just_as_a_recovery_ends_starts_it_again(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "towpath.events")
    (home := Home(tmp_path)).create()
    node, resumed = Node(home), []

    def fail():
        with suppress(StoreError):
            node.store.database.rows("SELECT * FROM nowhere")

    async def fail_right_after_the_commit():
        await asyncio.sleep(0)
        fail()

    def resume():
        node.store.access.audit("me", "resume", "")
        resumed.append(None if resumed else asyncio.create_task(fail_right_after_the_commit()))

    monkeypatch.setattr(node, "_resume", resume)
    try:
        fail()
        await node._recovery
    finally:
        await node.close()
    assert len(resumed) == 2
    assert [each.event for each in caplog.records] == ["store.failed", "store.recovered"]
    assert "no such table: nowhere" in caplog.records[0].message
