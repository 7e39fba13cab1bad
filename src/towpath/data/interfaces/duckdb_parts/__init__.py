"""What the `duckdb` interface is built from."""
