import hmac

import polars as pl
import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.privacy import pseudonymise, restore

KEY = "une clé de seize"
METHODS = ["hmac", "aes_siv"]


def expected(text: str) -> str:
    return hmac.digest(KEY.encode(), text.encode(), "sha256").hex()


def test_it_is_the_hmac_of_the_trimmed_normalised_value() -> None:
    table = {"a": [" ann ", "Zoe\u0308", "Zo\u00eb\u00a0", "", " ", None]}
    outcome = call(pseudonymise, table, columns=["A"], key=KEY)
    assert outcome.columns == {"a": [expected("ann"), expected("Zo\u00eb"), expected("Zo\u00eb"), "", "", None]}


def test_the_source_format_does_not_matter() -> None:
    table = {"csv": ["42"], "parquet": [42], "number": json_values("42"), "string": json_values('"\\u00342"')}
    assert call(pseudonymise, table, columns=list(table), key=KEY).rows.row(0) == (expected("42"),) * 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("key", "fault"), [("", "empty"), (" \n", "empty"), ("fifteen letters  ", "too short")])
def test_a_short_key_is_refused(key: str, fault: str, method: str) -> None:
    with pytest.raises(StepError, match=f"`key` is {fault}"):
        call(pseudonymise, {"a": ["ann"]}, columns=["a"], key=key, method=method)


def pseudonyms(*values: str | None, key: str = KEY, **settings: str) -> list[str]:
    return call(pseudonymise, {"a": pl.Series(values, dtype=pl.String)}, columns=["a"], key=key, **settings).columns[
        "a"
    ]


def test_reversible_pseudonyms_are_restored() -> None:
    values = [" ann ", "Zoe\u0308", "007", "x" * 16, "\x80\0", "", " ", None]
    hidden = pseudonyms(*values, method="aes_siv")
    assert hidden[-3:] == ["", "", None]
    assert len(hidden[0]) == len(hidden[1]) == 64
    restored = call(restore, {"a": hidden}, columns=["a"], key=KEY)
    assert restored.columns == {"a": ["ann", "Zo\u00eb", "007", "x" * 16, "\x80\0", "", "", None]}
    assert (restored.reasons, restored.reported, restored.logged) == ([], {}, [])


def test_stored_pseudonyms_stay_valid() -> None:
    assert pseudonyms("ann", method="aes_siv") == ["dd9384a8a20f0c1088fb0c80e49daa6ec647da217f7e84542ea57e87947331d3"]
    assert pseudonyms("ann", released_to="university/study") == [
        "4119f5e93252a84c6573bc4780f39c5f012a19aa09eda513853f7528f151d47f"
    ]


@pytest.mark.parametrize("method", METHODS)
def test_each_contract_gets_its_own_pseudonyms(method: str) -> None:
    audiences = ["", "university/study", "university/other", "university/study"]
    own, study, other, again = (pseudonyms("ann", method=method, released_to=each)[0] for each in audiences)
    assert len({own, study, other}) == 3
    assert study == again


def test_restoring_takes_the_same_key_method_and_audience() -> None:
    good = pseudonyms("ann", method="aes_siv", released_to="university/study")[0]
    others = [
        *pseudonyms("ann", method="aes_siv"),
        *pseudonyms("ann", method="aes_siv", released_to="university/study", key=KEY + "!"),
        *pseudonyms("ann", released_to="university/study"),
        *(good[:-2], good[:32], "ab", "Zoë"),
    ]
    outcome = call(restore, {"a": [good, *others]}, columns=["a"], key=KEY, audience="university/study")
    assert outcome.columns == {"a": ["ann"]}
    assert len(outcome.reasons) == len(others)
