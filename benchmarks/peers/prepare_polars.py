"""`prepare` as one would write it by hand: streaming Polars, by the files' extensions."""

import os
import sys

import polars as pl
import polars_hash as plh

source, target = sys.argv[1:]
extension = source.partition(".csv")[1] or os.path.splitext(source)[1]
scan = {
    ".csv": lambda: pl.scan_csv(source, infer_schema=False),
    ".tsv": lambda: pl.scan_csv(source, infer_schema=False, separator="\t"),
    ".jsonl": lambda: pl.scan_ndjson(source),
    ".json": lambda: pl.read_json(source).lazy(),
    ".parquet": lambda: pl.scan_parquet(source),
    ".arrow": lambda: pl.scan_ipc(source),
    ".xlsx": lambda: pl.read_excel(source, infer_schema_length=0).lazy(),
}
rows = (
    scan[extension]()
    .filter(pl.col("amount").cast(pl.Float64) > 0)
    .with_columns(pl.col("email").str.strip_chars().str.to_lowercase())
    .with_columns(
        plh.col("email").chash.hmac_sha256(key=os.environ["TOWPATH_SECRET_PSEUDONYM_KEY"]),
        pl.col("createdAt").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.strftime("%d/%m/%Y"),
    )
    .drop("name")
)
compression = "gzip" if target.endswith(".gz") else "zstd" if target.endswith(".zst") else "uncompressed"
sink = {
    ".csv": lambda: rows.sink_csv(target, compression=compression),
    ".tsv": lambda: rows.sink_csv(target, separator="\t"),
    ".jsonl": lambda: rows.sink_ndjson(target),
    ".json": lambda: rows.collect().write_json(target),
    ".parquet": lambda: rows.sink_parquet(target),
    ".arrow": lambda: rows.sink_ipc(target),
    ".xlsx": lambda: rows.collect().write_excel(target),
}
sink[extension]()
