"""Seeded customer files: eight columns, about 100 bytes a row."""

from pathlib import Path

import polars as pl
from measure import WORK

_COUNTRIES = ["BE", "NL", "FR", "DE", "NO", "ES", "IT", "PL"]
_CITIES = ["Ghent", "Utrecht", "Lyon", "Bremen", "Bergen", "Sevilla", "Torino", "Gdansk"]


def customers(rows: int, *, rows_per_email: int = 10, columns: int = 8) -> Path:
    path = WORK / f"customers-{rows}-{rows_per_email}-{columns}.csv"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        with path.with_suffix(".part").open("wb") as file:
            for start in range(0, rows, 100_000):
                batch = _batch(start, min(start + 100_000, rows), max(rows // rows_per_email, 1), columns)
                batch.write_csv(file, include_header=start == 0)
        path.with_suffix(".part").rename(path)
    return path


def _batch(start: int, stop: int, emails: int, columns: int) -> pl.DataFrame:
    number = pl.int_range(start, stop, dtype=pl.Int64)

    def noise(seed: int, below: int) -> pl.Expr:
        return (number.hash(seed) % below).cast(pl.Int64)

    # A large prime scatters the rows over the addresses, and still uses each equally often.
    email = pl.format("user{}@example.org", number * 1_000_003 % emails)
    cents = pl.when(noise(1, 10) == 0).then(0).otherwise(noise(2, 100_000))
    return pl.select(
        id=number.cast(pl.String).str.zfill(9),
        name=pl.format("Customer {}", noise(3, 1_000_000)),
        email=pl.when(noise(4, 10) == 0).then(email.str.to_uppercase()).otherwise(email),
        country=noise(5, 8).replace_strict(range(8), _COUNTRIES),
        city=noise(6, 8).replace_strict(range(8), _CITIES),
        phone=pl.format("+32{}", noise(7, 10**9).cast(pl.String).str.zfill(9)),
        amount=pl.format("{}.{}", cents // 100, (cents % 100).cast(pl.String).str.zfill(2)),
        createdAt=pl.from_epoch(1_500_000_000 + noise(8, 3 * 10**8)).dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        **{f"extra{n}": noise(n, 10**6) for n in range(9, columns + 1)},
    )
