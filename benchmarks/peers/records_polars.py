"""The job of `benchmarks/records.py` by hand: verify the trailer, type the fields, route, and write two files."""

import io
import os
import sys
import zlib
from pathlib import Path

import polars as pl

source, *targets = map(Path, sys.argv[1:])
line = pl.col("line")
FIELDS = {
    "caller": line.str.slice(1, 15).str.strip_chars_end(" "),
    "called": line.str.slice(16, 15).str.strip_chars_end(" "),
    "started": line.str.slice(31, 14).str.strip_chars_end(" "),
    "seconds": line.str.slice(45, 6).cast(pl.Int64),
    "charge": line.str.slice(51, 9).cast(pl.Int64),
}
RECORD = pl.concat_str(
    pl.lit("C"),
    pl.col("caller").str.pad_end(15),
    pl.col("called").str.pad_end(15),
    pl.col("started").str.pad_end(14),
    pl.col("seconds").cast(pl.String).str.zfill(6),
    pl.col("charge").cast(pl.String).str.zfill(9),
)
TRAILER_BYTES = 38


def trailer(count: int, total: int, crc: int) -> bytes:
    return f"T{count:010}{total:018}{crc:08X}\n".encode()


files, totals = [target.open("wb") for target in targets], [[0, 0, 0] for _ in targets]
rows = pl.scan_lines(source).filter(line.str.starts_with("C")).select(**FIELDS)
for batch in rows.select("charge", long=pl.col("seconds") > 600, record=RECORD).collect_batches(chunk_size=200_000):
    for file, own, part in zip(files, totals, (batch.filter("long"), batch.filter(~pl.col("long"))), strict=True):
        part.select("record").write_csv(text := io.BytesIO(), include_header=False, quote_style="never")
        file.write(text.getbuffer())
        own[:] = own[0] + part.height, own[1] + part["charge"].sum(), zlib.crc32(text.getbuffer(), own[2])

with source.open("rb") as file:
    crc, left = 0, source.stat().st_size - TRAILER_BYTES
    while chunk := file.read(min(left, 1 << 20)):
        crc, left = zlib.crc32(chunk, crc), left - len(chunk)
    if file.read() != trailer(sum(own[0] for own in totals), sum(own[1] for own in totals), crc):
        raise SystemExit("The trailer does not match.")

for file, own in zip(files, totals, strict=True):
    file.write(trailer(*own))
    file.flush()
    os.fsync(file.fileno())
