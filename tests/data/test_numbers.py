from decimal import Decimal
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from towpath.data import numbers


def parsed(*texts: str | None) -> list[Decimal | None]:
    return numbers.read(pl.Series(texts, dtype=pl.String)).to_list()


@pytest.mark.parametrize("text", ["007", " 1.10\t", "+.5", "-3.", "1e3", "15E-1", "1e-18", "9" * 20, "1." + "0" * 40])
def test_reads_numbers_exactly(text: str) -> None:
    assert parsed(text) == [Decimal(text)]


@pytest.mark.parametrize(
    "text", [None, "", " ", "NaN", "inf", "1,5", "1_0", "0x1", "1e-19", "1e-400", "0." + "1" * 19, "9" * 21, "١"]
)
def test_gives_null_for_anything_else(text: str | None) -> None:
    assert parsed(text, "1") == [None, 1]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.from_regex(r"[+-]?[0-9]{1,22}(\.[0-9]{0,22})?([eE][+-]?[0-9]{1,2})?", fullmatch=True), min_size=1))
def test_never_rounds(texts: list[str]) -> None:
    exact = [Fraction(Decimal(text)) for text in texts]
    assert parsed(*texts) == [n if abs(n) < 10**20 and (n * 10**18).denominator == 1 else None for n in exact]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("12,5", "`decimal"),
        ("1.234,56", "`decimal"),
        ("1,234.56", "thousands"),
        ("7" * 21, "20 digits"),
        ("7e-30", "18 decimals"),
        ("1987-06-05", "date_diff"),
        ("Alice", "try_cast"),
    ],
)
def test_reason_names_the_fix_and_not_the_value(text: str, fix: str) -> None:
    assert fix in numbers.why_not(text)
    assert text not in numbers.why_not(text)
