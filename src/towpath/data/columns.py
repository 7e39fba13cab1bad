"""Matching the column names that users type to those that arrive."""

import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from towpath.data.values import as_text
from towpath.errors import StepError, suggest
from towpath.sdk import ORIGIN


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def visible(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if column != ORIGIN]


def match(name: str, columns: Sequence[str]) -> str | None:
    """The column that `name` means: itself, or the only one that differs in case or outer spaces alone."""
    if name == ORIGIN:
        return None
    if name in columns:
        return name
    folded = fold(name)
    fitting = [column for column in columns if fold(column) == folded]
    if len(fitting) > 1:
        raise StepError(f"'{name}' fits the columns {' and '.join(map(repr, fitting))}. Spell one of them exactly.")
    return fitting[0] if fitting else None


def find(name: str, columns: Sequence[str]) -> str:
    found = match(name, columns)
    if found is None:
        raise StepError(f"There is no column '{name}'.{_hint(name, visible(columns))}")
    return found


def find_all(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(find(name, columns) for name in names))


def all_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    """The visible columns, as a text file would show them."""
    return rows.select(
        as_text(pl.nth(index), dtype).alias(name)
        for index, (name, dtype) in enumerate(rows.schema.items())
        if name != ORIGIN
    )


def _hint(name: str, columns: list[str]) -> str:
    # In a file without a header the "names" are a person's data, so only a near miss is ever quoted.
    hint = suggest(name, columns)
    if "Did you mean" in hint and "@" not in hint:
        return hint
    return (
        f" The step gets {len(columns)} column{'s' * (len(columns) != 1)}; `towpath preview` shows them."
        " If the file's header is not its first row, set `skip_rows` or `header` where it is read."
    )
