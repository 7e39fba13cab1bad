"""The fingerprint by which a retry knows the rows that it has appended before."""

import polars as pl

from towpath.data.interfaces.base.remote_table import fingerprint_of

ROWS = pl.DataFrame({"a": ["x", "", None], "^b.*$": [1, 2, 3]})


def test_it_survives_an_upgrade():
    assert fingerprint_of(ROWS) == 13630799856550350025


def test_order_and_batches_do_not_count_but_every_cell_and_its_place_do():
    assert fingerprint_of(ROWS.tail(2).reverse()) + fingerprint_of(ROWS.head(1)) == fingerprint_of(ROWS)
    others = [{"a": list(a), "b": list(b)} for a, b in (("12", "34"), ("12", "43"), ("34", "12"), ("11", "34"))]
    others += [{"a": [None, "2"], "b": ["3", "4"]}, {"a": ["", "2"], "b": ["3", "4"]}]
    assert len({fingerprint_of(pl.DataFrame(each)) for each in others}) == len(others)
