import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.union import union


def test_columns_match_by_name_and_values_survive_differing_types() -> None:
    outcome = call(union, {"id": ["007"], "x": ["a"]}, {"X ": json_values("1.10"), "ID": [2**53 + 1]})
    assert outcome.columns == {"id": ["007", "9007199254740993"], "x": ['"a"', "1.10"]}
    assert outcome.origins == [0, 100]


def test_names_that_differ_only_in_case_stay_apart() -> None:
    assert call(union, {"a": [1], "A": [2]}, {"A": [4], "a": [3]}).columns == {"a": [1, 3], "A": [2, 4]}


def test_differing_columns_need_a_setting() -> None:
    tables = {"id": [1], "x": json_values("true")}, {"id": [2]}
    with pytest.raises(StepError, match=r"'second' lacks the column 'x'.*allow_missing_columns"):
        call(union, *tables)
    assert call(union, *tables, allow_missing_columns=True).columns == {"id": [1, 2], "x": ["true", None]}


def test_the_first_row_of_a_file_without_a_header_is_not_quoted() -> None:
    with pytest.raises(StepError, match="lacks every column"):
        call(union, {"email": ["bob@example.com"]}, {"ann@example.com": ["eve@example.com"]})
