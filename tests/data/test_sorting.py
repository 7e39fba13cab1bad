import datetime as dt
import random
from decimal import Decimal

import polars as pl
import pytest

from towpath.data.sorting import positions_in_order

LONG = "https://www.example.org/a/path/that/many/share/"
VALUES = [
    (pl.String, lambda r: "".join(r.choices("a\0zé😀", k=r.randrange(4)))),
    (pl.String, lambda r: LONG + r.choice(["", "é", "è"]) + "x" * r.randrange(20) + r.choice(["", "\0", "a"])),
    (pl.String, lambda r: r.choice(["a", LONG + str(r.randrange(30))])),
    (pl.String, lambda r: "same"),
    (pl.Int64, lambda r: r.choice([-(2**63), -1, 0, 1, 2**63 - 1])),
    (pl.Float64, lambda r: r.choice([float("-inf"), -0.0, 0.0, 0.1, 1e300])),
    (pl.Decimal(38, 18), lambda r: Decimal(r.randrange(-5, 5)) / 10),
    (pl.Boolean, lambda r: r.random() < 0.5),
    (pl.Date, lambda r: dt.date(1969, 12, 29) + dt.timedelta(r.randrange(6))),
    (pl.Datetime("us", "UTC"), lambda r: dt.datetime(2024, 1, 1, r.randrange(4), tzinfo=dt.UTC)),
    (pl.Time, lambda r: dt.time(r.randrange(4))),
    (pl.Duration, lambda r: dt.timedelta(r.randrange(-2, 2))),
    (pl.Binary, lambda r: r.randbytes(r.randrange(2))),
    (pl.Null, lambda r: None),
]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_is_that_of_pythons_stable_sort(seed):
    r = random.Random(seed)
    for _ in range(60):
        rows, blank = r.choice([0, 1, 2, 40, 600]), r.choice([0, 0.2, 1])
        kinds = r.choices(VALUES, [4] * 4 + [1] * 10, k=r.randrange(1, 6))
        cells = [[None if r.random() < blank * r.random() else make(r) for _ in range(rows)] for _, make in kinds]
        descending = [r.random() < 0.5 for _ in kinds]
        expected = list(range(rows))
        for column, down in zip(cells[::-1], descending[::-1], strict=True):
            filled = sorted((row for row in expected if column[row] is not None), key=column.__getitem__, reverse=down)
            expected = filled + [row for row in expected if column[row] is None]
        keys = [pl.Series(column, dtype=dtype).alias("^a*$") for column, (dtype, _) in zip(cells, kinds, strict=True)]
        assert positions_in_order(keys, descending).to_list() == expected
