"""What a load does to its table, in both databases."""

from datetime import date
from decimal import Decimal

import pytest
from support import step_of

from towpath.errors import Invalid

PLANTED = "Zelda-4711"


def test_a_resource_replaces_a_table_and_sql_reads_it_in_any_case(warehouse):
    warehouse.source("people", 'Id,code,Born,paid\n1,007,2001-02-03,1.10\n2,"a,""b""",,\n')
    types = {"id": "integer", "born": "date", "paid": "number"}
    for _ in range(2):
        run = warehouse.run(
            warehouse.step({"table": "STG", "resource": "people", "types": types}),
            warehouse.step({"table": "PUB", "sql": "select ID, born from Stg where id = 1; -- all"}, after=["STG"]),
        )
        assert run.status == "completed", run.error
    assert warehouse.rows("STG") == [(1, "007", date(2001, 2, 3), Decimal("1.1")), (2, 'a,"b"', None, None)]
    assert warehouse.rows("pub") == [(1, date(2001, 2, 3))]
    assert [step.id for step in run.steps] == ["STG", "PUB"]
    assert step_of(run, "STG").attributes["rows"] == 2


def test_replace_follows_the_columns_of_its_sql_and_may_read_its_own_table(warehouse):
    warehouse.load(sql="select 1 as a, 2 as b")
    warehouse.load(sql="select a, 'x' as c, b + 0.5 as b from t")
    assert warehouse.rows("t") == [(1, "x", Decimal("2.5"))]
    warehouse.load(sql="select 'y' as z")
    assert warehouse.rows("t") == [("y",)]


def test_append_and_merge_match_columns_by_name(warehouse):
    warehouse.load(sql="select 1 as id, 'a' as v", mode="append")
    warehouse.load(sql="select 'b' as V, 2 as id", mode="append")
    warehouse.load(sql="select * from (values ('B', 2), ('c', 3)) as x(v, id)", mode="merge", keys="ID")
    assert warehouse.rows("t") == [(1, "a"), (2, "B"), (3, "c")]
    assert "same `keys`" in warehouse.error(sql="select 1 as id union all select 1", mode="merge", keys="id")
    assert "empty in 1 row" in warehouse.error(sql="select null::int as id", mode="merge", keys="id")
    assert "no column 'other'" in warehouse.error(sql="select 4 as id, 1 as other", mode="append")
    assert "could change its values" in warehouse.error(sql="select 4.5 as id", mode="append")
    warehouse.load(sql="select 4::bigint as id", mode="append")
    assert warehouse.rows("t") == [(1, "a"), (2, "B"), (3, "c"), (4, None)]


@pytest.mark.parametrize("how", [{"mode": "append"}, {"mode": "merge", "keys": "id"}])
def test_incremental_takes_new_rows_once_also_those_at_the_cursor(warehouse, how):
    keys = {"resource": "events", "types": {"day": "integer"}, "incremental": "day"} | how
    text = "id,day\n"
    for more in ("", "a,8\nb,9\n", "", "c,9\nd,10\n", "", "e,11\nlate,1\n"):
        warehouse.source("events", text := text + more)
        warehouse.load(**keys)
    assert warehouse.rows("t") == [("a", 8), ("b", 9), ("c", 9), ("d", 10), ("e", 11)]
    warehouse.sql("DROP TABLE t")
    warehouse.load(**keys)
    assert len(warehouse.rows("t")) == 6


def test_a_load_without_a_cursor_appends_no_row_that_the_table_has(warehouse):
    def up_to(last, **keys):
        sql = f"select id from generate_series(1, {last}) as s(id)"
        return {"sql": sql, "mode": "append", "incremental": "id"} | keys

    warehouse.load(sql=up_to(2)["sql"])
    assert "would append 2 rows that the table has already" in warehouse.error(**up_to(3))
    warehouse.load(**up_to(3, only_load=True))
    warehouse.load(**up_to(4, only_load=True, name="renamed"))
    warehouse.load(sql="select 0 as id", mode="append", incremental="id", name="another")
    assert warehouse.rows("t") == [(0,), (1,), (2,), (3,), (4,)]


def test_a_cursor_moves_only_with_its_rows_and_must_be_sound(warehouse):
    keys = {"resource": "events", "types": {"n": "integer"}, "incremental": "n", "mode": "append"}
    warehouse.source("events", "id,n\na,1\n")
    warehouse.load(**keys)
    warehouse.source("events", "id,n\na,1\na,2\nc,3\n")
    assert "Check 1 failed" in warehouse.error(checks=[{"unique": "id"}], **keys)
    warehouse.source("events", "id,n\na,1\nb,2\nc,3\n")
    warehouse.load(checks=[{"unique": "id"}], **keys)
    assert warehouse.rows("t") == [("a", 1), ("b", 2), ("c", 3)]
    warehouse.source("events", "id,n\nd,\n")
    assert "'n' is empty in 1 row" in warehouse.error(**keys)
    warehouse.source("events", "id,n\nd,3\ne,3\n")
    assert "no telling which of them are new" in warehouse.error(**keys)
    assert "is text" in warehouse.error("u", resource="events", incremental="n", mode="append")


