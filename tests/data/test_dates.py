import json
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.data.dates import DATE, LARGE_BATCH, TIME, ZONE, from_typed
from towpath.data.dates.reading import ISO, reader_for
from towpath.data.dates.writing import write
from towpath.errors import Invalid, StepError
from towpath.expressions.date_patterns import parse

JAVA_CASES = Path(__file__).parents[3] / "shared/data/java_date_cases.json"
FULL = "yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx"


def rewrite(values: list[str | None], source: str | None, target: str) -> list[str | None]:
    reader = reader_for(parse(source)) if source else ISO
    moments = reader.read(pl.Series(values, dtype=pl.String), reader.gives)
    return write(moments, parse(target)).set(~moments["valid"], None).to_list()


@pytest.mark.skipif(not JAVA_CASES.exists(), reason="the JDK's answers are not beside this checkout")
def test_every_pattern_is_written_as_java_does_or_refused() -> None:
    refused = set()
    for case in json.loads(JAVA_CASES.read_text()):
        try:
            assert rewrite([case["iso"]], None, case["pattern"]) == [case["formatted"]], case
        except Invalid:
            refused.add(case["pattern"])
    assert refused == {"hh:mm:ss", "YYYY-MM-dd", "yyyy-'W'ww", "yyyy-MM-DD", "yyyy-mm-dd", "yyyy-MM-dd 'at' HH:mm z"}


@pytest.mark.parametrize(
    ("source", "value", "target", "expected"),
    [
        ("yyyy-MM-dd'T'HH:mmXXX", "2024-01-01T00:30+02:00", "dd/MM HH:mm Z", "01/01 00:30 +0200"),
        ("yyyy-MM-dd'T'HH:mmX", "2024-01-01T23:30-0330", "dd X xx", "01 -0330 -0330"),
        ("dd.MM.yy", "01.02.75", "yyyy", "2075"),
        ("dd-MMM-yyyy", "01-FEB-2024", "yyyy-MM-dd", "2024-02-01"),
        ("d MMMM yyyy", " 5 September 1999\t", "EEE QQQQ", "Sun 3rd quarter"),
        ("yyyy-DDD", "2024-366", "MM-dd", "12-31"),
        ("dd/MM", "29/02", "d MMM", "29 Feb"),
        ("MM/yyyy", "11/2024", "yyyy QQQ", "2024 Q4"),
        ("h:mm a", "12:05 AM", "HH:mm:ss.SSS", "00:05:00.000"),
        ("Hmm", "905", "kk:mm", "09:05"),
        ("yyyy年M月d日", "2024年2月9日", "yyyy%MM", "2024%02"),
        ("yyyy-MM-dd[ HH:mm]", "2024-02-09", "dd/MM[ HH:mm]", "09/02"),
        ("yyyy-MM-dd[ HH:mm]", "2024-02-09 10:11", "dd/MM[ HH:mm]", "09/02 10:11"),
        ("[dd/MM/yyyy][yyyy-MM-dd]", "2024-02-09", "d M yy", "9 2 24"),
        (None, "2024-02-09 10:11:12,123456789 +01", "ss.SSSSSSSS XXX", "12.12345678 +01:00"),
    ],
)
def test_rewriting(source: str | None, value: str, target: str, expected: str) -> None:
    assert rewrite([value], source, target) == [expected]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("dd/MM/yyyy", "31/02/2024"),
        ("dd/MM/yyyy", "29/02/1900"),
        ("dd/MM/yyyy", "01/02/24"),
        ("dd/MM/yyyy", "1/2/2024"),
        ("dd/MM/yyyy", "01/02/0000"),
        ("dd/MM/yyyy", "01/02/2024 and more"),
        ("dd/MM/yyyy", "01/02/２０２４"),
        ("dd.MM.yyyy", "01x02x2024"),
        ("d/M/y", "1/2/24"),
        ("yyyyMMdd", "2024111"),
        ("yyyy-DDD", "2023-366"),
        ("yyyy-DDD", "2023-000"),
        ("EEE dd/MM/yyyy", "Mon 29/02/2024"),
        ("dd/MM/yyyy (yyyy)", "01/02/2024 (2025)"),
        ("yyyy HH:mm:ss", "2024 23:59:60"),
        ("yyyy HH:mm", "2024 24:00"),
        ("yyyy HH:mm a", "2024 01:00 PM"),
        ("yyyy h:mm a", "2024 13:00 PM"),
        (None, "2024-13-01"),
        (None, "2024-01-01T25:00"),
    ],
)
def test_what_is_no_real_date_in_the_pattern_is_not_valid(source: str | None, value: str) -> None:
    reader = reader_for(parse(source)) if source else ISO
    assert reader.read(pl.Series([value]), frozenset({"year"}))["valid"].to_list() == [False]


