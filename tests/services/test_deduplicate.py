import time
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import cast

import polars as pl
from services.direct import Outcome, call, json_values

from towpath.sdk import Step
from towpath.services.deduplicate import deduplicate

TABLE = {"k": ["b", "a", "b", "A", "a", "b"], "n": [1, 2, 3, 4, 2, 1]}


def test_the_kept_rows_stay_in_order() -> None:
    assert call(deduplicate, TABLE).origins == [0, 1, 2, 3]
    assert call(deduplicate, TABLE, keys=["K"]).origins == [0, 1, 3]
    assert call(deduplicate, TABLE, keys=["K"], keep="last").origins == [3, 4, 5]


def test_rows_without_a_key_are_not_the_same() -> None:
    table = {"k": [None, None, " ", " ", None, None, "a", "a"], "n": [None, None, None, None, 1, 1, None, None]}
    assert call(deduplicate, table, keys=["k"]).origins == [0, 1, 2, 3, 4, 5, 6]
    assert call(deduplicate, table, keys=["k", "n"], keep="last").origins == [0, 1, 2, 3, 5, 7]
    assert call(deduplicate, table).origins == [0, 2, 4, 6]


def test_a_blank_category_is_no_key() -> None:
    for dtype in (pl.Categorical, pl.Enum(["", "a"])):
        assert call(deduplicate, {"k": pl.Series(["", "", "a", "a"], dtype=dtype)}, keys=["k"]).origins == [0, 1, 2]


def test_json_values_are_compared_by_what_they_say() -> None:
    assert call(deduplicate, {"k": json_values('"1"', '"\\u0031"', "1", "null", None)}).origins == [0, 2, 3]


def test_repeats_are_found_across_batches() -> None:
    table = pl.select(n=pl.int_range(500_000)).with_columns(k=pl.col("n") % 300_000)
    edges, step = [0, 0, 1, 250_000, 250_000, 250_007, 500_000, 500_000], cast(Step, Outcome())
    for keep, start in (("first", 0), ("last", 200_000)):
        kept = deduplicate((table[a:b] for a, b in pairwise(edges)), keys=["k"], keep=keep, step=step)
        assert pl.concat(kept).equals(table.slice(start, 300_000))


def test_an_empty_table_keeps_its_columns() -> None:
    assert call(deduplicate, {"k": []}).columns == {"k": []}


def test_it_does_not_read_far_ahead_of_a_slow_step() -> None:
    unread = iter(range(2000))

    def batches() -> Iterator[pl.DataFrame]:
        return (pl.DataFrame({"k": pl.int_range(n, n + 10_000, eager=True)}) for n in unread)

    results = deduplicate(batches(), step=cast(Step, Outcome()))
    assert [batch.height for batch in islice(results, 3)] == [0, 10_000, 1]
    time.sleep(0.3)
    assert next(unread) < 10 + 24 * pl.thread_pool_size()
