import datetime
import decimal
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.data.evaluation import Outcome, evaluate, holds
from towpath.data.evaluation.compiler import FUNCTIONS
from towpath.data.values import JSON, as_text
from towpath.errors import StepError
from towpath.expressions import sql_functions
from towpath.expressions.sql import parse
from towpath.sdk import ORIGIN, Condition, Expression

VALUES = {
    "params.minimum": Decimal("1.1"),
    "params.rate": 0.1,
    "params.codes": ["007", "8"],
    "params.none": [],
    "params.day": datetime.date(2024, 2, 1),
    "params.quote": "x' or '1'='1",
    "params.limits": {"low": 2},
}
ROW = pl.DataFrame(
    {
        "Amount": ["1.10"],
        "code": ["007"],
        "zero": ["0"],
        "name": [" Zoë van Dam "],
        "nothing": pl.Series([None], dtype=pl.String),
        "moment": ["2024-01-31T23:30:00-02:00"],
        "count": [7],
        "ratio": pl.Series([0.1], dtype=pl.Float32),
        "address": pl.Series(['{"city": "Liège", "geo": {"id": 12345678901234567890.10}}']).ext.to(JSON),
        "owner": [{"Name": "Ann"}],
        "a.b": ["dotted"],
        "^.*$": ["pattern"],
        ORIGIN: [1],
    }
)


def outcome(sql: str, rows: pl.DataFrame = ROW) -> Outcome:
    return evaluate(Expression(sql, parse(sql, "sql").tree, VALUES), rows)


def shown(sql: str, rows: pl.DataFrame = ROW) -> list[str | None]:
    result = outcome(sql, rows)
    assert not result.faults
    return result.values.to_frame("a").select(as_text(pl.col("a"), result.values.dtype)).to_series().to_list()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("amount", "1.10"),
        ("amount + amount", "2.2"),
        ("amount * :rate", "0.11"),
        ("2 / 3", "0.666666666666666667"),
        ("count / 2", "3.5"),
        ("-count % 2", "-1"),
        ("round(2.5) || round(-2.5) || round(count * 10, -2)", "3-3100"),
        ("concat(floor(-amount), ceil(amount), trunc(-1.99, 1), abs(-count), sign(amount))", "-22-1.971"),
        ("cast(amount * 1.15 as decimal(10, 2))", "1.27"),
        ("power(2, 3) + sqrt(4)", "10.0"),
        ("ratio = 0.1", "true"),
        ("amount >= :minimum and code = 7 and code <> '7'", "true"),
        ("code < '10'", "true"),
        ("code between 6 and 10", "true"),
        ("cast(code as text) < amount", "true"),
        ("code in :codes and code in (7, 9) and code not in (:none)", "true"),
        ("code in (1, null)", None),
        ("name = :quote", "false"),
        (":limits.low + 1", "3"),
        ("'over ${params.minimum}'", "over 1.1"),
        ("nothing is null and is_blank(' ') and nothing is distinct from code", "true"),
        ("nothing > 1 or count = 7", "true"),
        ("not nothing > 1", None),
        ("coalesce(nothing, code)", "007"),
        ("coalesce(' ', 0)", "0"),
        ("case code when '7' then 'a' when '007' then 'b' end", "b"),
        ("if(count > 7, 1, 2.5)", "2.5"),
        ("greatest(amount, nothing, 1) + least(code, 10)", "8.1"),
        ("try_cast(name as number)", None),
        ("try_cast('1.5' as integer)", None),
        ("upper(trim(name)) || length(name)", "ZOË VAN DAM13"),
        ("trim(leading '0' from code)", "7"),
        ("substring(name, 2, 3) || left(code, 1) || right(code, -2)", "Zoë07"),
        ("position('van' in name)", "6"),
        ("replace(name, ' ', '$0')", "$0Zoë$0van$0Dam$0"),
        ("split_part(trim(name), ' ', -1) || split_part(code, '-', 2)", "Dam"),
        ("lpad(count, 3, '0') || rpad(code, 2)", "00700"),
        ("code || nothing", None),
        ("concat_ws('-', code, nothing, count)", "007-7"),
        ("name ilike '%ZOË_V%' and amount not like '1.1' and '5%' like '5!%' escape '!'", "true"),
        ("starts_with(code, '00') and ends_with(code, '7') and not contains(code, '.')", "true"),
        ("regexp_matches(code, '7') and not regexp_full_match(code, '0|7')", "true"),
        (r"regexp_replace(amount, '(\d)', '$\1', 'g')", "$1.$1$0"),
        (r"regexp_extract(amount, '\.(\d+)', 1)", "10"),
        ("moment < :day and moment <= '2024-01-31'", "true"),
        ("moment > timestamp '2024-02-01 01:00'", "true"),
        ("concat_ws(' ', year(moment), extract(day from moment), hour(moment), isodow(moment))", "2024 31 23 3"),
        ("moment + interval 1 month", "2024-02-29"),
        ("moment - interval '30 minutes'", "2024-02-01T01:00:00"),
        (":day - count", "2024-01-25"),
        (":day - moment", "1"),
        ("date_diff('year', date '2000-02-01', moment) || date_diff('year', '2000-02-01', :day)", "2324"),
        ("date_trunc('quarter', moment) = make_date(2024, 1, 1)", "true"),
        ("current_date > :day", "true"),
        ("address.city || owner.name", "LiègeAnn"),
        ("address.geo.id", "12345678901234567890.10"),
        ("coalesce(address.street, address.city)", "Liège"),
        ('a.b || "^.*$"', "dottedpattern"),
    ],
)
def test_values(sql: str, expected: str | None) -> None:
    assert shown(sql) == [expected]
    assert outcome(sql, ROW.clear()).values.dtype == outcome(sql).values.dtype


