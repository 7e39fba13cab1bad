import hmac

import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.privacy import pseudonymise


def expected(text: str) -> str:
    return hmac.digest("clé".encode(), text.encode(), "sha256").hex()


def test_it_is_the_hmac_of_the_trimmed_normalised_value() -> None:
    table = {"a": [" ann ", "Zoe\u0308", "Zo\u00eb\u00a0", "", " ", None]}
    outcome = call(pseudonymise, table, columns=["A"], key="clé")
    assert outcome.columns == {"a": [expected("ann"), expected("Zo\u00eb"), expected("Zo\u00eb"), "", "", None]}


def test_the_source_format_does_not_matter() -> None:
    table = {"csv": ["42"], "parquet": [42], "number": json_values("42"), "string": json_values('"\\u00342"')}
    assert call(pseudonymise, table, columns=list(table), key="clé").rows.row(0) == (expected("42"),) * 4


@pytest.mark.parametrize("key", ["", " \n"])
def test_an_empty_key_is_refused(key: str) -> None:
    with pytest.raises(StepError, match="`key` is empty"):
        call(pseudonymise, {"a": ["ann"]}, columns=["a"], key=key)
