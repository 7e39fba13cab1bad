from datetime import date, datetime
from typing import Any

import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.dates import format_dates

ZULU = "yyyy-MM-dd'T'HH:mm:ss'Z'"


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        (["2024-02-29T13:05:09Z", "", None], {"input_format": ZULU}, ["29/02/2024", "", None]),
        (["2024-01-01T00:30+02:00", "2024-01-02"], {}, ["01/01/2024", "02/01/2024"]),
        (["2024-01-01T00:30+02:00"], {"timezone": "UTC", "output_format": ZULU}, ["2023-12-31T22:30:00Z"]),
        (["2024-06-30T23:00Z"], {"timezone": "Europe/Brussels"}, ["01/07/2024"]),
        (["1.2.30", "1.2.29"], {"input_format": "d.M.yy", "first_year": 1930}, ["01/02/1930", "01/02/2029"]),
        ([date(2024, 2, 9), None], {"output_format": "d MMM[ HH:mm]"}, ["9 Feb", None]),
        ([datetime(2024, 2, 9, 1)], {"input_format": "MM/dd/yyyy"}, ["09/02/2024"]),
        ([20240209], {"input_format": "yyyyMMdd"}, ["09/02/2024"]),
        (json_values('"2024-02-09"', "null"), {}, ["09/02/2024", None]),
    ],
)
def test_rewriting(values: Any, settings: dict[str, Any], expected: list[str | None]) -> None:
    outcome = call(format_dates, {"at": values}, columns=["AT"], **{"output_format": "dd/MM/yyyy"} | settings)
    assert outcome.columns == {"at": expected}


@pytest.mark.parametrize(
    ("value", "settings", "reason"),
    [
        ("2024-02-31T00:00:00Z", {"input_format": ZULU}, "does not fit `input_format`"),
        ("09/02/2024", {}, "Set `input_format`"),
        ("2024-02-09", {}, "lacks a part"),
        ("2024-02-09T10:00", {"timezone": "UTC"}, "lacks a part"),
        ("2024-02-09T10:00+01:00", {}, "Set `timezone: UTC`"),
    ],
)
def test_a_bad_value_is_rejected_without_being_quoted(value: str, settings: dict[str, Any], reason: str) -> None:
    outcome = call(format_dates, {"at": [value, ""]}, columns=["at"], output_format=ZULU, **settings)
    assert outcome.origins == [1]
    assert reason in outcome.reasons[0]
    assert value not in outcome.reasons[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_format": "dd/MM/yyyy", "output_format": "HH:mm"}, "needs the time of day"),
        ({"input_format": "dd/MM", "output_format": "EEE"}, "needs the year"),
        ({"input_format": ZULU, "output_format": "HH:mmXXX"}, "'Z' in quotes is plain text"),
        ({"output_format": "YYYY-MM-dd"}, "`output_format`.*Did you mean yyyy-MM-dd"),
        ({"output_format": "HH", "timezone": "Mars"}, "not a time zone"),
    ],
)
def test_settings_that_cannot_work_fail_the_step(settings: dict[str, Any], message: str) -> None:
    with pytest.raises(StepError, match=message):
        call(format_dates, {"at": ["2024-02-09T10:00Z"]}, columns=["at"], **settings)
