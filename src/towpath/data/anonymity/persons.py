"""Telling which rows are about the same person, so that k counts people."""

from collections.abc import Collection, Sequence

import polars as pl

from towpath.data.blanks import is_blank
from towpath.data.casting import cells, text_of
from towpath.errors import StepError

PERSON = "__towpath_person"
"""A column that numbers the people. A table has it only if someone has several rows."""

_PSEUDONYM = "^([0-9a-f]{32})+$"
_SAMPLE = 100


class Persons:
    """It sees every batch of a table. Without `declared` columns, it watches those that hold pseudonyms."""

    def __init__(self, declared: list[str] | None, others: Sequence[str]) -> None:
        self._declared, self._undecided = declared, list(others) if declared is None else []
        self._hashes: dict[str, list[pl.Series]] = {name: [] for name in declared or ()}

    def watched(self, batch: pl.DataFrame) -> set[str]:
        """The columns that it still needs, having looked at these rows."""
        for name in tuple(self._undecided):
            if (holds := _holds_pseudonyms(cells(batch, name))) is not None:
                self._undecided.remove(name)
                self._hashes |= {name: []} if holds else {}
        return {*self._undecided, *self._hashes}

    def see(self, batch: pl.DataFrame) -> pl.DataFrame:
        self.watched(batch)
        for name, hashes in self._hashes.items():
            text = text_of(cells(batch, name)).str.strip_chars().fill_null("")
            hashes.append((text if self._declared else text.filter(text != "")).hash())
        return batch

    def numbered(self, table: pl.DataFrame) -> pl.DataFrame:
        """Two people whose hashes collide count as one, which is on the safe side."""
        seen = {name: pl.concat(hashes) for name, hashes in self._hashes.items()}
        if not self._declared:
            for name in (name for name, hashes in seen.items() if hashes.n_unique() < hashes.len()):
                raise StepError(
                    f"Pseudonyms repeat in '{name}', so one person's rows could count as several people. Say who a"
                    f" row is about, as in `person: [{name}]`, or with `person: []` that each row is another person."
                )
            return table
        numbers = pl.DataFrame(seen).hash_rows()
        return table.with_columns(numbers.alias(PERSON)) if numbers.n_unique() < numbers.len() else table

    def refuse_linking(self, table: pl.DataFrame, leaving: Collection[str]) -> None:
        """Each of a person's rows would be in a class of k, but few people are in all of those classes."""
        if PERSON in table.columns and (name := next((each for each in self._hashes if each in leaving), None)):
            raise StepError(
                f"Some people have several rows, and '{name}' would link those, which can single a person out. Release"
                " it only with one row for each person: `aggregate` or `deduplicate` first."
            )


def _holds_pseudonyms(column: pl.Series) -> bool | None:
    """None while it has only blanks."""
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype.is_nested():
        return False
    text = text_of(column.drop_nulls().head(_SAMPLE))
    if is_blank(text).all():
        text = text_of(column)
    filled = text.filter(~is_blank(text)).head(_SAMPLE)
    return bool(filled.str.contains(_PSEUDONYM).all()) if filled.len() else None
