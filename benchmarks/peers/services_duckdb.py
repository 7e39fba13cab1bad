"""The `sql` job of `benchmarks/services.py` in bare DuckDB, on cells read as text."""

import sys

import duckdb

_, source, _, target = sys.argv[1:]
rows = f"read_parquet('{source}')" if source.endswith(".parquet") else f"read_csv('{source}', all_varchar = true)"
totals = f"""select key, sum(amount::decimal(18, 1)) total, max("at") latest, count(*) n from {rows}"""
duckdb.execute(f"copy ({totals} group by key order by key) to '{target}'")
