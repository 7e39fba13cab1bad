from decimal import Decimal
from typing import Any

import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.join import join

ORDERS = {"customer": ["b", "x", "", "a", "b"], "order": [1, 2, 3, 4, 5]}
CUSTOMERS = {"id": ["a", "", "b", "y"], "name": ["Ann", "Nobody", "Bob", "Yan"]}
MATCHED = [("b", 1, "Bob"), ("a", 4, "Ann"), ("b", 5, "Bob")]
LEFT = [MATCHED[0], ("x", 2, None), ("", 3, None), *MATCHED[1:]]
RIGHT_ALONE = [("", None, "Nobody"), ("y", None, "Yan")]


@pytest.mark.parametrize(
    ("settings", "expected", "origins"),
    [
        ({}, LEFT, [0, 1, 2, 3, 4]),
        ({"how": "inner"}, MATCHED, [0, 3, 4]),
        ({"how": "right"}, MATCHED + RIGHT_ALONE, [0, 3, 4, 101, 103]),
        ({"how": "full"}, LEFT + RIGHT_ALONE, [0, 1, 2, 3, 4, 101, 103]),
        ({"how": "semi"}, [("b", 1), ("a", 4), ("b", 5)], [0, 3, 4]),
        ({"how": "anti"}, [("x", 2), ("", 3)], [1, 2]),
    ],
)
def test_each_kind_of_join(settings: dict[str, str], expected: list[Any], origins: list[int]) -> None:
    outcome = call(join, ORDERS, CUSTOMERS, keys={"Customer": "ID"}, **settings)
    assert (outcome.rows.rows(), outcome.origins) == (expected, origins)
    assert outcome.reported == {"unmatched_left": 2, "unmatched_right": 2}


def test_all_keys_must_match_and_none_may_be_blank() -> None:
    left = {"a": ["1", "1", "1"], "b": ["x", "y", None]}
    assert call(join, left, {"a": ["1", "1"], "b": ["y", None]}, keys=["a", "b"], how="inner").origins == [1]


@pytest.mark.parametrize("between", [[], ["p", "q", "r"]], ids=["in one batch", "in several"])
def test_many_to_many_must_be_declared(between: list[str]) -> None:
    tables = {"k": ["a", *between, "a"]}, {"k": ["a", "a"], "n": [1, 2]}
    with pytest.raises(StepError, match="many_to_many"):
        call(join, *tables, keys=["k"])
    assert call(join, *tables, keys=["k"], how="inner", many_to_many=True).columns["n"] == [1, 2, 1, 2]
    assert call(join, *tables, keys=["k"], how="semi").columns == {"k": ["a", "a"]}


def test_repeats_that_do_not_meet_are_no_many_to_many() -> None:
    outcome = call(join, {"k": ["a", "a", "b", "", ""]}, {"k": ["a", "b", "b", "", ""]}, keys=["k"], how="inner")
    assert outcome.origins == [0, 1, 2, 2]


def test_clashing_columns_need_a_suffix() -> None:
    tables = {"k": ["a"], "name": ["x"]}, {"k": ["a"], "Name": ["y"]}
    with pytest.raises(StepError, match=r"Both inputs have 'Name'.*`suffix`"):
        call(join, *tables, keys=["k"])
    assert call(join, *tables, keys=["k"], suffix="_2").columns == {"k": ["a"], "name": ["x"], "Name_2": ["y"]}


@pytest.mark.parametrize(
    ("left", "right"),
    [(["é"], json_values('"\\u00e9"')), ([10], json_values("10.0")), ([1.5], [Decimal("1.50")]), ([10], [10.0])],
)
def test_keys_of_one_kind_match_whatever_holds_them(left: Any, right: Any) -> None:
    assert call(join, {"k": left}, {"k": right}, keys=["k"], how="inner").columns == {"k": left}


@pytest.mark.parametrize("numbers", [[7], json_values("7")])
def test_keys_of_different_types_need_a_setting(numbers: Any) -> None:
    tables = {"k": ["7", "07"]}, {"k": numbers}
    with pytest.raises(StepError, match=r"numbers and text.*keys_as_text"):
        call(join, *tables, keys=["k"])
    assert call(join, *tables, keys=["k"], how="inner", keys_as_text=True).columns == {"k": ["7"]}


def test_an_empty_input_still_gives_its_columns() -> None:
    assert call(join, {"k": ["a"]}, {"k": [], "n": []}, keys=["k"]).columns == {"k": ["a"], "n": [None]}
    assert call(join, {"k": [], "n": []}, {"k": ["a"]}, keys=["k"], how="full").columns == {"k": ["a"], "n": [None]}


def test_a_missing_key_names_its_input() -> None:
    with pytest.raises(StepError, match="In the input 'second': There is no column 'customer'"):
        call(join, ORDERS, CUSTOMERS, keys=["customer"])
