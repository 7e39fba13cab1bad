import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from towpath.errors import Invalid
from towpath.expressions.date_patterns import Field, Section, fields, parse


def test_a_pattern_becomes_fields_literals_and_sections() -> None:
    assert parse("uuuu-LL 'o''clock'''[.SSS]") == (
        Field("y", 4),
        "-",
        Field("M", 2),
        " o'clock'",
        Section((".", Field("S", 3))),
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("YYYY-MM-dd", "yyyy-MM-dd"),
        ("DD/MM/YYYY", "dd/MM/yyyy"),
        ("DD/mm/YY", "dd/MM/yy"),
        ("YYYY", "yyyy"),
        ("mm/yyyy", "MM/yyyy"),
        ("yyyy-mm-dd HH:mm", "yyyy-MM-dd HH:mm"),
        ("HH:mm mm/dd/yyyy", "HH:mm MM/dd/yyyy"),
        ("yyyy-MM-dd HH:MM:SS", "yyyy-MM-dd HH:mm:ss"),
        ("yyyy-mm-dd'T'hh:mm:ss 'DD'", "yyyy-MM-dd'T'HH:mm:ss 'DD'"),
        ("yyyy-'W'ww", "YYYY-'W'ww"),
    ],
)
def test_a_slip_is_refused_with_what_was_meant(typed: str, meant: str) -> None:
    with pytest.raises(Invalid) as refusal:
        parse(typed)
    assert str(refusal.value).endswith(f"Did you mean {meant}?")


@pytest.mark.parametrize(
    "pattern", ["mm:ss", "HH:mm dd/MM/yyyy", "HH MM/dd", "yyyy-DDD", "YYYY-'W'ww", "h a", "dd% MM", "yyyyMMddHHmm"]
)
def test_what_only_resembles_a_slip_is_accepted(pattern: str) -> None:
    assert fields(parse(pattern))


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("", "at least one field"),
        ("yyyy-MM-ddTHH", "as in 'T'"),
        ("%Y-%m-%d", "strftime"),
        ("HH:mm z", "Zone names"),
        ("HH:mm:ss.sss", "are SSS"),
        ("h:mm A", "AM or PM is a"),
        ("dddd", "EEEE"),
        ("yyyy 'at", "not closed"),
        ("yyyy 'at''", "not closed"),
        ("yyyy[", "without a ]"),
        ("yyyy]", "without a ["),
        ("yyyy#", "reserved"),
        ("[" * 5000 + "y" + "]" * 5000, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_gives_its_reason(pattern: str, reason: str) -> None:
    with pytest.raises(Invalid) as refusal:
        parse(pattern)
    assert reason in str(refusal.value)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.text("yYMmdDHhKsSawEXT'[]-: ", max_size=14))
@example("y m H M d")
def test_any_text_is_parsed_or_refused_and_a_suggestion_is_no_slip(pattern: str) -> None:
    try:
        outcome = str(fields(parse(pattern))[0])
    except Invalid as refusal:
        outcome = str(refusal)
    if "Did you mean " in outcome:
        try:
            outcome = str(parse(outcome.partition("Did you mean ")[2][:-1]))
        except Invalid as refusal:
            outcome = str(refusal)
    assert "Did you mean" not in outcome


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1).filter(lambda text: text.strip("'")))
def test_quoted_text_comes_back_as_it_was(text: str) -> None:
    assert parse("d'" + text.replace("'", "''") + "'") == (Field("d", 1), text)


def test_the_planner_can_parse_without_polars() -> None:
    code = "import sys, towpath.expressions.date_patterns; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
