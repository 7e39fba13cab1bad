import datetime
from collections.abc import Callable
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from towpath.data.evaluation import constant_of
from towpath.data.evaluation.queries.database import BATCH_ROWS, Database
from towpath.data.values import JSON, as_text
from towpath.errors import StepError
from towpath.expressions.sql import parse

VALUES = {"params.low": Decimal("1.1"), "params.list": [9, 10], "params.none": [], "params.quote": "'; --"}
ROWS = pl.DataFrame(
    {
        "a": ["1.10", "10", "9", None],
        "g": ["x", "x", "y", "Zoë"],
        "i": [1, 2, 3, None],
        "day": ["2024-01-31", "2024-02-29T23:30:00-02:00", "2024-03-01", None],
        "j": pl.Series(["0.123456789012345678", '"1"', "null", None]).ext.to(JSON),
    }
)
Run = Callable[..., pl.DataFrame]


@pytest.fixture
def run(tmp_path: Path) -> Run:
    def query(sql: str, rows: pl.DataFrame = ROWS) -> pl.DataFrame:
        _, text, parameters, words = parse(sql, "sql-query").tree
        with closing(Database(tmp_path / "scratch", 256)) as database:
            database.load(iter([rows[:1], rows[1:]]), ["t"], words)
            return pl.concat(database.run(text, [constant_of(node, VALUES) for node in parameters]))

    return query


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select concat_ws(' ', min(a), max(a)) from t", ["1.10 10"]),
        ("select sum(a * a * 1.21) from t", ["220.4741"]),
        ("select sum(j) from t", ["1.123456789012345678"]),
        ("select a from t where a = 1", []),
        ("select a from t where a > :low order by a", ["9", "10"]),
        ("select a from t where a > '2' and a in :list and a not in (:none) order by 1 desc", ["10", "9"]),
        ("select t.a from t join t u on t.a = u.i", []),
        ("select sum(a) as a from t group by g having sum(a) > 1 order by a", ["9", "11.1"]),
        ("select a * 2 from t group by a * 2 order by all", ["2.2", "18", "20", None]),
        ("select a from t union select a from t order by a limit 2", ["1.10", "9"]),
        ("select sum(a) over (order by a) from t order by a", ["1.1", "10.1", "20.1", "20.1"]),
        ("with c as (select a as b, g from t) select b from c where b > (select avg(a) from t where g = c.g)", ["10"]),
        ("select coalesce(try_cast(a as integer), 0) from t", ["0", "10", "9", "0"]),
        ("select i from t where day between '2024-02-01' and '2024-02-29'", ["2"]),
        ("select :quote || ' ${params.low}'", ["'; -- 1.1"]),
    ],
)
def test_text_is_read_as_in_expressions(run: Run, sql: str, expected: list[str | None]) -> None:
    result = run(sql)
    assert result.select(as_text(pl.first(), result.dtypes[0])).to_series().to_list() == expected


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("select sum(g) from t where i is null", "'g' is not a number.*`types`"),
        ("select a::integer from t", "not a whole number"),
        ("select '1e-19' + 0", "18 decimals"),
        ("select * from t where a < g", "as number"),
        ("select * from t where a in (select i from t)", "`types`"),
        ("select * from t join (select i as a from t) using (a)", "ON instead"),
        ("select g::date from t where i is null", "try_cast"),
        ("select error(g) from t where i is null", "left out"),
        ("select i / 0 from t", "nullif"),
        ("select dya from t", "Did you mean 'day'"),
        ("select * from other", "Its tables are: t"),
    ],
)
def test_failures_give_advice_and_no_value(run: Run, sql: str, advice: str) -> None:
    with pytest.raises(StepError, match=advice) as failure:
        run(sql)
    assert "Zoë" not in str(failure.value)


@pytest.mark.parametrize("source", ["'{}'", "read_csv('{}')", "read_text('{}')", "query('from ''{}''')"])
def test_files_are_out_of_reach(run: Run, tmp_path: Path, source: str) -> None:
    (tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(StepError, match=r"step's inputs|does not have"):
        run("select * from " + source.format(tmp_path / "other.csv"))


def test_untouched_columns_keep_value_and_type(run: Run) -> None:
    rows = ROWS.with_columns(
        money=pl.lit(Decimal("1.10")),
        nested=pl.struct(items=pl.concat_list("i")),
        zoned=pl.lit(datetime.datetime(2024, 1, 1)).dt.replace_time_zone("Europe/Brussels"),
        span=pl.lit(datetime.timedelta(days=1)),
    )
    result = run("select * from t", rows)
    assert (result.schema, result.rows()) == (rows.schema, rows.rows())


def test_a_long_result_keeps_its_order(run: Run) -> None:
    count = BATCH_ROWS * 2 + 1
    result = run(f"select n as rowid from range({count}) r(n) order by n desc")
    assert result["rowid"].to_list() == list(reversed(range(count)))
