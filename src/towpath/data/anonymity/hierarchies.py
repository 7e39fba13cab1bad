"""Users' hierarchies: a row for each value, which holds the value and then ever wider labels for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import polars as pl

from towpath.data import formats, numbers
from towpath.data.columns import all_as_text
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Step

Written = str | Sequence[Sequence[str | None]] | Mapping[str, Sequence[str]]
"""A file's path, its rows, or the labels by value."""


@dataclass(frozen=True)
class Hierarchy:
    name: str
    """What messages call it."""
    levels: pl.DataFrame
    """A column for each level, with the values in the first. Null there stands for blanks."""

    def rows_of(self, values: pl.Series, *, as_numbers: bool) -> pl.Series:
        """Each value's index in `levels`, or null. Outer spaces do not count, and among numbers 7.0 finds 7."""
        wanted, known = _tidy(values), self.levels.to_series()
        found = _look_up(wanted.fill_null(""), known.fill_null(""))
        if as_numbers and found.has_nulls():
            found = found.fill_null(_look_up(numbers.read(wanted), numbers.read(known)))
        return found


def load(column: str, written: Written, step: Step) -> Hierarchy:
    hierarchy = _load(column, written, step)
    for number, level in enumerate(hierarchy.levels.get_columns()[1:], 1):
        # Two spellings of one label split its rows, and the result would only be coarser, with no sign of why.
        alike = level.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+|\.$", "")
        if alike.n_unique() < level.n_unique():
            step.log(
                f"{hierarchy.name} has labels at level {number} that differ only in case, spaces or a full stop."
                " They count as different labels.",
                level="warning",
            )
    return hierarchy


def _load(column: str, written: Written, step: Step) -> Hierarchy:
    name = f"The hierarchy of '{column}'"
    if isinstance(written, str):
        path, *others = step.files(written)
        if others:
            raise StepError(f"{name} must be one file, but its path matches {len(others) + 1}.")
        rows = _read(path, name, step)
        return _checked(f"{name} ({path.name})", all_as_text(rows), rows[ORIGIN])
    listed = [[value, *labels] for value, labels in written.items()] if isinstance(written, Mapping) else written
    width = max(map(len, listed), default=0)
    levels = {str(level): [row[level] if level < len(row) else None for row in listed] for level in range(width)}
    return _checked(name, pl.DataFrame(levels, dict.fromkeys(levels, pl.String)), pl.Series(range(1, len(listed) + 1)))


def _read(path: Path, name: str, step: Step) -> pl.DataFrame:
    def refuse(position: int, text: str, reason: str) -> NoReturn:
        raise StepError(f"{path.name}, row {position}: {reason}.")

    source = formats.Source(path, path.name, lambda: step.scratch, lambda _: None, refuse)
    try:
        return pl.concat(formats.read(source, formats.ReadSettings(header=False)))
    except StepError as error:
        raise StepError(
            f"{name} cannot be read. {error} A hierarchy takes no settings for reading, though: save it as UTF-8"
            " CSV, with no title and equally many cells in each row."
        ) from None


def _checked(name: str, cells: pl.DataFrame, row_numbers: pl.Series) -> Hierarchy:
    columns = [tidy for tidy in map(_tidy, cells) if tidy.count()]
    if len(columns) < 2:
        raise StepError(f"{name} needs rows with a value and then at least one wider label, such as: 41, 40-49, *")
    levels = pl.DataFrame({f"level {number}": column for number, column in enumerate(columns)})
    filled = levels.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    # A row that ends early keeps its last label.
    levels = levels.select(pl.coalesce(levels.columns[n::-1]) for n in range(levels.width)).filter(filled)
    row_numbers = row_numbers.filter(filled)
    for narrow, wide in zip(levels.columns, levels.columns[1:], strict=False):
        clashes = levels.with_row_index("row").with_columns(first=pl.col("row").first().over(narrow))
        clashes = clashes.filter(pl.col(wide).ne_missing(pl.col(wide).gather("first")))
        if clashes.height:
            one, other = row_numbers[clashes["first"][0]], row_numbers[clashes["row"][0]]
            raise StepError(
                f"{name}: rows {one} and {other} agree at {narrow} but not at {wide}, where the value is level 0."
                " Each row starts with its value, and each value or label must lead to one wider label on its right."
            )
    return Hierarchy(name, levels)


def _tidy(text: pl.Series) -> pl.Series:
    return text.alias("text").str.strip_chars().str.normalize("NFC").replace("", None)


def _look_up(wanted: pl.Series, known: pl.Series) -> pl.Series:
    rows = known.to_frame("key").with_row_index("row").unique("key", keep="first")
    return wanted.to_frame("key").join(rows, "key", "left", maintain_order="left")["row"]