@pytest.mark.parametrize(
    ("sql", "column", "reason"),
    [
        ("name > 0", "name", "not a number"),
        ("amount / zero", "zero", "division by zero"),
        ("count % zero", "zero", "division by zero"),
        ("amount * 99999999999999999999", "Amount", "20 digits"),
        ("count * 999999999999999999 * 10", "count", "too large"),
        ("cast(amount as integer)", "Amount", "round()"),
        ("cast(code as decimal(2, 2))", "code", "too large"),
        ("sqrt(-count)", "count", "not a number"),
        ("name > :day", "name", "format_dates"),
        ("moment + interval 9000 year", "moment", "9999"),
        ("make_date(2023, 2, count * 5)", "count", "no such day"),
        ("name.first", "name", "JSON object"),
        ("try_cast(amount / zero as integer)", "zero", "division by zero"),
        ("coalesce(name + 0, 0)", "name", "not a number"),
        ("name + 0 is not null and name + 1 is not null", "name", "not a number"),
        ("nothing > 0 and name > 0", "name", "not a number"),
    ],
)
def test_bad_rows(sql: str, column: str, reason: str) -> None:
    fault = outcome(sql).faults[0]
    assert (fault.rows.to_list(), fault.column) == ([True], column)
    assert reason in fault.reason
    assert "Zoë" not in fault.reason


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("zero <> 0 and amount / zero > 1", "false"),
        ("amount / zero > 1 and zero <> 0", "false"),
        ("count = 7 or name > 0", "true"),
        ("case when zero = 0 then 0 when name > 0 then 1 else amount / zero end", "0"),
        ("coalesce(amount, name + 0)", "1.1"),
        ("amount / nullif(zero, 0)", None),
    ],
)
def test_guards_protect_what_is_not_needed(sql: str, expected: str | None) -> None:
    assert shown(sql) == [expected]


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("amout", "Did you mean 'Amount'"),
        (ORIGIN, "no column"),
        ("amount < code", "as number"),
        ("greatest(amount, code)", "as number"),
        ("moment > '31/01/2024'", "2024-01-31"),
        ("moment > date '2024-13-01'", "ISO date"),
        ("count > 'many'", "used as a number"),
        ("count = :day", "mixes"),
        ("count and true", "true or false"),
        ("regexp_matches(name, '(')", "not valid"),
        ("name like code", "cannot be a column"),
        (":codes || name", "IN"),
        ("1e30", "as double"),
    ],
)
def test_mistakes_that_no_row_is_to_blame_for(sql: str, advice: str) -> None:
    with pytest.raises(StepError, match=advice):
        outcome(sql)


