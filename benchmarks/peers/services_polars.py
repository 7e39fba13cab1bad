"""Each job of `benchmarks/services.py` as one would write it by hand: streaming Polars, on cells read as text."""

import os
import sys
from functools import partial

import polars as pl

job, source, labels, target = sys.argv[1:]
KEY = os.environ["TOWPATH_SECRET_PSEUDONYM_KEY"]
key, email, note, amount = pl.col("key"), pl.col("email"), pl.col("note"), pl.col("amount").cast(pl.Float64)
exact = pl.col("amount").cast(pl.Decimal(18, 1))
at = pl.col("at").str.to_datetime("%Y-%m-%d %H:%M:%S")


def scan(path):
    typed = {".parquet": pl.scan_parquet, ".arrow": pl.scan_ipc, ".jsonl": pl.scan_ndjson}
    return typed.get(os.path.splitext(path)[1], partial(pl.scan_csv, infer_schema=False))(path)


def pseudonymise(rows):
    import polars_hash

    return rows.with_columns(polars_hash.col("email").str.strip_chars().chash.hmac_sha256(key=KEY))


def validate(rows):
    rule = pl.col("id").is_not_null() & (amount.is_null() | (amount >= 0)) & note.str.starts_with("GET")
    return rows.filter(rule)


def aggregate(rows):
    return rows.group_by("key", maintain_order=True).agg(
        total=pl.when(exact.count() > 0).then(exact.sum()), latest=pl.col("at").max(), n=pl.len()
    )


JOBS = {
    "count": lambda rows: rows,
    "select": lambda rows: rows.select("id", "key", "amount"),
    "drop": lambda rows: rows.drop("note"),
    "rename": lambda rows: rows.rename({"at": "moment"}),
    "cast": lambda rows: rows.with_columns(pl.col("id").cast(pl.Int64), amount, at),
    "filter": lambda rows: rows.filter(amount > 5000),
    "derive": lambda rows: rows.with_columns(email.str.strip_chars().str.to_lowercase(), twice=exact * 2),
    "route": lambda rows: rows.filter(amount > 1000),
    "validate": validate,
    "clean": lambda rows: rows.with_columns(
        pl.col("email", "note").str.strip_chars().str.to_uppercase().fill_null("unknown")
    ),
    "extract": lambda rows: rows.with_columns(
        note.str.extract_groups(r"^(?<method>\w+) (?<path>\S+) (?<status>\d+)").struct.unnest()
    ),
    "format_dates": lambda rows: rows.with_columns(at.dt.strftime("%d/%m/%Y %H:%M")),
    "mask": lambda rows: rows.with_columns(
        pl.when(email.is_not_null()).then(pl.lit("***")).alias("email"),
        pl.col("id").str.tail(4),
        note.str.replace_all(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", "[email]"),
    ),
    "pseudonymise": pseudonymise,
    "sort": lambda rows: rows.sort(key, amount, descending=[False, True], nulls_last=True, maintain_order=True),
    "deduplicate": lambda rows: rows.unique("key", keep="first", maintain_order=True),
    "aggregate": aggregate,
    "join": lambda rows: rows.join(scan(labels), on="key", how="left", maintain_order="left"),
    "union": lambda rows: pl.concat([rows, scan(labels)], how="diagonal"),
}
result = JOBS[job](scan(source))
sinks = {".parquet": result.sink_parquet, ".arrow": result.sink_ipc, ".jsonl": result.sink_ndjson}
sinks.get(os.path.splitext(target)[1], result.sink_csv)(target)