@pytest.mark.parametrize(("pattern", "reason"), [("yyyyMd", "where M ends"), ("YYYY-ww", "not read")])
def test_some_patterns_cannot_be_read(pattern: str, reason: str) -> None:
    with pytest.raises(StepError, match=reason):
        reader_for(parse(pattern))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.datetimes(
            timezones=st.integers(-17 * 60, 17 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))
        ),
        min_size=1,
    ),
    st.sampled_from(["EEEE, d MMMM yyyy", "yyyyMMdd", "M/d/yyyy", "yyyy-D", "EEE dd-MMM-yyyy"]),
    st.sampled_from(["HHmmssSSSSSS", "h:m:s.SSSSSS a", "kk:mm:ss,SSSSSSSSS", "a K:mm:ss.SSSSSS"]),
    st.sampled_from(["X", "XX", "XXX", "x", "Z"]),
)
def test_what_is_written_reads_back(moments: list[datetime], day: str, time: str, offset: str) -> None:
    iso: list[str | None] = [moment.isoformat(timespec="microseconds") for moment in moments]
    pattern = f"{day} {time}{offset}"
    assert rewrite(rewrite(iso, None, pattern), pattern, FULL) == iso


def test_days_agree_with_the_calendar_inside_and_outside_the_table() -> None:
    days = [date.min + timedelta(days=count) for count in range(0, date.max.toordinal(), 97)] + [date.max]
    days += [date(1899, 12, 31), date(1900, 1, 1), date(2099, 12, 31), date(2100, 1, 1)]
    expected = [f"{day:%a %d/%m/}{day.year:04}" for day in days]
    assert rewrite([*map(date.isoformat, days), None], "yyyy-MM-dd", "EEE dd/MM/yyyy") == [*expected, None]


@pytest.mark.parametrize(
    ("pattern", "good"),
    [("yyyy-MM-dd'T'HH:mm:ss'Z'", "2024-02-29T23:59:59Z"), ("yy年DDD kkmmss.SSS", "24年366 240000.120")],
)
def test_large_batches_are_read_and_written_like_small_ones(pattern: str, good: str) -> None:
    values: list[str | None] = [None, "", f" {good} ", good[1:], good + "0"]
    values += [good[:at] + other + good[at + 1 :] for at in range(len(good)) for other in "0123469/: +-é"]
    target = "EEE d MMM yyyy hh:mm:ss.SSS a"
    small = rewrite(values, pattern, target)
    copies = LARGE_BATCH // len(values) + 1
    assert 10 < small.count(None) < len(small) - 10
    assert rewrite(values * copies, pattern, target) == small * copies


@pytest.mark.parametrize("good", ["2024-02-29", "2024-02-29 23:59", "2024-02-29T23:59:59Z", "2024-02-29T23:59:59.120"])
@pytest.mark.parametrize("target", ["dd/MM/yyyy", "yyyy-MM-dd[ HH:mm:ss.SSS][XXX]"])
def test_large_batches_of_iso_dates_are_read_like_small_ones(good: str, target: str) -> None:
    values: list[str | None] = [None, good, "", f" {good} ", "2024-01-01T00:00-03:30", "2024-01-01"]
    values += [good[:at] + other + good[at + 1 :] for at in range(len(good)) for other in "0123469/: Z-"]
    copies = LARGE_BATCH // len(values) + 1
    assert rewrite(values * copies, None, target) == rewrite(values, None, target) * copies


def test_many_offsets_are_written_like_a_few() -> None:
    values: list[str | None] = ["2024-01-01T00:00Z", "2024-01-01T00:00-03:30", "2024-01-01T00:00", None]
    assert rewrite(values * LARGE_BATCH, None, "XXX") == ["Z", "-03:30", None, None] * LARGE_BATCH


def test_a_typed_column_keeps_its_local_time() -> None:
    instants = pl.Series([datetime(2024, 6, 30, 22, 30), datetime(1969, 12, 31, 22, 59, 59, 500_000)])
    local = instants.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Brussels")
    expected = ["2024-07-01T00:30:00.000000+02:00", "1969-12-31T23:59:59.500000+01:00"]
    assert write(from_typed(local), parse(FULL)).to_list() == expected
    assert ISO.read(pl.Series(expected), DATE | TIME | ZONE).equals(from_typed(local))
