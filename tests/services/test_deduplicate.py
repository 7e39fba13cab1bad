import polars as pl
from services.direct import call, json_values

from towpath.services.deduplicate import deduplicate

TABLE = {"k": ["b", "a", "b", "A", "a", "b"], "n": [1, 2, 3, 4, 2, 1]}


def test_the_kept_rows_stay_in_order() -> None:
    assert call(deduplicate, TABLE).origins == [0, 1, 2, 3]
    assert call(deduplicate, TABLE, keys=["K"]).origins == [0, 1, 3]
    assert call(deduplicate, TABLE, keys=["K"], keep="last").origins == [3, 4, 5]


def test_json_values_are_compared_by_what_they_say() -> None:
    assert call(deduplicate, {"k": json_values('"1"', '"\\u0031"', "1", "null", None)}).origins == [0, 2, 3]


def test_repeats_are_found_across_batches() -> None:
    outcome = call(deduplicate, {"k": pl.int_range(500_000, eager=True) % 300_000}, keep="last")
    assert outcome.origins == list(range(200_000, 500_000))


def test_an_empty_table_keeps_its_columns() -> None:
    assert call(deduplicate, {"k": []}).columns == {"k": []}
