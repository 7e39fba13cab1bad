from collections.abc import Callable
from typing import Any

import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.columns import cast, drop, rename, select
from towpath.services.count import count

PEOPLE = {"id": ["007"], " Name": ["Ann"], "^.*$": json_values("1.10")}


@pytest.mark.parametrize(
    ("service", "columns", "expected"),
    [
        (select, ["^.*$", "ID"], [("^.*$", ["1.10"]), ("id", ["007"])]),
        (drop, ["name", "^.*$"], [("id", ["007"])]),
        (rename, {"id": "Name", "name": "id"}, [("Name", ["007"]), ("id", ["Ann"]), ("^.*$", ["1.10"])]),
        (cast, {"ID": "int", "^.*$": "float"}, [("id", [7]), (" Name", ["Ann"]), ("^.*$", [1.1])]),
    ],
)
def test_columns_are_found_by_name(service: Callable[..., Any], columns: Any, expected: list[Any]) -> None:
    outcome = call(service, PEOPLE, columns=columns)
    assert list(outcome.columns.items()) == expected
    assert outcome.origins == [0]


@pytest.mark.parametrize(
    ("service", "columns", "message"),
    [
        (select, ["age"], "no column 'age'"),
        (drop, ["age"], "no column 'age'"),
        (drop, list(PEOPLE), "every column"),
        (rename, {"id": "NAME"}, "Two columns would be called 'NAME'"),
        (rename, {"id": "a", "name": "a"}, "Two columns"),
        (rename, {"id": "a", "ID": "b"}, "renamed twice"),
        (rename, {"id": " "}, "cannot be a column's name"),
        (cast, {"id": "int", "ID": "text"}, "a type twice"),
    ],
)
def test_mistakes(service: Callable[..., Any], columns: Any, message: str) -> None:
    with pytest.raises(StepError, match=message):
        call(service, PEOPLE, columns=columns)


def test_count_changes_nothing() -> None:
    assert call(count, {"id": ["007", None]}).columns == {"id": ["007", None]}
