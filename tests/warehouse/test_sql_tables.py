import pytest

from towpath.errors import Invalid
from towpath.expressions.sql_tables import tables_read


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 1", ""),
        ("values (1), (2)", ""),
        ('select * from A, "b c" join s.D using (id);', "A|b c|s.D"),
        ("select (select max(x) from a) from b where y in (select y from c) -- from d", "a|b|c"),
        ("select 'from a', extract(year from day) from b, generate_series(1, 3), lateral (select 1 from c) x", "b|c"),
        ("with a as (select * from b) select * from A", "b"),
        ("with orders as (select * from orders) select * from orders", "orders"),
        ("with a as (select * from b), b as (select * from a) select * from b", "b"),
        ("with a as (select 1) select * from a union select * from main.a", "main.a"),
        ("with recursive a as (select 1 from b union all select 1 from a) select * from a", "b"),
        ("select * from (with a as (select 1) select * from a) x, a", "a"),
        ("with a as (select 1) select * from (with b as (select * from a) select * from b) x", ""),
        ("(select 1 from a) except (select 1 from db.s.b)", "a|s.b"),
        ("select * from a where day = ${run.date} and x > :least and y = '${refs.y}'", "a"),
    ],
)
def test_the_tables_of_a_query(sql, expected, dialect):
    assert "|".join(sorted(".".join(filter(None, table)) for table in tables_read(sql, dialect))) == expected


@pytest.mark.parametrize("sql", ["from a", "from a select x", "pivot a on x using sum(y)", "select * exclude x from a"])
def test_duckdbs_own_forms(sql):
    assert tables_read(sql, "duckdb") == [("", "a")]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select * from a where", "cannot be read"),
        ("select 'a", "not closed"),
        ("", "exactly one SELECT"),
        ("select 1; select 2", "exactly one SELECT"),
        ("delete from a", "exactly one SELECT"),
        ("with a as (delete from b returning *) select * from a", "exactly one SELECT"),
        ("select * from ${refs.schema}.a", "cannot be a name"),
        ("select " + "(" * 3000 + "1" + ")" * 3000, "too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_refused(sql, message):
    with pytest.raises(Invalid, match=message):
        tables_read(sql, "postgres")
