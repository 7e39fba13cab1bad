"""The `prepare` workflow beside its peers, as whole processes, with the outputs compared.

Arguments choose parts: help, 100, 2M, 20M, shapes, formats. The default is all.
"""

import sys
from pathlib import Path

from customers import customers
from measure import HERE, PEERS, TOWPATH, WORK, Command, alternate, digest, peak_megabytes, seconds, verdict

WORKFLOW = HERE.parent / "examples" / "prepare" / "prepare.yaml"
COPY = "{kind: workflow, name: copy, steps: [{uses: input}, {uses: output}]}"


def command(tool: str, source: Path, target: Path) -> Command:
    if tool == "towpath":
        return [TOWPATH, "run", WORKFLOW, "--input", source, "--output", target]
    python = PEERS / "python" if tool == "pandas" or source.suffix == ".xlsx" else sys.executable
    return [python, HERE / "peers" / f"prepare_{tool}.py", source, target]


def convert(source: Path, target: Path) -> Path:
    (WORK / "copy.yaml").write_text(COPY)
    seconds([TOWPATH, "run", WORK / "copy.yaml", "--input", source, "--output", target])
    return target


def compare(label: str, source: Path, rounds: int, *peers: str) -> dict[str, float]:
    tools, ending = ("towpath", "polars", *peers), "".join(source.suffixes)
    outputs = [WORK / f"out-{tool}{ending}" for tool in tools]
    times = alternate({t: command(t, source, out) for t, out in zip(tools, outputs, strict=True)}, rounds, outputs)
    as_csv = outputs if ending == ".csv" else [convert(out, WORK / f"as-{n}.csv") for n, out in enumerate(outputs)]
    if len(set(map(digest, as_csv))) > 1:
        raise SystemExit(f"{label}: the outputs differ.")
    for output in {*outputs, *as_csv}:
        output.unlink()
    figures = ", ".join(f"{tool} {time:.2f} s" for tool, time in times.items())
    print(f"{label}: {figures}; {times['towpath'] / times['polars']:.2f} of Polars' time", flush=True)
    return times


def main(parts: list[str]) -> None:
    seconds(command("towpath", customers(100), WORK / "warm.csv"))
    if "help" in parts:
        times = alternate({"towpath": [TOWPATH, "--help"], "dagster": [PEERS / "dagster", "--help"]}, 9)
        print(f"--help: towpath {times['towpath']:.2f} s, dagster {times['dagster']:.2f} s")
        verdict("share of dagster's time", times["towpath"] / times["dagster"], at_most=0.5)
    if "100" in parts:
        times = compare("100 rows", customers(100), 15)
        verdict("times Polars", times["towpath"] / times["polars"], at_most=3.5)
    if "2M" in parts:
        times = compare("2M rows", customers(2_000_000), 5, "duckdb", "pandas")
        verdict("times Polars", times["towpath"] / times["polars"], at_most=1.6)
        verdict("times faster than pandas", times["pandas"] / times["towpath"], at_least=6)
    if "20M" in parts:
        times = compare("20M rows", source := customers(20_000_000), 5, "duckdb")
        verdict("times Polars", times["towpath"] / times["polars"], at_most=1)
        verdict("times faster than DuckDB", times["duckdb"] / times["towpath"], at_least=1.8)
        verdict("MB in all processes", peak_megabytes(command("towpath", source, WORK / "out.csv")), at_most=800)
        (WORK / "out.csv").unlink()
    if "shapes" in parts:
        compare("2M rows, all e-mails distinct", customers(2_000_000, rows_per_email=1), 3)
        compare("200,000 rows of 200 columns", customers(200_000, columns=200), 3)
    if "formats" in parts:
        for ending in (".tsv", ".csv.gz", ".csv.zst", ".jsonl", ".json", ".parquet", ".arrow", ".xlsx"):
            rows = 100_000 if ending == ".xlsx" else 2_000_000
            compare(f"{rows:,} rows as {ending}", source := convert(customers(rows), WORK / f"in{ending}"), 3)
            source.unlink()


if __name__ == "__main__":
    main(sys.argv[1:] or ["help", "100", "2M", "20M", "shapes", "formats"])
