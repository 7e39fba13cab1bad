import hmac

import polars as pl

from towpath.data.pseudonyms import hashed

KEY = "a key that is long enough"


def test_values_that_come_again_get_the_pseudonyms_that_they_would_alone():
    values = [" Zoe\u0308 ", "Zoë", None, "", "  ", "a"] * 1000 + [f"late {n}" for n in range(50)]
    tidy = {" Zoe\u0308 ": "Zoë", "  ": ""}
    expected = [(text := tidy.get(v, v)) and hmac.digest(KEY.encode(), text.encode(), "sha256").hex() for v in values]
    assert hashed(pl.Series("email", values), KEY, "").to_list() == expected
