"""Seeded tables in five shapes. Each has the columns id, key, email, amount, at and note, and some have more."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from measure import WORK

USUAL_ROWS = {"distinct": 500_000, "skewed": 500_000, "wide": 30_000, "long": 25_000, "nested": 300_000}
"""About 50 MB of text."""
_NUMBER = pl.col("number")
_WORDS = ["patient", "called", "again", "about", "the", "invoice,", "Zoë", 'said "later"', "and", "left.\nThen", "a"]


def table(shape: str, rows: int) -> Path:
    """Parquet for the nested shape, and CSV for the others."""
    path = WORK / f"{shape}-{rows}.{'parquet' if shape == 'nested' else 'csv'}"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        numbers = pl.LazyFrame({"number": pl.int_range(rows, eager=True)})
        made, part = numbers.select(**_common() | _SHAPES[shape]()), path.with_suffix(".part")
        made.sink_parquet(part) if shape == "nested" else made.sink_csv(part)
        part.rename(path)
    return path


def lookup(shape: str, rows: int) -> Path:
    """A label for half of the table's keys."""
    path = WORK / f"{shape}-{rows}-labels.csv"
    if not path.exists():
        source = table(shape, rows)
        scanned = pl.scan_parquet(source) if shape == "nested" else pl.scan_csv(source, infer_schema=False)
        keys = scanned.select(pl.col("key").drop_nulls().unique().sort().gather_every(2).shuffle(seed=1))
        keys.with_columns(label="label of " + pl.col("key")).collect().write_csv(path)
    return path


def _noise(seed: int, below: int) -> pl.Expr:
    return (_NUMBER.hash(seed) % below).cast(pl.Int64)


def _common() -> dict[str, pl.Expr]:
    return {
        "id": _NUMBER.cast(pl.String).str.zfill(9),
        "key": pl.format("k{}", _noise(1, 1000)),
        "email": pl.format("User{}@example.org", _NUMBER.hash(2) % 10**12),
        "amount": pl.format("{}.{}", _noise(3, 10_000), _noise(4, 9) + 1),
        "at": pl.from_epoch(1_500_000_000 + _noise(5, 3 * 10**8)).dt.strftime("%Y-%m-%d %H:%M:%S"),
        "note": pl.format("GET /items/{} {}", _noise(6, 10**6), 200 + _noise(7, 300)),
    }


def _skewed() -> dict[str, pl.Expr]:
    """One key has half the rows, the next a sixth, and so on. A fifth of some cells are blank."""
    rank, common = 10**6 // (_noise(8, 10**6) + 1), _common()
    return {
        "key": pl.format("kë{}", rank),
        "email": pl.when(_noise(9, 5) > 0).then(pl.format(" Zoë.{}@example.org", rank)),
        "amount": pl.when(_noise(10, 5) > 0).then(common["amount"]),
        "remark": pl.when(_noise(11, 50) == 0).then(pl.lit("late, twice")),
    }


def _long() -> dict[str, pl.Expr]:
    """2 kB of prose with commas, quotes and line ends. One note in ten holds an address."""
    words = [pl.lit(pl.Series(_WORDS)).gather(_noise(20 + n, len(_WORDS))) for n in range(30)]
    address = pl.when(_noise(12, 10) == 0).then(_common()["email"])
    prose = pl.concat_str(words, separator=" ").repeat_by(10).list.join(" ")
    return {"note": pl.concat_str(_common()["note"], prose, address, separator=" ", ignore_nulls=True)}


def _nested() -> dict[str, pl.Expr]:
    place = pl.struct(lat=_noise(13, 9000) / 100, lon=_noise(14, 18_000) / 100)
    return {
        "address": pl.struct(street=pl.format("Street {}", _noise(15, 10**5)), place=place),
        "items": pl.concat_list(pl.struct(sku=pl.format("s{}", _noise(n, 999)), count=_noise(n, 9)) for n in (16, 17)),
    }


_SHAPES: dict[str, Callable[[], dict[str, pl.Expr]]] = {
    "distinct": lambda: {"key": pl.format("k{}", _NUMBER.hash(1))},
    "skewed": _skewed,
    "wide": lambda: {f"extra{n}": _noise(n, 10**7) for n in range(7, 201)},
    "long": _long,
    "nested": _nested,
}
