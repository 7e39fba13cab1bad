import json
import signal
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
from site_under_test import READ, completed, failure, has_looked
from support import eventually

from towpath.errors import Conflict, Forbidden, Invalid

INTERFACES = ["postgres"]


def sql(site, statement):
    return site.remote.sql(site.place, statement.replace("$t", site.place))


def people(**names):
    return pl.DataFrame({"id": list(names), "name": list(names.values())}, {"id": pl.String, "name": pl.String})


def test_a_new_table_keeps_types_exactly(site):
    rows = pl.DataFrame(
        {
            "amount": pl.Series([Decimal("12345678901234567890.10"), None], dtype=pl.Decimal(30, 2)),
            "at": [datetime(2027, 3, 28, 1, 30, 0, 123456, UTC), None],
            "local": [datetime(1, 1, 1), None],
            "day": [date(2027, 1, 31), None],
            "time": [time(23, 59, 59, 5), None],
            "bytes": [b"\0\xff", b""],
            "big": [-(2**63), None],
            "ratio": [0.1 + 0.2, float("-inf")],
            "odd": [float("nan"), 5e-324],
            "flag": [False, None],
        }
    )
    completed(site.write(rows.with_columns(pl.col("at").dt.convert_time_zone("Europe/Brussels"))))
    back = site.result(site.read())
    assert back.schema == rows.schema
    assert back.equals(rows)


@pytest.mark.parametrize("between", ["parquet", "csv"])
def test_the_servers_own_types_survive_a_file(site, between):
    sql(site, "CREATE TABLE $t (j json, b jsonb, n numeric, a int[], i interval, u uuid, y bytea, z timestamptz)")
    row = """'{"a": 1.10}', '[1, null]', 1e50 + 0.10, '{1,NULL}', '1 mon -2 sec', gen_random_uuid(), '\\x00ff', now()"""
    sql(site, f"INSERT INTO $t VALUES ({row}); INSERT INTO $t DEFAULT VALUES")
    before, file = sql(site, "SELECT t::text FROM $t t"), {"path": f"between.{between}"}
    completed(site.run([READ, {"uses": "write", "with": file}]))
    completed(site.run([{"uses": "read", "with": file}, {"uses": "write", "with": READ["with"] | {"mode": "replace"}}]))
    assert sql(site, "SELECT t::text FROM $t t") == before


def test_one_column_loses_no_row(site):
    completed(site.write(rows := pl.DataFrame({"a": ["\ufeffa", None, "\\.", "", "x\n\\.\ny", "z\r", None]})))
    assert site.result(site.read()).equals(rows)


def test_replace_keeps_what_depends_on_the_table_and_old_snapshots(site):
    site.put(people(a="old"))
    sql(site, "CREATE VIEW $t_v AS SELECT name FROM $t; CREATE INDEX $t_i ON $t (id); GRANT SELECT ON $t TO PUBLIC")
    with site.remote.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        completed(site.write(people(b="new"), mode="replace"))
        assert reader.execute(f"SELECT name FROM {site.place}").fetchall() == [("old",)]
    kept = "SELECT name, to_regclass('$t_i') IS NOT NULL, has_table_privilege('public', '$t', 'SELECT') FROM $t_v"
    assert sql(site, kept) == [("new", True, True)]


def test_replace_never_empties_another_table(site):
    sql(
        site,
        "CREATE TABLE $t (id text PRIMARY KEY, name text); CREATE TABLE $t_c (id text REFERENCES $t ON DELETE CASCADE)",
    )
    assert "mode: merge" in failure(site.write(people(a="x"), mode="replace"))


def test_merge_updates_inserts_and_refuses_unclear_keys(site):
    sql(site, "CREATE TABLE $t (\"ID\" text, name text, note text DEFAULT 'new')")
    sql(site, "INSERT INTO $t VALUES ('a', '1', 'kept'), ('b', '2', 'kept')")
    completed(site.write(people(b="3", c="4"), mode="merge", keys="id"))
    assert "same `keys`" in failure(site.write(people(d="5", e="5"), mode="merge", keys="name"))
    assert "Row 1" in failure(site.write(people(d=None), mode="merge", keys="name")).replace("Record", "Row")
    assert "needs `keys`" in failure(site.write(people(d="5"), mode="merge"))
    assert sql(site, "SELECT * FROM $t ORDER BY 1") == [("a", "1", "kept"), ("b", "3", "kept"), ("c", "4", "new")]


def test_a_refused_value_is_placed_but_not_quoted_and_no_file_is_published(site):
    sql(site, "CREATE TABLE $t (id text UNIQUE, name interval)")
    rows = pl.DataFrame({"id": ["two\nlines", "b"], "name": ["1 day", "planted"]})
    run = site.run([*site.writing(rows), {"id": "file", "uses": "write", "with": {"path": "out.csv"}}])
    assert "row 2 of those written, column 'name'" in failure(run)
    assert not (site.project.folder / "out.csv").exists()
    doubled = site.write(pl.DataFrame({"id": ["planted"] * 2}))
    assert "unique violation" in failure(doubled)
    assert "planted" not in site.project.log(run) + site.project.log(doubled)
    assert "no column 'other'" in failure(site.write(pl.DataFrame({"other": [1]})))


