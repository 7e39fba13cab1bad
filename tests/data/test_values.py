from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from towpath.data.values import JSON, NUMBER, as_json, as_text

NOON = datetime(2024, 7, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "dtype", "text", "json"),
    [
        ('a"\n', pl.String, 'a"\n', r'"a\"\n"'),
        ("a", pl.Categorical, "a", '"a"'),
        (True, pl.Boolean, "true", "true"),
        (-7, pl.Int8, "-7", "-7"),
        (0.1, pl.Float32, "0.1", "0.1"),
        (float("nan"), pl.Float64, "NaN", None),
        (Decimal(100), NUMBER, "100", "100"),
        (Decimal(0), NUMBER, "0", "0"),
        (Decimal("1.50"), pl.Decimal(9, 2), "1.50", "1.50"),
        (date(2024, 2, 29), pl.Date, "2024-02-29", '"2024-02-29"'),
        (datetime(2024, 1, 2, 3, 4, 5, 6000), pl.Datetime, "2024-01-02T03:04:05.006", '"2024-01-02T03:04:05.006"'),
        (NOON, pl.Datetime("us", "UTC"), "2024-07-01T12:00:00Z", '"2024-07-01T12:00:00Z"'),
        (NOON, pl.Datetime("us", "Europe/Paris"), "2024-07-01T14:00:00+02:00", '"2024-07-01T14:00:00+02:00"'),
        (time(1, 2, 3, 4), pl.Time, "01:02:03.000004", '"01:02:03.000004"'),
        (timedelta(1, 3), pl.Duration, "P1DT3S", '"P1DT3S"'),
        (b"\xff", pl.Binary, "/w==", '"/w=="'),
        (None, pl.Null, None, None),
        ([], pl.List(pl.String), "[]", "[]"),
        ([Decimal("1.5"), None], pl.List(NUMBER), "[1.5,null]", "[1.5,null]"),
        (["a", None], pl.Array(pl.String, 2), '["a",null]', '["a",null]'),
        ({1: "a"}, pl.Map(pl.Int8, pl.String), '{"1":"a"}', '{"1":"a"}'),
        ([{"*": None}, None], pl.List(pl.Struct({"*": pl.Date})), '[{"*":null},null]', '[{"*":null},null]'),
    ],
)
def test_every_type_has_text_and_json(value, dtype, text, json):
    table = pl.Series("v", [value, None], dtype).to_frame()
    assert table.select(as_text(pl.col("v"), table.dtypes[0])).to_dict(as_series=False) == {"v": [text, None]}
    assert table.select(as_json(pl.col("v"), table.dtypes[0])).to_series().to_list() == [json, None]


def test_json_values_as_text():
    table = pl.Series("v", ['"a"', '""', r'"\u00e9\""', "1.10", '{"a": 1}', "null", None]).ext.to(JSON).to_frame()
    assert table.select(as_text(pl.col("v"), JSON))["v"].to_list() == ["a", "", 'é"', "1.10", '{"a": 1}', None, None]
