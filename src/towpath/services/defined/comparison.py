"""How the rows at a step differ from those that a test expects. Cells are compared as a text file shows them."""

from collections import Counter
from itertools import islice
from typing import Any

import polars as pl

from towpath.data.columns import all_as_text
from towpath.data.values import JSON
from towpath.sdk import Step, service

_SHOWN = 20

Row = tuple[str, ...]


@service(raw=True)
def compare(actual: pl.DataFrame, expected: pl.DataFrame, *, ordered: bool, step: Step) -> None:
    got, wanted = _texts(actual), _texts(expected)
    if not (got.width and wanted.width):  # The JSON [] says nothing about columns.
        columns = got.columns or wanted.columns
        got, wanted = (each if each.width else pl.DataFrame(schema=columns) for each in (got, wanted))
    shared = [name for name in wanted.columns if name in got.columns]
    found: dict[str, Any] = {
        "missing_columns": [name for name in wanted.columns if name not in shared],
        "unexpected_columns": [name for name in got.columns if name not in shared],
    }
    got_rows, wanted_rows = (list(zip(*(each[name] for name in shared), strict=True)) for each in (got, wanted))
    missing, unexpected = _without(wanted_rows, got_rows), _without(got_rows, wanted_rows)
    if ordered and not (missing or unexpected):
        moved = (n for n, (one, other) in enumerate(zip(got_rows, wanted_rows, strict=True), 1) if one != other)
        found["out_of_order_at"] = next(moved, None)
    if missing or unexpected or any(found.values()):
        found |= {"columns": shared, "missing_count": len(missing), "unexpected_count": len(unexpected)}
        for name, rows in (("missing", missing), ("unexpected", unexpected)):
            found[name] = [{"position": position, "cells": cells} for position, cells in islice(rows.items(), _SHOWN)]
        step.keep("difference", found)


def _texts(rows: pl.DataFrame) -> pl.DataFrame:
    """CSV tells no blank from an empty text, and the spaces between JSON values mean nothing."""
    compact = (
        pl.nth(index).ext.storage().str.replace_all(r'("(?:[^"\\]|\\.)*")|\s+', "$1").ext.to(JSON)
        for index, dtype in enumerate(rows.dtypes)
        if dtype == JSON
    )
    return all_as_text(rows.with_columns(compact)).fill_null("")


def _without(rows: list[Row], others: list[Row]) -> dict[int, Row]:
    """By position, those for which none of the others is left."""
    left, surplus = Counter(others), {}
    for position, row in enumerate(rows, 1):
        left[row] -= 1
        if left[row] < 0:
            surplus[position] = row
    return surplus
