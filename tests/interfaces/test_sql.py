import getpass
import socket
import ssl
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pymysql
import pytest
from site_under_test import READ, Site, completed, failure, has_looked
from support import eventually

from towpath.data.interfaces import reach
from towpath.errors import Conflict, Invalid, StepError

INTERFACES = ["sql"]
TYPED = pl.DataFrame(
    {
        "amount": pl.Series([Decimal("12345678901234567890.10"), None], dtype=pl.Decimal(30, 2)),
        "at": [datetime(2027, 3, 28, 1, 30, 0, 123456, UTC), None],
        "day": [date(2027, 1, 31), None],
        "bytes": [b"\0\xff", b""],
        "big": [-(2**63), None],
        "ratio": [0.1 + 0.2, None],
        "text": ["", None],
    }
)
IN_BRUSSELS = TYPED.with_columns(pl.col("at").dt.convert_time_zone("Europe/Brussels"))
ONE = pl.DataFrame({"id": ["a"]})


def sql(site, statement):
    return site.remote.sql(site.place, statement.replace("$t", site.place))


@pytest.fixture
def sqlite(started, project):
    return Site(started("sqlite"), project)


def test_a_new_table_keeps_values_exactly(site):
    completed(site.write(IN_BRUSSELS))
    assert site.result(site.read()).equals(TYPED.with_columns(pl.col("at").dt.replace_time_zone(None)))


def test_sqlite_keeps_decimals_and_times_as_text(sqlite):
    completed(sqlite.write(IN_BRUSSELS))
    first = ("12345678901234567890.10", "2027-03-28 01:30:00.123456", "2027-01-31", *TYPED.row(0)[3:])
    assert sqlite.result(sqlite.read()).rows() == [first, TYPED.row(1)]
    sql(sqlite, "ALTER TABLE $t ADD wide decimal(30, 2)")
    assert "keeps 15 digits" in failure(sqlite.write(TYPED.select(wide="amount")))


@pytest.mark.xdist_group("postgres")
def test_a_database_without_code_of_its_own(started, project):
    site = Site(started("postgres"), project)
    url = f"postgresql+psycopg://towpath@127.0.0.1:{site.remote.port}/postgres?options=--datestyle%3DISO"
    site.settings = {"interface": "sql", "url": url, "password": site.settings["password"], "table": site.place}
    site.settings["schema"] = site.place
    sql(site, "CREATE SCHEMA $t")
    completed(site.write(IN_BRUSSELS))
    sql(site, "ALTER TABLE $t.$t ADD j jsonb")
    completed(site.write(pl.DataFrame({"big": [-(2**63), 1], "j": ['{"a": 1}', None]}), mode="merge", keys="big"))
    assert sql(site, "SELECT j::text FROM $t.$t ORDER BY big") == [('{"a": 1}',), (None,), (None,)]
    back = site.result(site.read()).filter(pl.col("big").ne_missing(1)).sort("big", nulls_last=True)
    assert back.drop("j").equals(TYPED.cast({"amount": pl.String}))
    assert sql(site, "SELECT 1 FROM pg_tables WHERE tablename LIKE 'towpath_new%'") == []

    sql(site, "ALTER TABLE $t.$t ADD n numeric[] DEFAULT '{1.5,NaN}', ADD f float8[] DEFAULT '{-Infinity,NULL}'")
    arrays = site.result(site.read()).select(pl.col("n", "f").ext.storage())
    assert arrays.row(0) == ('[1.5,"NaN"]', '["-Infinity",null]')
    assert "'n' is an array. Write it with `interface: postgres`" in failure(site.write(arrays))
    completed(site.write(IN_BRUSSELS.with_columns(n=pl.lit(None, pl.String))))


def test_the_servers_own_types_survive_a_file(site):
    sql(site, "CREATE TABLE $t (z timestamp(3) NULL, u bigint unsigned, w decimal(60, 2), t time, y year, b bit(9))")
    sql(site, f"INSERT INTO $t VALUES ('2027-01-01 05:45:00.5', {2**64 - 1}, {10**50}.10, '-100:00:00', 2027, 257)")
    before = sql(site, "SELECT * FROM $t")
    assert site.result(site.read())[0, "z"] == datetime(2027, 1, 1, 0, 0, 0, 500_000, UTC)
    copy = {"uses": "write", "with": READ["with"] | {"mode": "replace"}}
    completed(site.run([{"uses": "read", "with": {"path": "out.parquet"}}, copy]))
    assert sql(site, "SELECT * FROM $t") == before