def test_a_commit_whose_answer_is_lost_is_not_repeated_by_a_retry(site, proxy):
    proxy.lose_answers_to(b"COMMIT\0")
    run = site.write(people(a="x"))
    assert "connection" in failure(run)
    proxy.mend()
    completed(site.retry(run))
    assert site.get().height == 1
    completed(site.write(people(a="x")))
    assert site.get().height == 2


def test_a_query_only_reads(site):
    sql(site, "CREATE SEQUENCE $t")
    site.settings |= {"table": None, "query": "SELECT n, '100%' AS \"{}\" FROM generate_series(1, 2) n -- two\n;"}
    assert site.result(site.read()).rows() == [(1, "100%"), (2, "100%")]
    assert "only be read" in failure(site.write(people()))
    for query, message in {
        f"SELECT nextval('{site.place}')": "may only read",
        "SELECT 'infinity'::date AS day": "Row 1 of the query, column 'day'",
        "SELECT 1 / (50000 - n) FROM generate_series(1, 50000) n": "division by zero",
        "SELECT 1 AS a, 2 AS a": "same name",
    }.items():
        site.settings["query"] = query
        assert message in failure(site.read())


@pytest.mark.parametrize("key", ["host", "table", "query", "ca_file"])
def test_a_run_cannot_choose_the_place(site, key):
    site.settings[key] = "${params.x}"
    with pytest.raises(Invalid, match="cannot be looked up"):
        site.run([READ], declared={"x": {"default": "a"}})


def test_the_certificate_is_verified_by_default(site):
    del site.settings["tls"]
    with pytest.raises(Conflict, match="not trusted"):
        site.project.client.ping(site.apply())
    site.settings["ca_file"] = str(site.remote.certificate)
    completed(site.write(people(a="x")))


def test_the_environment_lends_no_password(site):
    del site.settings["password"]
    site.apply()
    site.project.cli("apply", "workflow.yaml")
    environment = {"PGPASSWORD": site.remote.secrets["server_password"]}
    assert "login was refused" in site.project.cli("ping", site.place, status=1, env=environment).stderr


def test_a_lock_is_not_waited_for_without_end(site):
    site.put(people(a="x"))
    site.settings["timeout"] = "2s"
    with site.remote.connect() as other:
        other.execute(f"BEGIN; LOCK {site.place}")
        assert "held a lock" in failure(site.read())


def test_a_workflow_does_not_trigger_itself_through_its_table(site, server):
    site.log_in(server.client)
    steps = [{"uses": "input"}, {"uses": "write", "with": {"resource": site.place}}]
    server.apply(
        site.resource(site.place) | {"poll": "1s"},
        {"name": site.place, "triggers": [{"change": site.place}], "steps": steps},
    )
    eventually(lambda: has_looked(server, site.place, at_nothing=True))
    site.put(people(a="x"))
    assert [run.status for run in server.ended(site.place, 2)] == ["completed", "skipped"]
    assert site.get().height == 2
    server.client.pause(site.place)


def test_a_server_that_is_killed_while_it_publishes_appends_once(site, own_server):
    site.put(people())
    site.log_in(own_server.up().client)
    own_server.write("in.csv", "id,name\na,x\n")
    steps = [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "write", "with": {"resource": "it"}}]
    own_server.apply(site.resource(), {"name": "load", "steps": steps})
    # A commit that takes a while goes through although its client is gone.
    slowly = "PERFORM pg_advisory_xact_lock(7); PERFORM pg_sleep(1);"
    sql(site, f"CREATE FUNCTION $t_f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {slowly} RETURN NULL; END'")
    sql(
        site,
        "CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON $t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION $t_f()",
    )
    with site.remote.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(7)")
        own_server.client.run("load", wait=False)
        eventually(lambda: sql(site, "SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted"))
        own_server.down(signal.SIGKILL)
    completed(own_server.up().ended("load")[0])
    assert site.get().height == 1


def test_ping_is_for_designers_whom_the_resource_allows(site, server):
    site.log_in(server.client)
    server.apply(site.resource("open"), site.resource("closed") | {"allow": ["nobody"]})
    assert "no table" in server.as_role("designer").ping("open").found
    for role, name in (("operator", "open"), ("designer", "closed")):
        with pytest.raises(Forbidden):
            server.as_role(role).ping(name)


@pytest.mark.parametrize("dtype", [pl.Time, pl.Datetime("ns"), pl.Datetime("ns", "Europe/Brussels")])
def test_a_new_table_rounds_no_nanoseconds(site, dtype):
    def at(nanoseconds):
        return pl.DataFrame({"at": [nanoseconds]}).cast(dtype)

    assert "6 decimals of a second" in failure(site.write(at(123_456_789)))
    completed(site.write(at(123_456_000)))
    assert site.result(site.read()).cast(dtype).equals(at(123_456_000))


