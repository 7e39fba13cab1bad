"""Hiding who a row is about."""

from typing import Annotated, Literal

import polars as pl

from towpath.data.casting import cells, text_of
from towpath.data.columns import find_all
from towpath.sdk import Column, Field, Secret, StepError, service


@service(
    raw=True,
    rowwise=True,
    limitations=[
        "This is not anonymisation. The result is still personal data: other columns can identify a person, and equal"
        " values get equal pseudonyms, so rows can be linked and frequent values guessed.",
        "Whoever has the key can test guesses, and so recover e-mail addresses, phone numbers and the like.",
        "The text is what counts: Ann and ann get different pseudonyms, and so do 7, 07 and 7.0.",
        "Pseudonyms cannot be reversed, and all of them change with the key.",
    ],
    example={"columns": ["email"], "key": "${secrets.pseudonym_key}"},
)
def pseudonymise(
    rows: pl.DataFrame,
    *,
    columns: Annotated[list[Column], Field(min_length=1, description="The columns whose values are replaced.")],
    key: Annotated[
        Secret, Field(description="The secret key. Left out: a random key that the node keeps.")
    ] = "${node.pseudonym_key}",
    method: Annotated[
        Literal["hmac"], Field(description="`hmac`: hex HMAC-SHA256 of the trimmed, NFC-normalised value.")
    ] = "hmac",
) -> pl.DataFrame:
    """Replace values with keyed pseudonyms: the same value always gives the same one, and blanks stay blank."""
    if not key.strip():
        raise StepError("`key` is empty, so anyone could compute the pseudonyms. Give the secret a value.")
    return rows.with_columns(
        _hmac(text_of(cells(rows, column)), key).alias(column) for column in find_all(columns, rows.columns)
    )


def _hmac(text: pl.Series, key: str) -> pl.Series:
    import polars_hash

    trimmed = _normalised(text.str.strip_chars())
    try:
        pseudonyms = trimmed.to_frame("value").select(polars_hash.col("value").chash.hmac_sha256(key=key)).to_series()
    except (pl.exceptions.PolarsError, UnicodeError):
        # Polars' message can hold the plan, and the plan holds the key.
        raise StepError("The values could not be pseudonymised with this key.") from None
    empty = (trimmed == "").arg_true()
    return pseudonyms.scatter(empty, "") if empty.len() else pseudonyms


def _normalised(text: pl.Series) -> pl.Series:
    """Normalising costs as much as hashing, and leaves ASCII as it is."""
    beyond_ascii = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    if beyond_ascii.is_empty():
        return text
    return text.scatter(beyond_ascii, text.gather(beyond_ascii).str.normalize("NFC"))