def test_nothing_is_cut_off_although_the_server_would(site):
    sql(site, "CREATE TABLE $t (id varchar(2), at datetime, old text CHARACTER SET latin1)")
    for cells, message in [
        ({"id": "abc"}, "at most 2 characters"),
        ({"at": "2027-01-01T00:00:00.5"}, "0 decimals of a second"),
        ({"old": "😀"}, "row 1 of those written"),
    ]:
        assert message in failure(site.write(pl.DataFrame([cells])))
    sql(site, "ALTER TABLE $t ENGINE MyISAM")
    assert "no transactions" in failure(site.write(ONE))
    assert site.get().is_empty()


def test_replace_never_empties_another_table(site):
    sql(site, "CREATE TABLE $t (id char(1) PRIMARY KEY)")
    sql(site, "CREATE TABLE $t_c (id char(1), FOREIGN KEY (id) REFERENCES $t (id) ON DELETE CASCADE)")
    assert "mode: merge" in failure(site.write(ONE, mode="replace"))


def test_a_commit_whose_answer_is_lost_is_not_repeated(site, proxy):
    completed(site.write(ONE))
    sql(site, "DELETE FROM $t")
    proxy.lose_answers_to(b"\x03COMMIT")
    completed(site.write(ONE))  # The second try finds the receipt.
    assert proxy.cuts
    assert site.get().height == 1


@pytest.mark.parametrize("url", ["u:planted@127.0.0.1/db", "u@127.0.0.1/db?password=planted", "/?c=a%3BPWD%3Dplanted"])
def test_a_url_with_a_password_is_never_stored(site, url):
    site.settings["url"] = f"mysql://{url}"
    with pytest.raises(Invalid, match="password does not belong") as refusal:
        site.apply()
    assert "planted" not in str(refusal.value)
    assert "pattern" not in str(refusal.value)


@pytest.mark.parametrize(("name", "message"), [("mssql+pyodbc", "provides `pyodbc`"), ("nonesuch", "no driver")])
def test_a_missing_driver_is_named(site, name, message):
    site.settings["url"] = site.settings["url"].replace("mysql", name)
    with pytest.raises(StepError, match=message):
        site.reach().ping()


def test_the_certificate_is_verified(site):
    site.settings["tls"] = True
    with pytest.raises(Conflict, match="not trusted"):
        site.project.client.ping(site.apply())
    site.settings["ca_file"] = str(site.remote.certificate)
    completed(site.write(ONE))


def test_a_remote_server_is_verified_by_default(site):
    site.settings["url"] = "mysql://towpath@db.example.org/billing"
    context = site.reach()._dialect.engine_options(writing=False)["connect_args"]["ssl"]  # Nothing connects.
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)


@pytest.mark.parametrize("name", ["sqlite", "duckdb"])
def test_a_file_cannot_be_in_the_home(started, project, tmp_path_factory, name):
    site = Site(started(name), project)
    assert "no " in project.client.ping(site.apply()).found
    assert not list(site.remote.folder.glob(f"*{site.place}.*"))
    store = next(tmp_path_factory.getbasetemp().glob("home*/store.db"))
    (project.folder / "link").symlink_to(store.parent)
    site.settings["path"] = "link/store.db"
    assert "inside Towpath's home" in failure(site.read())
    assert "inside Towpath's home" in failure(site.write(ONE))
    with pytest.raises(Conflict, match="inside Towpath's home"):
        project.client.ping(site.apply())


@pytest.mark.parametrize("habit", ["IGNORE", "REPLACE"])
def test_a_sqlite_table_cannot_drop_rows_on_a_conflict(sqlite, habit):
    sql(sqlite, f"CREATE TABLE $t (id TEXT UNIQUE ON CONFLICT {habit})")
    assert "SQLITE_CONSTRAINT" in failure(sqlite.write(pl.DataFrame({"id": ["a", "b", "a"]})))


