from datetime import date

import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.clean import clean


def test_only_the_named_columns_change() -> None:
    table = {"a": [" be ", " NA", "", None, "na"], "b": [" x"] * 5}
    outcome = call(clean, table, columns=["A"], case="upper", blanks=["NA"], fill="none")
    assert outcome.columns == {"a": ["BE", "none", "none", "none", "NA"], "b": [" x"] * 5}


def test_json_values_that_need_no_cleaning_keep_their_source() -> None:
    values = json_values('" A\\" "', '"\\u00e9"', "1.10", '{"A": " b"}', '"?"', None)
    outcome = call(clean, {"a": values}, case="lower", blanks=["?"])
    assert outcome.columns == {"a": ['"a\\""', '"\\u00e9"', "1.10", '{"A": " b"}', "null", None]}


def test_a_fill_takes_the_type_of_its_column() -> None:
    table = {"n": [-9, 1], "day": [None, date(2020, 1, 1)], "json": json_values("null", "2")}
    outcome = call(clean, table, columns=["n"], blanks=["-9"], fill={"n": 0, "day": "2024-02-09", "json": 0})
    assert outcome.columns == {"n": [0, 1], "day": [date(2024, 2, 9), date(2020, 1, 1)], "json": ["0", "2"]}


@pytest.mark.parametrize("fill", [1.5, "none"])
def test_a_fill_is_never_rounded_to_fit(fill: float | str) -> None:
    with pytest.raises(StepError, match="`fill` does not fit the column 'n'"):
        call(clean, {"n": [None, 1]}, columns=["n"], fill=fill)


def test_dropping_blanks_looks_at_typed_columns_too() -> None:
    table = {"a": ["x", "?", " ", "y"], "n": [1, 2, 3, None]}
    assert call(clean, table, blanks=["?"], drop_blanks=True).origins == [0]
    assert call(clean, table, columns=["a"], drop_blanks=True).origins == [0, 1, 3]