def test_failed_checks_keep_the_table_and_show_no_value(warehouse):
    warehouse.load(sql="select 'old' as id, 1 as n")
    warehouse.source("new", f"id,n\n{PLANTED},\n{PLANTED},-1\n,1\n,1\n")
    checks = [{"unique": "id", "not_null": ["n"]}, {"sql": "select * from t where n < 0"}, {"unique": ["id", "n"]}]
    error = warehouse.error(resource="new", types={"n": "integer"}, checks=checks)
    assert "2 rows share their 'id'" in error
    assert "'n' is empty in 1 row" in error
    assert "Check 2 failed: its SQL finds 1 row" in error
    assert "Check 3" not in error
    assert PLANTED not in error
    assert warehouse.rows("t") == [("old", 1)]


def test_errors_name_mistakes_in_sql_but_no_value(warehouse):
    warehouse.source("people", f"name\n{PLANTED}\n")
    warehouse.load("people", resource="people")
    assert "nmae" in warehouse.error(sql="select nmae from people")
    assert "peple" in warehouse.error(sql="select * from peple")
    assert "Check 1 could not run" in warehouse.error(sql="select 1 as a", checks=[{"sql": "select b from t"}])
    for sql in ("select name::int from people", "select date_trunc(name, now()) as x from people"):
        error = warehouse.error(sql=sql)
        assert "refused" in error
        assert PLANTED.lower() not in error.lower()
    error = warehouse.error(resource="people", types={"name": "integer"})
    assert "column 'name'" in error
    assert PLANTED not in error
    warehouse.error(sql="with gone as (delete from people returning *) select * from gone")
    assert warehouse.rows("people") == [(PLANTED,)]


def test_lookups_are_values(warehouse):
    text = "x'); drop table t; --"
    sql = (
        "select ${params.text} as a, 'in ${params.text}' as b, '100%' as c, ${run.date} as d,"
        " ${run.scheduled_at} - interval '1 day' < ${run.scheduled_at} as e"
    )
    run = warehouse.run(warehouse.step({"table": "t", "sql": sql}), declared={"text": {}}, params={"text": text})
    assert run.status == "completed", run.error
    ((*texts, day, earlier),) = warehouse.rows("t")
    assert (texts, type(day), earlier) == ([text, f"in {text}", "100%"], date, True)


def test_a_dry_run_reads_its_resources_and_changes_nothing(in_duckdb):
    in_duckdb.source("people", "id\n1\nx\n")
    run = in_duckdb.run(in_duckdb.step({"table": "t", "resource": "people"}), dry_run=True)
    assert step_of(run, "t").attributes["rows"] == 2
    run = in_duckdb.run(in_duckdb.step({"table": "t", "resource": "people", "types": {"id": "int"}}), dry_run=True)
    assert run.status == "failed"
    assert not list(in_duckdb.project.folder.glob("*duckdb*"))


def test_a_missing_schema_is_created_and_plain_names_mean_the_resources_own(warehouse):
    warehouse.load(sql="select 1 as a")
    warehouse.load(schema="Marts", sql="select a + 1 as a from t")
    assert warehouse.rows("marts.t") == [(2,)]


def test_postgres_keeps_views_and_readers_see_the_old_rows_meanwhile(in_postgres):
    in_postgres.load(sql="select 1 as a")
    in_postgres.sql("CREATE VIEW v AS SELECT * FROM t")
    with in_postgres.server.connect() as reader:
        reader.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM {in_postgres.schema}.t")
        in_postgres.load(sql="select 2 as a")
        assert reader.execute(f"SELECT * FROM {in_postgres.schema}.v").fetchall() == [(1,)]
    assert in_postgres.rows("v") == [(2,)]
    assert "a view or a key depends" in in_postgres.error(sql="select 'x' as a")


def test_sql_in_duckdb_reaches_nothing_but_its_tables(in_duckdb):
    secret = in_duckdb.project.write("secret.csv", f"a\n{PLANTED}\n")
    for sql in (
        f"select * from '{secret}'",
        f"select * from read_csv('{secret}')",
        f"select (select size from Read_Blob('{in_duckdb.file}'))",
        "select * from query('select 1')",
    ):
        error = in_duckdb.error(sql=sql)
        assert "reaches only the tables" in error
        assert PLANTED not in error
    in_duckdb.sql("CREATE MACRO two() AS TABLE SELECT 2 AS n")
    in_duckdb.load(sql="select * from range(1), two()")
    assert in_duckdb.rows("t") == [(0, 2)]


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ({}, "either `sql` or `resource`"),
        ({"sql": "select 1; drop table t"}, "exactly one SELECT"),
        ({"sql": "install httpfs"}, "exactly one SELECT"),
        ({"sql": "select 1) as a, (select 2"}, "parentheses"),
        ({"sql": "select * from t_${run.id}"}, "cannot be a name"),
        ({"sql": "select 1", "mode": "merge"}, "`keys`"),
        ({"sql": "select 1", "incremental": "a"}, "only the newest rows"),
        ({"sql": "select 1", "checks": [{}]}, "A check has"),
        ({"sql": "select 1", "table": "Towpath_loads"}, "does not start with towpath_"),
        ({"sql": "select 1", "database": "people"}, "Loads run in"),
        ({"sql": "select 1", "database": "one_table"}, "opens only a `table`"),
    ],
)
def test_mistakes_are_found_before_the_run(in_duckdb, load, message):
    in_duckdb.source("people", "id\n")
    in_duckdb.resources["one_table"] = in_duckdb.resource | {"table": "a"}
    with pytest.raises(Invalid, match=message):
        in_duckdb.run(in_duckdb.step({"table": "t"} | load))
