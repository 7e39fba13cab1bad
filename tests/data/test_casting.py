from datetime import date, datetime
from decimal import Decimal
from typing import Any, cast, get_args

import polars as pl
import pytest

from towpath.data.casting import TypeName, cast_columns
from towpath.data.common_types import as_type, common_type
from towpath.data.values import JSON
from towpath.sdk import Step


class Rejects(list[tuple[tuple[Any, ...], str | None, str]]):
    def reject(self, rows: pl.DataFrame, bad: pl.Series, *, column: str | None, reason: str) -> pl.DataFrame:
        self.extend((row, column, reason) for row in rows.filter(bad).rows())
        return rows.filter(~bad)


def converted(values: Any, type_name: TypeName) -> tuple[pl.Series, list[str]]:
    rejects = Rejects()
    rows = cast_columns(pl.DataFrame({"x": values}), {"X": type_name}, cast(Step, rejects))
    return rows["x"], [reason for _, _, reason in rejects]


@pytest.mark.parametrize(
    ("type_name", "values", "expected"),
    [
        ("integer", ["007", " -4 ", "3.0", "1e3", "9223372036854775807"], [7, -4, 3, 1000, 2**63 - 1]),
        ("int", [3.0, -0.0], [3, 0]),
        ("int", [True, False], [1, 0]),
        ("number", ["1.10", "12345678901234567890"], [Decimal("1.1"), Decimal("12345678901234567890")]),
        ("decimal", [0.1, 1e-7], [Decimal("0.1"), Decimal("1e-7")]),
        ("float", ["0.1", " 1e300", "9007199254740992"], [0.1, 1e300, 2.0**53]),
        ("boolean", ["TRUE", " n", "Yes", "0", "off"], [True, False, True, False, False]),
        ("text", [7, None], ["7", None]),
        ("text", [" 007 ", ""], [" 007 ", ""]),
        ("date", ["2024-02-09", "2024/2/9", "20240209", "2024-02-09T00:00:00+02:00"], [date(2024, 2, 9)] * 4),
        ("date", ["9 Feb 2024", "09-FEB-2024", "Friday, February 9th, 2024"], [date(2024, 2, 9)] * 3),
        ("date", [datetime(2024, 2, 9)], [date(2024, 2, 9)]),
        ("datetime", ["2024-02-09T14:05+01:00", "Feb 9, 2024 1:05 pm"], [datetime(2024, 2, 9, 13, 5)] * 2),
        ("timestamp", ["1969-12-31 23:59:59.5"], [datetime(1969, 12, 31, 23, 59, 59, 500_000)]),
        ("datetime", [date(2024, 2, 9), None], [datetime(2024, 2, 9), None]),
        ("integer", pl.Series(['"7"', "8", "null"]).ext.to(JSON), [7, 8, None]),
    ],
)
def test_values_that_fit(type_name: TypeName, values: Any, expected: list[Any]) -> None:
    result, reasons = converted(values, type_name)
    assert (result.to_list(), reasons) == (expected, [])


@pytest.mark.parametrize(
    ("type_name", "value", "advice"),
    [
        ("integer", "41.5", "not whole"),
        ("integer", 41.5, "not whole"),
        ("integer", "9223372036854775808", "too large"),
        ("integer", "Ann", "number"),
        ("number", "0.1234567890123456789", "18"),
        ("number", "NaN", "number"),
        ("float", "inf", "number"),
        ("float", "9007199254740993", "cannot hold"),
        ("float", "1e999", "cannot hold"),
        ("float", "1e-999", "cannot hold"),
        ("boolean", "maybe", "yes, no"),
        ("date", "01/02/2024", "`format_dates` step before casting, with an `input_format`"),
        ("date", "2023-02-29", "not a real date"),
        ("date", "2024-02-09 10:00", "time of day"),
        ("date", datetime(2024, 2, 9, 10), "time of day"),
        ("datetime", "2024-02-09T10:00:00.1234567", "six decimals"),
    ],
)
def test_a_value_that_would_change_is_rejected_without_being_quoted(
    type_name: TypeName, value: Any, advice: str
) -> None:
    result, (reason,) = converted([value, None], type_name)
    assert result.to_list() == [None]
    assert advice in reason
    assert str(value) not in reason


@pytest.mark.parametrize("type_name", get_args(TypeName))
def test_the_type_does_not_depend_on_the_batch(type_name: TypeName) -> None:
    blank, reasons = converted(["", " ", None], type_name)
    assert reasons == []
    assert blank.null_count() == (1 if blank.dtype == pl.String else 3)
    for other in (pl.Series([], dtype=pl.String), ["1", "2024-01-01", "?"], [None]):
        assert converted(other, type_name)[0].dtype == blank.dtype


def test_rejected_rows_are_kept_as_they_came_in() -> None:
    rejects = Rejects()
    rows = pl.DataFrame({"a": ["01", "x", "1.5", "04"], "b": ["maybe", "?", "no", "yes"]})
    result = cast_columns(rows, {"a": "integer", "b": "boolean"}, cast(Step, rejects))
    assert result.rows() == [(4, True)]
    assert [entry[:2] for entry in rejects] == [(("x", "?"), "a"), (("1.5", "no"), "a"), (("01", "maybe"), "b")]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([pl.Series([1], dtype=pl.UInt8), pl.Series([-1])], [1, -1]),
        ([pl.Series([2**53 + 1]), pl.Series([0.5, float("nan"), None])], ["9007199254740993", "0.5", '"NaN"', None]),
        ([pl.Series(["007"]), pl.Series([7]), pl.Series([date(2024, 2, 9)])], ["007", "7", "2024-02-09"]),
        ([pl.Series(['a"b', None]), pl.Series([[1, 2]]), pl.Series([None])], ['"a\\"b"', None, "[1,2]", None]),
    ],
)
def test_a_common_type_keeps_every_value(columns: list[pl.Series], expected: list[Any]) -> None:
    dtype = common_type(column.dtype for column in columns)
    together = pl.concat([as_type(column, dtype) for column in columns])
    assert (together.ext.storage() if dtype == JSON else together).to_list() == expected
