from typing import Any

import pytest
from support import Project

SALES = "country,amount\nNL,10\nBE,0.1\nNL,9\nBE,0.20\nFR,\nNL,1.10\n"


def aggregate(columns: dict[str, str], by: list[str], **step: str) -> list[dict[str, Any]]:
    return [{"uses": "aggregate", "with": {"by": by, "columns": columns}, **step}]


def test_groups_come_in_order_of_appearance_with_exact_results(project: Project) -> None:
    columns = {name: f"{name}(amount)" for name in ("sum", "avg", "median", "min", "max", "first", "last", "count")}
    assert project.transform(aggregate(columns, ["Country"]), SALES).splitlines() == [
        "country,sum,avg,median,min,max,first,last,count",
        "NL,20.1,6.7,9,1.10,10,10,1.10,3",
        "BE,0.3,0.15,0.15,0.1,0.20,0.1,0.20,2",
        "FR,,,,,,,,0",
    ]


def test_without_keys_there_is_one_row_even_for_no_rows(project: Project) -> None:
    columns = {
        "countries": "count(distinct country)",
        "large": "count(*) filter (where amount > 5)",
        "spread": "max(amount) - min(amount)",
    }
    assert project.transform(aggregate(columns, []), SALES) == "countries,large,spread\n3,2,9.9\n"
    assert project.transform(aggregate(columns, []), "country,amount\n") == "countries,large,spread\n0,0,\n"


def test_many_batches_add_up_exactly(project: Project) -> None:
    data = "country,amount\n" + "BE,0.01\nNL,0.1\n" * 150_000 + "BE,-0.010\n"
    result = project.transform(aggregate({"total": "sum(amount)", "last": "last(amount)"}, ["country"]), data)
    assert result == "country,total,last\nBE,1499.99,-0.010\nNL,15000,0.1\n"


def test_a_rejected_row_counts_nowhere(project: Project) -> None:
    steps = aggregate({"n": "count(*)", "low": "min(amount)", "total": "sum(amount)"}, [], on_error="reject")
    assert project.transform(steps, SALES + "NL,unknown\n") == "n,low,total\n6,0.1,20.4\n"


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("sum(amount)", "column 'amount': it is not a number"),
        ("max(amount)", "`types`"),
        ("sum(9e19)", "too large"),
        ("1 / sum(0)", "division by zero"),
        ("amount || count(*)", "not in `by`"),
    ],
)
def test_failures(project: Project, expression: str, advice: str) -> None:
    error = project.error(aggregate({"result": expression}, ["country"]), SALES + "NL,unknown\n")
    assert advice in error
    assert "unknown" not in error
