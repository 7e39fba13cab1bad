"""Ordering a column of text, which may hold numbers."""

from dataclasses import dataclass

import polars as pl

from towpath.data import numbers
from towpath.data.blanks import is_blank
from towpath.errors import StepError

_LOOKS_NUMERIC = r"^\s*[+-]?[0-9]+(,[0-9]+|(\.[0-9]*)?([eE][+-]?[0-9]+)?)\s*$"
_MAY_BE_NUMERIC = r"^\s*[+-]?[0-9]*[.,]?[0-9]*([eE][+-]?[0-9]*)?\s*$"


@dataclass
class Census:
    """What the cells of a column are, over all the batches seen so far."""

    filled: int = 0
    numbers: int = 0
    nearly_numbers: int = 0
    """Such as `12,5`: it cannot be read, but to order it as text would be wrong as well."""

    @property
    def has_other_text(self) -> bool:
        return self.filled > self.numbers

    def read(self, text: pl.Series) -> pl.Series:
        """Count the cells, and give them as numbers for as long as all are."""
        if self.has_other_text:  # All that is left to find out is whether numbers are mixed in.
            text = text.filter(text.str.contains(_MAY_BE_NUMERIC))
        read = numbers.read(text)
        self.numbers += read.count()
        self.filled += read.count()
        if read.null_count() > text.null_count():
            others = text.filter(read.is_null())
            self.filled += int((~is_blank(others)).sum())
            self.nearly_numbers += int(others.str.contains(_LOOKS_NUMERIC).sum())
        return read

    def is_numeric(self, column: str | None, to_order_as_text: str) -> bool:
        if self.numbers == self.filled:
            return True
        if not self.numbers and not self.nearly_numbers:
            return False
        subject = f"The column '{column}'" if column else "The expression"
        problem = (
            "has numbers with a comma or with too many digits (for decimal commas, set `decimal` where it is read)"
            if self.nearly_numbers
            else "mixes numbers and other text"
        )
        raise StepError(
            f"{subject} {problem}, so its order is not clear. Set its type with `types` where it is read, to find"
            f" the rows that are not numbers; or {to_order_as_text} to order it letter by letter."
        )
