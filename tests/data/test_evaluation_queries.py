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


@pytest.fixture(params=["held", "copied"])
def run(tmp_path: Path, request) -> Run:
    def query(sql: str, rows: pl.DataFrame = ROWS) -> pl.DataFrame:
        _, text, parameters, words = parse(sql, "sql-query").tree
        with closing(Database(tmp_path / "scratch", 256, text)) as database:
            database.load(iter([rows[:1], rows[1:]]), ["t"], words, is_alone=request.param == "held")
            return pl.concat(database.run([constant_of(node, VALUES) for node in parameters]))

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


@pytest.mark.parametrize(
    "sql",
    [
        "select a as g from t order by g",
        "select a as g from t order by (g || '')",
        "select g from (select a as g from t) order by g",
        "with t as (select unnest(['10', '1.10', '9']) as g) select g from t order by g",
        "select g from t u(g, a) order by g",
        "select g from t order by a",
        "select * replace (a as g) from t order by g",
        "select g from (select * rename (a as g, g as a) from t) order by g",
        "select s.g from t order by g",
        "select s.g from t order by s.g",
        "select g from t where false union all select a from t order by g",
    ],
)
def test_a_name_that_hides_a_column_of_words_is_still_ordered_as_numbers(run: Run, sql: str) -> None:
    numbers = ["10", "1.10", "9"]
    rows = pl.DataFrame({"a": numbers, "g": ["z", "x", "y"], "s": [{"g": each} for each in numbers]})
    result = run(sql, rows if "s.g" in sql else rows.drop("s")).to_series().to_list()
    assert result == (["x", "y", "z"] if sql.endswith("order by a") else ["1.10", "9", "10"])


def test_what_the_first_batch_shows_is_not_taken_for_all(run: Run) -> None:
    rows = pl.DataFrame({"a": ["1", "0.123456", " 2 "], "g": ["x", "10", "9"]})
    assert run("select sum(a) from t", rows).item() == Decimal("3.123456")
    assert run("select g from t order by g", rows).to_series().to_list() == ["9", "10", "x"]


def test_an_input_too_large_to_hold_loses_no_row(tmp_path: Path) -> None:
    batch = pl.DataFrame({"a": ["1"] * 100_000, "note": ["some words " * 5] * 100_000})
    with closing(Database(tmp_path, 64, "select sum(a), max(note) from t")) as database:
        database.load(iter([batch] * 6), ["t"], None, is_alone=True)
        assert next(database.run([])).item(0, 0) == 600_000
