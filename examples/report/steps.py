import polars as pl


def share(rows: pl.DataFrame, *, column: str) -> pl.DataFrame:
    """Add each row's share of a column's total, in percent."""
    values = pl.col(column).cast(pl.Float64)
    return rows.with_columns(percent=(100 * values / values.sum()).round(1))