@pytest.mark.parametrize("generic", [False, True])
def test_replace_never_cascades_through_a_view(site, generic):
    if generic:
        url = f"postgresql+psycopg://towpath@127.0.0.1:{site.remote.port}/postgres?options=--datestyle%3DISO"
        site.settings = {"interface": "sql", "url": url, "password": site.settings["password"]}
    sql(site, "CREATE TABLE $t (id text PRIMARY KEY, name text)")
    sql(site, "CREATE VIEW $t_v AS SELECT * FROM $t; CREATE VIEW $t_w AS SELECT * FROM $t_v")
    site.settings["table"] = f"{site.place}_w"
    completed(site.write(people(), mode="replace"))
    sql(site, "INSERT INTO $t VALUES ('a', 'x')")
    sql(site, "CREATE SCHEMA $t; CREATE TABLE $t.c (id text REFERENCES $t ON DELETE CASCADE)")
    sql(site, "INSERT INTO $t.c VALUES ('a')")
    assert "mode: merge" in failure(site.write(people(), mode="replace"))
    assert sql(site, "SELECT * FROM $t.c") == [("a",)]


def test_a_nul_is_a_row_error(site):
    assert "2 of in.parquet" in failure(site.write(people(a="1", b="\0")))


def test_a_commit_is_durable_whatever_the_servers_default(site):
    sql(site, "CREATE TABLE $t (id text, name text, waits text DEFAULT current_setting('synchronous_commit'))")
    sql(site, "ALTER ROLE towpath SET synchronous_commit = off")
    try:
        completed(site.write(people(a="1")))
    finally:
        sql(site, "ALTER ROLE towpath RESET synchronous_commit")
    assert site.get()["waits"].item() == "local"


def test_a_plain_view_is_refused_with_the_reason(site):
    sql(site, "CREATE TABLE $t_below (id text, name text); CREATE VIEW $t AS SELECT * FROM $t_below")
    assert "INSTEAD OF" in failure(site.write(people(a="1")))


def test_the_items_of_an_array_are_not_rounded(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (a real[], b numeric(3, 1)[])")
    good = {"a": "[0:2]={0.1,NULL,NaN}", "b": "{{0.5},{1}}"}
    source, write = site.writing(pl.DataFrame([good, good | {"a": "{1,16777217}"}, good | {"b": "{0.25}"}]))
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 2
    assert site.result(site.read()).rows() == [("[0:2]={0.1,NULL,NaN}", "{{0.5},{1.0}}")]


def test_lists_and_json_arrays_fill_arrays(site):
    sql(site, "CREATE TABLE $t (n int[], f float8[], t text[], j text[], d numeric[], b bool[])")
    texts = ['a,"b"', "\\n\n{é}", "NULL", None, ""]
    row = {"n": [[1, None], [3, 4]], "f": [0.1, float("-inf")], "t": texts, "j": json.dumps(texts)}
    completed(site.write(pl.DataFrame([row | {"d": "[1.10]", "b": "[true]"}, {"n": [], "d": "{2}"}])))
    assert sql(site, "SELECT n, f, t, j, d::text, b FROM $t") == [
        (row["n"], row["f"], texts, texts, "{1.10}", [True]),
        ([], None, None, None, "{2}", None),
    ]


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("text[]", "a", "as in {1,2}"),
        ("text[]", '[{"a": 1}]', "as in {1,2}"),
        ("text[]", '["a", {"a": 1}]', "as in {1,2}"),
        ("text[]", '["\\ud800"]', "as in {1,2}"),
        ("timestamptz(0)[]", '{"2020-01-01 10:00:00.5+02"}', "0 decimals of a second"),
        ("bytea[]", [b"a"], "as in {1,2}"),
        ("timestamp[]", '{"2020-01-01 10:00:00+02:00"}', "would drop this time's offset"),
    ],
)
def test_what_an_array_would_refuse_or_change_is_a_row_error(site, column, value, reason):
    sql(site, f"CREATE TABLE $t (a {column})")
    assert reason in failure(site.write(pl.DataFrame({"a": [value]})))


def test_arrays_of_times_are_copied_as_they_are(site):
    sql(site, "CREATE TABLE $t (a timestamp[], z timestamptz[], t time[])")
    sql(site, "INSERT INTO $t VALUES (array[now(), null], array[now()], array[localtime])")
    before = sql(site, "SELECT t::text FROM $t t")
    completed(site.run([READ, {"uses": "write", "with": READ["with"] | {"mode": "replace"}}]))
    assert sql(site, "SELECT t::text FROM $t t") == before
    completed(site.write(pl.DataFrame({"z": ['{"2020-01-01 10:00:00+02"}']})))
    assert sql(site, "SELECT z[1] = '2020-01-01 08:00+00' FROM $t WHERE a IS NULL") == [(True,)]
