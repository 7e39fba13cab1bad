"""Hiding who a row is about behind a pseudonym, and finding out again."""

from typing import Annotated, Literal

import polars as pl

from towpath.data import pseudonyms
from towpath.data.casting import Converted, cells, replace_columns, text_of
from towpath.data.columns import find_all
from towpath.sdk import Column, Field, Secret, Step, service

Key = Annotated[
    Secret,
    Field(
        description=f"The secret key, of {pseudonyms.SHORTEST_KEY} characters or more."
        " Left out: a random key that the node keeps."
    ),
]
_NODE_KEY = "${node.pseudonym_key}"


@service(
    raw=True,
    rowwise=True,
    column_use="named",
    limitations=[
        "This is not anonymisation. The result is still personal data: other columns can identify a person, and equal"
        " values get equal pseudonyms, so rows can be linked and frequent values guessed.",
        "Whoever has the key, or may write a workflow that uses it, can test guesses, and so recover e-mail addresses,"
        " phone numbers and the like.",
        "The text is what counts: Ann and ann get different pseudonyms, and so do 7, 07 and 7.0.",
        "`hmac` cannot be reversed. `aes_siv` can, with the key, and shows a value's length to within 16 bytes.",
        "All pseudonyms change with the key and the method. Rows released under a contract get pseudonyms of its own.",
    ],
    example={"columns": ["email"], "key": "${secrets.pseudonym_key}"},
)
def pseudonymise(
    rows: pl.DataFrame,
    *,
    columns: Annotated[list[Column], Field(min_length=1, description="The columns whose values are replaced.")],
    key: Key = _NODE_KEY,
    method: Annotated[
        Literal["hmac", "aes_siv"],
        Field(
            description="`hmac`: hex HMAC-SHA256 of the trimmed, NFC-normalised value."
            " `aes_siv`: that value encrypted, so that an admin can `restore` it."
        ),
    ] = "hmac",
    step: Step,
) -> pl.DataFrame:
    """Replace values with keyed pseudonyms: the same value always gives the same one, and blanks stay blank."""
    pseudonyms.check_key(key)
    replace = pseudonyms.hashed if method == "hmac" else pseudonyms.encrypted
    return rows.with_columns(
        replace(text_of(cells(rows, column)), key, step.audience).alias(column)
        for column in find_all(columns, rows.columns)
    )


@service(
    raw=True,
    rowwise=True,
    admin_only=True,
    column_use="named",
    limitations=[
        "Only an admin can put it in a workflow or see that workflow's rows. A file that it writes is an ordinary"
        " file: put it outside the data root, where designers cannot read it.",
        "It restores only pseudonyms of `method: aes_siv`, with the key and audience that they were made with.",
        "Values come back as text, trimmed and NFC-normalised.",
    ],
    example={"columns": ["email"], "key": "${secrets.pseudonym_key}"},
)
def restore(
    rows: pl.DataFrame,
    *,
    columns: Annotated[list[Column], Field(min_length=1, description="The columns that hold pseudonyms.")],
    key: Key = _NODE_KEY,
    audience: Annotated[
        str, Field(description="CONSUMER/CONTRACT, for pseudonyms that were released under a contract.")
    ] = "",
    step: Step,
) -> pl.DataFrame:
    """Turn reversible pseudonyms back into the values that they stand for."""
    pseudonyms.check_key(key)
    reason = pl.lit("the value is no pseudonym that `method: aes_siv` made with this `key` and `audience`")
    restored = {}
    for column in find_all(columns, rows.columns):
        text = text_of(cells(rows, column))
        values = pseudonyms.decrypted(text, key, audience)
        failed = values.is_null() & text.is_not_null()
        restored[column] = Converted(values, pl.select(pl.when(failed).then(reason)).to_series())
    return replace_columns(rows, restored, step)
