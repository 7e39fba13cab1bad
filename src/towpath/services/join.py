"""Putting tables side by side. The right one is held in memory, and the left one streams past it."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Literal

import polars as pl

from towpath.data.casting import cells
from towpath.data.columns import find, fold, visible
from towpath.data.common_types import as_type, common_type
from towpath.data.join_keys import comparable
from towpath.sdk import ORIGIN, Column, Field, Rows, Step, StepError, service

_BATCH_ROWS = 100_000


@service(
    raw=True,
    column_use=lambda settings: "all" if settings.get("suffix") else "named",
    limitations=[
        "The right input must fit in memory, so put the larger one first in `from`.",
        "Text keys match exactly: Ann and ann differ, and so do 7 and 07. Use `clean` or `cast` first.",
        "A blank key matches nothing, not even another blank.",
        "Rows keep the order of the left input, then of the right. Right rows without a match come last.",
        "With `many_to_many`, a key gives a row for every pair, and that can exhaust memory.",
    ],
    example={"keys": {"customer_id": "id"}, "how": "left"},
    reports=["unmatched_left", "unmatched_right"],
)
def join(
    left: Rows,
    right: pl.DataFrame,
    *,
    keys: Annotated[
        Annotated[list[Column], Field(min_length=1)] | Annotated[dict[Column, Column], Field(min_length=1)],
        Field(description="The columns to match: names that both inputs have, or `left name: right name` pairs."),
    ],
    how: Annotated[
        Literal["left", "inner", "right", "full", "semi", "anti"],
        Field(
            description="Whose rows stay without a match: `left`, `right`, both (`full`) or neither (`inner`)."
            " `semi` and `anti` add no columns, and keep the left rows that have a match, or that have none."
        ),
    ] = "left",
    suffix: Annotated[
        str | None, Field(description="Added to the name of each right column that the left input has too.")
    ] = None,
    keys_as_text: Annotated[
        bool, Field(description="Compare keys by their text, so that the number 7 matches the text 7.")
    ] = False,
    many_to_many: Annotated[
        bool, Field(description="Allow a key that is repeated in both inputs, and give a row for every pair.")
    ] = False,
    step: Step,
) -> Rows:
    """Add the columns of a second input to the rows whose keys match."""
    first = next(left)
    names = list(keys.items()) if isinstance(keys, dict) else [(key, key) for key in keys]
    pairs = [(_key(ours, first, step.inputs[0]), _key(theirs, right, step.inputs[1])) for ours, theirs in names]
    filters = how in ("semi", "anti")
    added = {} if filters else _added_columns(first, right, pairs, suffix)
    lookup = _Lookup(right, pairs, keys_as_text=keys_as_text, once_each=filters, many_to_many=many_to_many)
    # Only a row from the right alone puts one of its keys into a left column.
    keeps_right = how in ("right", "full")
    key_types = {a: common_type([first.schema[a], right.schema[b]]) for a, b in pairs if keeps_right}
    extra = pl.DataFrame({new: right[old] for old, new in added.items()}).rechunk()

    def widened(rows: pl.DataFrame, right_rows: pl.Series) -> pl.DataFrame:
        rows = rows.with_columns(as_type(rows[key], dtype) for key, dtype in key_types.items())
        return rows.hstack(extra[right_rows]) if added else rows

    unmatched_left = 0
    # Each look-up costs a pass over the right keys, so it is made for at least as many left rows.
    for rows in _at_least(right.height, chain([first], left)):
        matches = lookup.matches(rows)
        unmatched_left += matches["right"].null_count()
        if how == "anti":
            matches = matches.filter(pl.col("right").is_null())
        elif how not in ("left", "full"):
            matches = matches.drop_nulls()
        for some in _slices(matches):
            yield widened(_at(rows, some["left"]), some["right"])

    unmatched = lookup.unmatched()
    if keeps_right:
        for some in _slices(unmatched.to_frame("right")):
            alone = right[some["right"]]
            known = [alone[theirs].alias(ours) for ours, theirs in dict(pairs).items()]
            known += [alone[ORIGIN]] if ORIGIN in first.columns and ORIGIN in right.columns else []
            nowhere = some["right"].clear(some.height)
            yield widened(first[nowhere].with_columns(known), some["right"])
    step.report(unmatched_left=unmatched_left, unmatched_right=unmatched.len())
    if unmatched_left or unmatched.len():
        step.log(f"Rows without a match: {unmatched_left:,} on the left, {unmatched.len():,} on the right.")


class _Lookup:
    """The right input's keys, and which of them have been matched so far."""

    def __init__(
        self,
        right: pl.DataFrame,
        pairs: list[tuple[str, str]],
        *,
        keys_as_text: bool,
        once_each: bool,
        many_to_many: bool,
    ) -> None:
        self._pairs, self._as_text = pairs, keys_as_text
        self._kinds: list[set[str]] = [set() for _ in pairs]
        keys = self._comparable(right, side=1)
        self._on = keys.columns
        row = pl.col("right")
        # The first row with a key stands for all that have it.
        is_unique = keys.lazy().unique().select(pl.len()).collect().item() == keys.height
        keys = keys.with_row_index("right").with_columns(group=row if is_unique else row.min().over(self._on))
        self._groups = keys["group"]
        self._keys = (keys.filter(row == pl.col("group")) if once_each else keys).drop("group").drop_nulls()
        self._forbids_repeats = not (many_to_many or once_each)
        self._repeated = pl.repeat(False, right.height, eager=True) if is_unique else self._groups.is_duplicated()
        self._matched = pl.repeat(False, right.height, eager=True)

    def matches(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The positions `left` and `right` of each matching pair, with null on the right for a row that has none."""
        keys = self._comparable(rows, side=0).with_row_index("left")
        if self._forbids_repeats and self._repeated.any():
            self._refuse_many_to_many(keys)
        matches = keys.join(self._keys, on=self._on, how="left", maintain_order="left_right").select("left", "right")
        self._matched.scatter(matches["right"].drop_nulls(), True)
        return matches

    def unmatched(self) -> pl.Series:
        return (~self._matched.gather(self._groups)).arg_true()

    def _refuse_many_to_many(self, keys: pl.DataFrame) -> None:
        """Before the join, whose result could be too large to hold."""
        row = pl.col("right")
        stands_for_several = (row == pl.lit(self._groups).gather(row)) & pl.lit(self._repeated).gather(row)
        hits = keys.join(self._keys.filter(stands_for_several), on=self._on)["right"]
        if hits.is_duplicated().any() or self._matched.gather(hits).any():
            raise StepError(
                "A key is repeated in both inputs, so its rows would multiply. Add a column to `keys`, `deduplicate`"
                " one input, or set `many_to_many: true` to get every pair."
            )

    def _comparable(self, rows: pl.DataFrame, *, side: int) -> pl.DataFrame:
        columns = {}
        for index, pair in enumerate(self._pairs):
            columns[str(index)], kinds = comparable(cells(rows, pair[side]), as_text=self._as_text)
            self._kinds[index] |= kinds
            if len(self._kinds[index]) > 1:
                raise StepError(
                    f"The keys '{pair[0]}' and '{pair[1]}' hold {' and '.join(sorted(self._kinds[index]))}, which never"
                    " match. `cast` them to one type, or set `keys_as_text: true` to compare their text."
                )
        return pl.DataFrame(columns)


def _key(name: str, table: pl.DataFrame, source: str) -> str:
    try:
        return find(name, table.columns)
    except StepError as error:
        raise StepError(f"In the input '{source}': {error}") from None


def _added_columns(
    left: pl.DataFrame, right: pl.DataFrame, pairs: list[tuple[str, str]], suffix: str | None
) -> dict[str, str]:
    """The name in the result of each right column that is no key."""
    taken = set(map(fold, left.columns))
    others = [column for column in visible(right.columns) if all(column != key for _, key in pairs)]
    clashing = [column for column in others if fold(column) in taken]
    if clashing and not suffix:
        raise StepError(
            f"Both inputs have {', '.join(map(repr, clashing))}. Set `suffix`, such as _right, to keep both;"
            " or `drop` or `rename` first."
        )
    renamed = {column: f"{column}{suffix}" for column in clashing}
    taken |= set(map(fold, others))
    for name in renamed.values():
        if fold(name) in taken:
            raise StepError(f"With this `suffix`, two columns would be called '{name}'. Choose another.")
    return {column: renamed.get(column, column) for column in others}


def _at_least(height: int, batches: Rows) -> Rows:
    waiting: list[pl.DataFrame] = []
    missing = height
    for batch in batches:
        waiting.append(batch)
        missing -= batch.height
        if missing <= 0:
            yield pl.concat(waiting)
            waiting, missing = [], height
    if waiting:
        yield pl.concat(waiting)


def _at(rows: pl.DataFrame, positions: pl.Series) -> pl.DataFrame:
    """Mostly each row is there once, and then none needs copying."""
    is_run = len(positions) and (positions.diff() == 1).all()
    return rows.slice(positions[0], len(positions)) if is_run else rows[positions]


def _slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """At least one, so that an empty result still has its columns."""
    return frame.iter_slices(_BATCH_ROWS) if frame.height else iter([frame])
