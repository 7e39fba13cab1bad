"""Fixed-width records through `decode`, `route` and `encode`, beside hand-written Polars, with the outputs compared.

The argument is the number of records. The default is 10,000,000.
"""

import sys
import zlib
from pathlib import Path

import polars as pl
from measure import HERE, TOWPATH, WORK, Command, alternate, digest, peak_megabytes, seconds, verdict

PORTS = ("long", "other")
FORMAT = """
kind: format
name: calls
layout: fixed
records:
  call:
    fields:
      - {value: C, width: 1}
      - {name: caller, width: 15}
      - {name: called, width: 15}
      - {name: started, width: 14}
      - {name: seconds, width: 6, type: integer}
      - {name: charge, width: 9, type: number, decimals: 4}
trailer:
  fields:
    - {value: T, width: 1}
    - {holds: count, width: 10}
    - {holds: sum, of: charge, width: 18, decimals: 4}
    - {holds: crc32, width: 8}
---
kind: workflow
name: split
steps:
  - {uses: input}
  - {uses: decode, with: {format: calls}}
  - {uses: route, with: {routes: {long: "seconds > 600"}}}
  - {uses: encode, from: route.long, with: {format: calls}}
  - {uses: write, with: {path: towpath-long.dat}}
  - {uses: encode, from: route.other, with: {format: calls}}
  - {uses: write, with: {path: towpath-other.dat}}
"""


def calls(count: int) -> Path:
    path, total, crc = WORK / f"calls-{count}.dat", 0, 0

    def drawn(seed: int, below: int) -> pl.Expr:
        return pl.col("n").hash(seed) % below

    with path.open("wb") as file:
        for start in range(0, count, 500_000):
            rows = pl.select(n=pl.int_range(start, min(start + 500_000, count))).with_columns(charge=drawn(1, 10**6))
            line = pl.concat_str(
                pl.lit("C"),
                pl.format("+32{}", drawn(2, 10**9)).str.pad_end(15),
                pl.format("00{}", drawn(3, 10**11)).str.pad_end(15),
                drawn(4, 235_959) + 20270101000000,
                drawn(5, 1800).cast(pl.String).str.zfill(6),
                pl.col("charge").cast(pl.String).str.zfill(9),
                pl.lit("\n"),
            )
            file.write(data := rows.select(line.str.join("")).item().encode())
            total, crc = total + int(rows["charge"].sum()), zlib.crc32(data, crc)
        file.write(f"T{count:010}{total:018}{crc:08X}\n".encode())
    return path


def command(tool: str, source: Path) -> Command:
    if tool == "towpath":
        return [TOWPATH, "run", WORK / "records.yaml", "--input", source]
    return [sys.executable, HERE / "peers" / "records_polars.py", source, *outputs(tool)]


def outputs(tool: str) -> list[Path]:
    return [WORK / f"{tool}-{port}.dat" for port in PORTS]


def main(count: int) -> None:
    WORK.mkdir(exist_ok=True)
    (WORK / "records.yaml").write_text(FORMAT)
    small, source, tools = calls(count // 4), calls(count), ("towpath", "polars")
    seconds(command("towpath", small))
    times = alternate({tool: command(tool, source) for tool in tools}, 3, [outputs(tool)[0] for tool in tools])
    if list(map(digest, outputs("towpath"))) != list(map(digest, outputs("polars"))):
        raise SystemExit("The outputs differ.")
    print(f"{count:,} fixed-width records: " + ", ".join(f"{tool} {time:.2f} s" for tool, time in times.items()))
    verdict("times Polars", times["towpath"] / times["polars"], at_most=1.3)
    quarter, whole = (peak_megabytes(command("towpath", each)) for each in (small, source))
    print(f"  MB in all processes: {whole:.0f}, and {quarter:.0f} for a quarter of the records")
    verdict("times the memory for four times the records", whole / quarter, at_most=1.25)
    for path in (small, source, *outputs("towpath"), *outputs("polars")):
        path.unlink()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000_000)
