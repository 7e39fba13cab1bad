"""What only a store across a network can meet."""

import json
import secrets
from contextlib import closing

import pytest
from harness import PASSWORD
from postgres_store import ON_POSTGRES, shared_server
from proxy import Proxy

from towpath.errors import TowpathError
from towpath.store import Store, StoreError
from towpath.store.definitions import Content
from towpath.store.opening import connect
from towpath.store.postgres import PostgresConnection, connection, open_session
from towpath.store.resealing import reseal

pytestmark = ON_POSTGRES


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ((PASSWORD, PASSWORD + "x"), "password authentication failed"),
        (("/postgres?", "/absent?"), '"absent" does not exist'),
        ((PASSWORD, f"a@{PASSWORD}"), "write @ as %40"),
        ((PASSWORD, f"{PASSWORD}/a"), "write @ as %40"),
        ((PASSWORD, f"1/{PASSWORD}"), "write @ as %40"),
        ((PASSWORD, f"{PASSWORD}%"), "write @ as %40"),
        (("postgresql:", "mysql:"), "must look like postgresql://"),
        (("?", "?unknown=1&"), "libpq's options"),
        (("schema=", "schema=A;"), "`schema` may hold only"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, mistake, message):
    with pytest.raises(TowpathError, match=message) as refusal:
        Store(url.replace(*mistake))
    assert PASSWORD not in str(refusal.value)


def test_the_tables_of_others_are_left_alone_and_commits_wait_for_the_disk(url):
    database, schema = shared_server().database, url.rpartition("=")[2]
    database.execute(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.runs (theirs text)")
    with pytest.raises(TowpathError, match="not Towpath's"):
        Store(url)
    with closing(connect(f"{url}_2&options=-csynchronous_commit%3Doff%20-csearch_path%3D{schema}")) as own:
        assert own.rows("SELECT count(workflow), current_setting('synchronous_commit') FROM runs") == [(0, "on")]


async def test_a_commit_whose_answer_is_lost_fails_and_is_then_seen(tmp_path, open_store):
    with closing(Proxy(shared_server().port)) as proxy:
        store = open_store(shared_server().url(tmp_path, proxy.port) + "&sslmode=disable")
        store.database.send("SELECT pg_sleep(0.1)")
        proxy.lose_answers_to(b"uncertain")
        store.access.audit("me", "uncertain", "")
        with pytest.raises(StoreError):
            await store.durable()
        assert store.database.rows("SELECT action FROM audit") == [("uncertain",)]


async def test_a_frozen_server_is_given_up_and_a_slow_one_is_waited_for(url, open_store, monkeypatch):
    connect(url).close()  # Making the tables takes many round trips, and any could outlast so little patience.
    monkeypatch.setattr(connection, "_QUIET_SECONDS", 0.1)
    monkeypatch.setattr(connection, "_SECONDS_BETWEEN_LOGINS", 0)
    store = open_store(url + "&connect_timeout=2")
    assert store.database.rows("SELECT 1 FROM pg_sleep(0.3)") == [(1,)]
    assert store.triggers.first_occurrence("lost")
    with shared_server().frozen(), pytest.raises(StoreError, match="timeout"):
        store.triggers.paused()
    assert store.triggers.first_occurrence("lost")


async def test_a_session_that_ends_between_transactions_costs_nothing(url, open_store):
    store = open_store(url)
    [(backend,)] = store.database.rows("SELECT pg_backend_pid()")
    shared_server().database.execute("SELECT pg_terminate_backend(%s, 9000)", [backend])
    assert store.triggers.first_occurrence("kept")
    await store.durable()


async def test_encrypting_leaves_no_plain_copy_in_the_tables_files(url, open_store):
    store, planted = open_store(url), secrets.token_hex()

    def is_in_a_file():
        shared_server().database.execute("CHECKPOINT")
        sql = "SELECT pg_relation_filepath(oid) FROM pg_class WHERE relname = 'versions'"
        files = (shared_server().folder / "data" / path for (path,) in store.database.rows(sql))
        return any(planted.encode() in file.read_bytes() for file in files)

    store.definitions.add_version("workflow", "w", Content({"a": planted}, None), author="me", message="")
    await store.durable()
    with closing(connect(url)) as reader, reader.snapshot():
        reader.rows("SELECT 1")
        store.locks.put("workflow/w", bytes(32), "{}")
        reseal(store.database)
        assert (store.database.purge(), is_in_a_file()) == (False, True)
    assert (store.database.purge(), is_in_a_file()) == (True, False)


def test_lists_read_little_of_a_long_history(url, open_store, monkeypatch):
    store, asked = open_store(url), []
    with closing(open_session(url, "test")) as session:
        session.execute("""
            INSERT INTO runs (id, workflow, plan_id, request, owner, created_at, version, trigger, started_by, status,
                    epoch, scheduled_at)
                SELECT to_char(n, 'FM000000'), 'w' || (n / 2000), '', '{"lineage":"","key":""}', '', n, 1,
                    CASE mod(n, 97) WHEN 0 THEN 'cron' ELSE 'manual' END, '',
                    CASE mod(n, 89) WHEN 0 THEN 'failed' ELSE 'completed' END, 1, n
                FROM generate_series(1, 10000) AS n;
            INSERT INTO audit (at, actor, action, subject, detail) SELECT 0, '', '', workflow, '' FROM runs;
            ANALYZE runs, audit
        """)
    rows = PostgresConnection.rows
    monkeypatch.setattr(PostgresConnection, "rows", lambda *given: asked.append(given) or rows(*given))
    for filters in [{}, {"workflow": "w1"}, {"status": "failed"}, {"status": "running"}, {"trigger": "cron"}]:
        store.runs.newest(5, **filters)
        store.runs.newest(5, before="005000", **filters | {"workflow": "w2"})
    store.runs.active(), store.runs.children("000001"), store.runs.last_started("w1")
    store.runs.count("failed", after="009000", limit=5), store.runs.scheduled_between("w1", 100, 200)
    store.runs.unresolved_failures(["w1", "never run"])
    store.access.trail(5, actor=None, action=None, subject="w1", before=None)

    def most_rows_read(plan):
        own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
        return max(own, 0, *map(most_rows_read, plan.get("Plans", [])))

    for own, sql, values in asked:
        [(explained,)] = rows(own, f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", values)
        assert most_rows_read(json.loads(explained)[0]["Plan"]) < 600, sql
