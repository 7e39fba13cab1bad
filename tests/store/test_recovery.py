"""A node goes on from the store after that has failed, and says why in its log."""

import asyncio
import logging
from contextlib import suppress

import pytest
from serving import CODE
from support import Project, eventually, own

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.home import Home
from towpath.node.node import Node
from towpath.store import StoreError


@pytest.fixture
def project(address, tmp_path):
    (home := Home(tmp_path, address if isinstance(address, str) else None)).create()
    with Client(transport=(transport := EmbeddedTransport(home))) as client:
        (project := Project(tmp_path, client)).code(CODE)
        project.node = transport._call.node
        yield project


def test_a_run_whose_last_commit_fails_is_not_reported_from_memory(project, address, open_store):
    database, endings = project.node.store.database, []

    def refuse_once():
        database.may_write = lambda: True
        return False

    def spoil_the_first_commit(run):
        endings.append(run)
        if len(endings) == 1:
            database.may_write = refuse_once

    project.node.engine.on_finish.append(spoil_the_first_commit)
    run = project.run([own("note")])
    assert (run.status, open_store(address).runs.get(run.id).status) == ("completed", "completed")
    assert (len(endings), endings[0].is_recorded) == (2, False)
    assert project.client.status(run.id) == run


def test_the_store_shows_a_long_stage_as_running_and_a_short_failed_one_as_waiting(project, address, open_store):
    steps = [own("boom", retries=1, retry_delay="1h"), own("note", "first", after=[]), own("gate", after=["first"])]
    run, other = project.run(steps, wait=False), open_store(address)
    expected = {"boom": "waiting", "first": "completed", "gate": "running"}
    eventually(lambda: {name: each.status for name, each in other.runs.stages(run.id).items()} == expected)
    project.client.cancel(run.id)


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
