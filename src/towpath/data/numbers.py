"""Reading text as an exact number."""

import re

import polars as pl

from towpath.data.values import NUMBER

DECIMALS = 18
WHOLE_DIGITS = 20

_PARTS = r"^[+-]?(?P<whole>[0-9]*)\.?(?P<fraction>[0-9]*)(?:[eE](?P<exponent>[+-]?[0-9]+))?$"


def read(text: pl.Series) -> pl.Series:
    """The text as a NUMBER, or null where it is blank or not exactly such a number."""
    numbers = text.cast(NUMBER, strict=False)
    if numbers.null_count() > text.null_count():
        trimmed = text.str.strip_chars()
        if trimmed.str.len_bytes().sum() < text.str.len_bytes().sum():
            text, numbers = trimmed, trimmed.cast(NUMBER, strict=False)
    if numbers.null_count() == len(numbers) or not _may_have_rounded(text, numbers):
        return numbers
    both = pl.DataFrame({"text": text, "number": numbers})
    return both.select(pl.when(_fits(pl.col("text"))).then("number")).to_series().alias(text.name)


def why_not(value: str) -> str:
    """Why `read` gives null for a value, and what to do. The reason does not hold the value."""
    value = value.strip()
    if not value:
        return "it is blank, where a number is needed"
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", value):
        limit = f"{WHOLE_DIGITS} digits before the point" if abs(float(value)) >= 1e20 else f"{DECIMALS} decimals"
        return f"the number has more than {limit}, so it cannot be kept exact; use cast(… as double) to approximate it"
    if re.fullmatch(r"[+-]?[0-9]{1,3}((,[0-9]{3})+\.[0-9]*|(,[0-9]{3}){2,}|([ '\xa0\u202f][0-9]{3})+[.0-9]*)", value):
        return "the number has separators between its thousands; remove them with replace() in a `derive` step"
    if re.fullmatch(r"[+-]?[0-9. \xa0\u202f]*,[0-9]+", value):
        return (
            'the number has a comma; if it is a decimal comma, set `decimal: ","` on the `read` or `input` step,'
            " and if it separates thousands, remove it with replace()"
        )
    if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        return "it is a date, where a number is needed; use date_diff(), or cast(… as date)"
    return "it is not a number; correct it, or use try_cast(… as number) to treat such text as blank"


def _may_have_rounded(text: pl.Series, numbers: pl.Series) -> bool:
    """Polars rounds what has too many decimals. That takes a long text, or a small number with a negative exponent."""
    cells, is_small = pl.col("text"), pl.col("number").to_physical().abs() < 10 ** (DECIMALS - 1)
    # One search through the joined cells costs a third of a search in each.
    has_exponent = cells.filter(is_small).str.join("").str.contains("[eE]-")
    suspect = (cells.str.len_bytes().max() > DECIMALS + 1) | has_exponent
    return bool(pl.DataFrame({"text": text, "number": numbers}).select(suspect).item())


def _fits(text: pl.Expr) -> pl.Expr:
    parts = text.str.extract_groups(_PARTS).struct
    significant = (parts["whole"] + parts["fraction"]).str.strip_chars_end("0")
    exponent = parts["exponent"].fill_null("0").cast(pl.Float64)
    decimals = significant.str.len_bytes().cast(pl.Float64) - parts["whole"].str.len_bytes() - exponent
    return (significant == "") | (decimals <= DECIMALS)