def test_long_and_deep_expressions() -> None:
    branches = " ".join(f"when {number} then 'n{number}'" for number in range(300))
    assert shown(f"case count {branches} end") == ["n7"]
    assert shown(" or ".join(f"count = {number}" for number in range(300))) == ["true"]
    assert shown("nullif(" * 25 + "code" + ", 'x')" * 25) == ["007"]


def test_every_function_that_parses_is_evaluated() -> None:
    assert set(sql_functions.FUNCTIONS) <= set(FUNCTIONS)


def test_holds() -> None:
    def check(sql: str) -> bool:
        return holds(Condition(sql, parse(sql, "sql-condition", columns=False).tree, VALUES))

    assert [check(sql) for sql in (":minimum > 1", ":minimum > 2", "null", "'yes'")] == [True, False, False, True]
    with pytest.raises(StepError, match="division by zero"):
        check("1 / 0 > 1")


def to_places(digits: int, rounding: str) -> Callable[[Decimal, Decimal], Decimal]:
    return lambda a, b: a.quantize(Decimal(1).scaleb(-digits), rounding)


ORACLES: dict[str, Callable[[Decimal, Decimal], Any]] = {
    "a + b": lambda a, b: a + b,
    "a - b": lambda a, b: a - b,
    "a * b": lambda a, b: a * b,
    "a / b": lambda a, b: a / b,
    "a % b": lambda a, b: a % b,
    "round(a, 2)": to_places(2, decimal.ROUND_HALF_UP),
    "round(a, -1)": to_places(-1, decimal.ROUND_HALF_UP),
    "trunc(a, 1)": to_places(1, decimal.ROUND_DOWN),
    "floor(a)": to_places(0, decimal.ROUND_FLOOR),
    "ceil(a)": to_places(0, decimal.ROUND_CEILING),
    "if(a + 0 > b, a, b) + 0": max,
}
DECIMALS = st.builds(
    lambda digits, places: Decimal(f"{digits}e-{places}"),
    st.integers(-1000, 1000) | st.integers(1 - 10**20, 10**20 - 1),
    st.integers(0, 18),
) | st.integers(1 - 10**38, 10**38 - 1).map(lambda digits: Decimal(f"{digits}e-18"))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(DECIMALS, DECIMALS), min_size=1, max_size=12))
def test_arithmetic_agrees_with_decimal(pairs: list[tuple[Decimal, Decimal]]) -> None:
    def exactly(oracle: Callable[[Decimal, Decimal], Decimal], a: Decimal, b: Decimal) -> Decimal | None:
        with decimal.localcontext(prec=120):
            try:
                result = oracle(a, b).quantize(Decimal("1e-18"), decimal.ROUND_HALF_EVEN)
            except ArithmeticError:
                return None
            return result if abs(result) < 10**20 else None

    rows = pl.DataFrame([(str(a), f"{b:f}") for a, b in pairs], schema=["a", "b"], orient="row")
    for sql, oracle in ORACLES.items():
        expected = [exactly(oracle, a, b) for a, b in pairs]
        result = outcome(sql, rows)
        assert result.values.to_list() == expected, sql
        bad = {row for fault in result.faults for row in fault.rows.arg_true()}
        assert bad == {row for row, value in enumerate(expected) if value is None}, sql
