"""What holds for every SQL database."""

from decimal import Decimal

import polars as pl
import pytest
from site_under_test import READ, completed, failure

INTERFACES = ["postgres", "sql", "sqlite", "duckdb"]


def sql(site, statement):
    return site.remote.sql(site.place, statement.replace("$t", site.place))


def people(**names):
    return pl.DataFrame({"id": list(names), "name": list(names.values())}, {"id": pl.String, "name": pl.String})


def test_merge_and_replace(site):
    completed(site.write(people(a="1", b="2"), mode="merge", keys="id"))
    sql(site, "ALTER TABLE $t ADD note varchar(9) DEFAULT 'new'")
    sql(site, "UPDATE $t SET note = 'kept'")
    completed(site.write(people(b="3", B="4"), mode="merge", keys="id"))
    assert "same `keys`" in failure(site.write(people(d="5", e="5"), mode="merge", keys="name"))
    assert sorted(sql(site, "SELECT * FROM $t")) == [("B", "4", "new"), ("a", "1", "kept"), ("b", "3", "kept")]
    completed(site.write(people(z="9"), mode="replace"))
    assert sql(site, "SELECT * FROM $t") == [("z", "9", "new")]


def test_a_replace_that_fails_keeps_the_old_rows(site):
    sql(site, "CREATE TABLE $t (id varchar(9), name varchar(9) UNIQUE)")
    completed(site.write(people(a="old")))
    run = site.write(people(a="x", b="planted", c="planted", d="y"), mode="replace")
    assert "constraint" in failure(run)
    assert "row 3 of those written" in run.error or site.settings["interface"] == "duckdb"
    assert "planted" not in run.model_dump_json() + site.project.log(run)
    assert sql(site, "SELECT * FROM $t") == [("a", "old")]


def test_what_the_table_would_refuse_or_alter_is_a_row_error(site):
    sql(site, "CREATE TABLE $t (id varchar(3) NOT NULL, n integer, amount decimal(5, 2), day date)")
    good = {"id": "a", "n": "5.0", "amount": "1.5e2", "day": "2027-01-31"}
    changes = [{"id": None}, {"n": "1.5"}, {"n": "9" * 20}, {"amount": "1.005"}, {"amount": "1000"}, {"amount": "x"}]
    rows = pl.DataFrame([good, {**good, "day": "2027-02-30"}, *(good | each for each in changes)])
    assert "2 of in.parquet, column 'day'" in failure(site.write(rows))
    source, write = site.writing(rows)
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 7
    [(_, number, amount, day)] = sql(site, "SELECT * FROM $t")
    assert (number, amount, str(day)) == (5, Decimal(150), "2027-01-31")


def test_old_receipts_are_pruned(site):
    completed(site.write(people(a="x")))
    own = f"target = '{site.place}'"
    sql(site, f"UPDATE towpath_published SET published_at = '2020-01-01 00:00:00' WHERE {own}")
    for _ in range(2):
        completed(site.write(people(a="x")))
    assert sql(site, f"SELECT count(*) FROM towpath_published WHERE {own}") == [(2,)]


def test_a_query_keeps_its_order_and_cannot_write(site):
    site.put(people(a="1", b="2"))
    site.settings |= {"table": None, "query": f"SELECT id, '100%' AS p FROM {site.place} ORDER BY id DESC -- why\n;"}
    assert site.result(site.read()).rows() == [("b", "100%"), ("a", "100%")]
    site.settings["query"] = f"DELETE FROM {site.place}"
    failure(site.read())
    assert site.get().height == 2


def test_odd_names_are_quoted_and_a_table_is_read_and_replaced_in_one_run(site):
    site.settings["table"] = f"{site.place} \"`%s:x'"
    completed(site.write(rows := pl.DataFrame({"select": ["a"], '"`%(x)s ?:y': ["b"], "*": ["c"]})))
    completed(site.run([READ, {"uses": "write", "with": READ["with"] | {"mode": "replace"}}]))
    assert site.result(site.read()).equals(rows)


@pytest.mark.parametrize("watch", [None, "id"])
def test_a_look_changes_with_the_rows(site, watch):
    site.settings["watch"] = watch
    assert not site.reach().look().digest
    digests = []
    for rows in (people(a="1", b="2"), people(b="2", a="1"), people(a="1", c="2")):
        site.put(rows)
        digests.append(site.reach().look().digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_time_of_day_is_neither_rounded_nor_stripped_of_its_zone(site):
    site.remote.sql(site.place, f"CREATE TABLE {site.place} (t time)")
    rows = pl.DataFrame({"t": ["10:00:00.9999999", "10:00:00+02", "10:00:00"]})
    source, write = site.writing(rows)
    assert completed(site.run([source, write | {"on_error": "reject"}])).steps[1].rejected == 2


@pytest.mark.parametrize("dtype", [pl.String, pl.Float64])
def test_a_four_byte_float_takes_only_what_it_gives_back(site, dtype):
    is_sqlite = site.settings["interface"] == "sql" and "path" in site.settings  # All its floats have eight bytes.
    sql(site, "CREATE TABLE $t (x real)" if is_sqlite else "CREATE TABLE $t (x float4)")
    kept, changed = [0.1, 19.99, 1234567.0, None], [16777217.0, 1234567.89, 1e39, 1e-50]
    source, write = site.writing(pl.DataFrame({"x": kept + changed}).cast(dtype))
    completed(site.run([source, write | {"on_error": "reject"}]))
    back = site.result(site.read())["x"].cast(pl.String).cast(pl.Float64)
    assert back.to_list() == (kept + changed if is_sqlite else kept)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Decimal(12, 1)])
def test_a_four_byte_float_takes_no_integer_that_only_prints_alike(site, dtype):
    sql(site, "CREATE TABLE $t (x float4)")
    run = site.write(pl.DataFrame({"x": [123456792, 123456790]}).cast(dtype))
    if site.settings["interface"] == "sql" and "path" in site.settings:  # All of SQLite's floats have eight bytes.
        completed(run)
    else:
        assert "2 of in.parquet, column 'x': the table's column is a 4-byte float" in failure(run)


def test_a_float_takes_no_integer_that_would_become_another(site):
    sql(site, "CREATE TABLE $t (x double precision)")
    assert "2 of in.parquet, column 'x': a float cannot" in failure(site.write(pl.DataFrame({"x": [2**53, 2**53 + 1]})))
