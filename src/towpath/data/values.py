"""The two column types that Towpath adds to Polars' own, and how any value reads as text."""

import polars as pl

JSON = pl.Extension("arrow.json", pl.String)
"""JSON values that no plain type would give back unchanged, each kept as its source text. Null is an absent key."""

NUMBER = pl.Decimal(38, 18)
"""What text becomes when it is used as a number. As text again, it has no trailing zeros."""


def as_text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The values as a text file would show them."""
    if dtype == pl.String:
        return values
    if dtype == JSON:
        source = values.ext.storage()
        return (
            pl.when(source.str.starts_with('"'))
            .then(source.str.json_path_match("$"))
            .when(source != "null")
            .then(source)
        )
    if dtype == NUMBER:
        return values.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    return values.cast(pl.String)