def test_sqlite_is_given_no_code_that_it_would_turn_into_a_number(sqlite):
    sql(sqlite, "CREATE TABLE $t (id STRING)")
    completed(sqlite.write(pl.DataFrame({"id": ["7", "0.5"]})))
    assert "leading zero" in failure(sqlite.write(pl.DataFrame({"id": ["007"]})))


def test_a_sqlite_column_of_several_types_loses_nothing(sqlite):
    sql(sqlite, "CREATE TABLE $t (a, b, c)")
    sql(sqlite, f"INSERT INTO $t VALUES ('x', {2**53 + 1}, 'y'), (7, 0.5, x'ff')")
    assert sqlite.result(sqlite.read()).rows() == [("x", str(2**53 + 1), "y"), ("7", "0.5", "/w==")]


def test_a_server_that_never_answers_is_given_up(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.settings = site.remote.resource(site.place, silent.getsockname()[1]) | {"timeout": "1s"}
        with pytest.raises(Conflict, match="connection"):
            site.project.client.ping(site.apply())


def test_a_preview_fetches_only_the_first_rows(sqlite):
    sqlite.put(ONE)
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    sqlite.settings |= {"table": None, "query": f"{numbers} SELECT json(iif(i < 30000, i, 'no JSON')) AS i FROM n"}
    assert sqlite.project.client.preview(sqlite.apply(), sample=5).total == 5


@pytest.mark.parametrize("link", ["id text REFERENCES {}", "id text, FOREIGN KEY (id) REFERENCES {}"])
def test_replace_never_empties_another_sqlite_table(sqlite, link):
    sqlite.put(ONE)
    sql(sqlite, "CREATE UNIQUE INDEX ids ON $t (id)")
    sql(sqlite, f"CREATE TABLE other ({link.format(sqlite.place.upper())} (id) ON DELETE CASCADE)")
    sql(sqlite, "INSERT INTO other VALUES ('a')")
    assert "mode: merge" in failure(sqlite.write(ONE, mode="replace"))
    assert sql(sqlite, "SELECT * FROM other") == [("a",)]


def test_a_sqlite_column_without_a_type_takes_values_as_they_are(sqlite):
    sql(sqlite, "CREATE TABLE $t (id, bytes, ratio, day)")
    sql(sqlite, "INSERT INTO $t (id) VALUES (1)")
    rows = TYPED.head(1).select("bytes", "ratio", "day", id=1)
    completed(sqlite.write(rows, mode="merge", keys="id"))
    assert sql(sqlite, "SELECT * FROM $t") == [(1, b"\0\xff", 0.1 + 0.2, "2027-01-31")]
    assert "NaN" in failure(sqlite.write(rows.with_columns(ratio=float("nan"))))


def test_a_folder_that_only_looks_like_a_home_is_none(sqlite):
    for name in ("spool", "locks", "keys"):
        (sqlite.project.folder / "data" / name).mkdir(parents=True)
    sqlite.settings["path"] = "data/rows.db"
    completed(sqlite.write(ONE))


@pytest.mark.parametrize(
    ("place", "mode"),
    [
        ("db.example.org/a", "verify-full"),
        ("/a?host=db.example.org", "verify-full"),
        ("db.example.org/a?sslmode=disable", None),
        ("localhost/a", None),
    ],
)
def test_libpq_verifies_a_remote_server_and_reads_no_password_file(place, mode):
    resource = {"interface": "sql", "url": f"postgresql+psycopg://towpath@{place}", "table": "t"}
    options = reach({"resource": resource})._dialect.engine_options(writing=False)["connect_args"]  # Nothing connects.
    assert options.get("sslmode") == mode
    assert options["passfile"].startswith("/dev/null/")


def test_replace_never_empties_a_table_in_another_schema_nor_through_a_view(site):
    sql(site, "CREATE TABLE $t (id char(1) PRIMARY KEY)")
    sql(site, "CREATE VIEW $t_v AS SELECT * FROM $t")
    site.settings["table"] = f"{site.place}_v"
    completed(site.write(ONE, mode="replace"))
    link = "FOREIGN KEY (id) REFERENCES billing.$t (id) ON DELETE CASCADE"
    sql(site, f"CREATE TABLE archive.$t (id char(1), {link}) CHARACTER SET utf8mb4")
    sql(site, "INSERT INTO archive.$t VALUES ('a')")
    for table in (site.place, f"{site.place}_v"):
        site.settings["table"] = table
        assert "mode: merge" in failure(site.write(ONE, mode="replace"))
    assert sql(site, "SELECT * FROM archive.$t") == [("a",)]


def test_a_sqlite_merge_finds_a_timestamp_in_any_spelling(sqlite):
    sql(sqlite, "CREATE TABLE $t (id text, at datetime, n integer)")
    sql(sqlite, "INSERT INTO $t VALUES ('a', '2027-01-01 10:00:00', 0), ('b', '2027-01-01T10:00:00Z', 0)")
    keys = {"mode": "merge", "keys": ["id", "at"]}
    texts = pl.DataFrame({"id": ["a", "c"], "at": ["2027-01-01 10:00:00", "2027-01-01T11:00:00+01:00"], "n": 1})
    completed(sqlite.write(texts, **keys))
    completed(
        sqlite.write(pl.DataFrame({"id": ["b", "c"], "at": datetime(2027, 1, 1, 10, tzinfo=UTC), "n": 2}), **keys)
    )
    assert "same `keys`" in failure(sqlite.write(texts.with_columns(id=pl.lit("d")), **keys))
    assert "column 'at'" in failure(sqlite.write(texts.with_columns(at=pl.lit("2027-02-30 10:00:00")), **keys))
    assert sorted(sql(sqlite, "SELECT * FROM $t")) == [
        ("a", "2027-01-01 10:00:00", 1),
        ("b", "2027-01-01T10:00:00Z", 2),
        ("c", "2027-01-01T11:00:00+01:00", 2),
    ]


@pytest.mark.parametrize("outside", ["before", "after"])
def test_an_outside_change_beside_a_workflows_own_write_starts_a_run(sqlite, server, outside):
    sqlite.put(ONE)
    name = sqlite.place
    steps = [{"uses": "read", "with": {"resource": name}}, {"uses": "write", "with": {"resource": name}}]
    workflow = {"name": name, "triggers": [{"change": name}], "steps": steps}
    server.apply(sqlite.resource(name) | {"poll": "1h" if outside == "before" else "3s"}, workflow)
    eventually(lambda: has_looked(server, name))
    if outside == "before":
        sql(sqlite, "INSERT INTO $t VALUES ('b')")
    completed(server.client.run(name, wait=True))
    if outside == "after":
        eventually(lambda: any(run.status == "skipped" for run in server.client.runs(name)))
        sql(sqlite, "INSERT INTO $t VALUES ('b')")
    eventually(lambda: any((run.trigger, run.status) == ("change", "completed") for run in server.client.runs(name)))
    server.client.pause(name)


def test_a_server_that_limits_results_and_deletes(site):
    rows = pl.DataFrame({"id": ["a", "b", "c"]})
    site.put(ONE)
    with pymysql.connect(
        unix_socket=f"{site.remote.folder}/socket", user=getpass.getuser(), ssl_disabled=True
    ) as admin:
        admin.query("SET GLOBAL sql_select_limit = 2, sql_safe_updates = 1")
        try:
            completed(site.write(rows, mode="replace"))
            assert site.result(site.read()).equals(rows)
        finally:
            admin.query("SET GLOBAL sql_select_limit = DEFAULT, sql_safe_updates = DEFAULT")


def test_a_float_keeps_all_its_digits(site):
    sql(site, "CREATE TABLE $t (`a``b` float, fixed float(9, 2), n int)")
    sql(site, "INSERT INTO $t VALUES (1234567, 1.1, 1), (0.1, NULL, 2)")
    assert site.result(site.read()).rows() == [(1234567.0, 1.1, 1), (0.1, None, 2)]
    assert "holds 2 decimals" in failure(site.write(pl.DataFrame({"fixed": [1.125]})))
    del site.settings["table"]
    site.settings["query"] = f"SELECT * FROM {site.place} ORDER BY n DESC"
    assert "cast it to DOUBLE" in failure(site.read())
