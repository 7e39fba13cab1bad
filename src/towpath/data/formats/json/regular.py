"""Splits records that all have the layout of the first into the source text of their values, by Polars' CSV parser.

The result is believed only if a pattern finds one valid JSON value in each cell, and each key is in its place.
"""

import json
import re
from typing import NamedTuple

import polars as pl

from towpath.sdk import ORIGIN

MIN_BYTES = 1 << 16
"""Less text does not repay compiling the patterns."""
_HEAD_BYTES = 1 << 16
_DEPTH = 3
"""Each level of nesting makes the pattern four times as large."""
_CELL, _ROW = "\x1f", "\x1e"  # JSON allows neither, not even in a string.
_HEX = "[0-9a-fA-F]"
_CODE_POINT = rf"(?:[0-9a-cefA-CEF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
_UNQUOTED = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null"


class Spacing(NamedTuple):
    """Patterns for the white space within a record, and for what stands between two records."""

    within: str
    between: str


LINES = Spacing(r"[ \t]*", r"\r?\n")
ITEMS = Spacing(r"[ \t\r\n]*", r",[ \t\r\n]*")


class _Layout(NamedTuple):
    start: int
    leads: dict[str, str]
    """For each key, the text from the value before, or from the opening brace, up to its own value."""
    end: str
    """From the last value to the next record's opening brace."""
    space: str


def split(text: bytes, spacing: Spacing) -> tuple[pl.DataFrame, int] | None:
    """A column for each key, and the bytes that the complete records took; None if any of them is irregular."""
    if len(text) < MIN_BYTES or not (layout := _layout(text[:_HEAD_BYTES].decode(errors="replace"), spacing)):
        return None
    opening, end = next(iter(layout.leads.values())).encode(), layout.end.encode()
    last = len(text) - len(end) if text.endswith(end) else text.rfind(end + opening)
    if last < 0 or not text.startswith(opening, layout.start):
        return None
    records = memoryview(text)[layout.start : last]
    try:
        values = _at_commas(records, layout)
        if values is None and _CELL.encode() not in text and _ROW.encode() not in text:
            values = _at_keys(records[len(opening) :], layout)
    except pl.exceptions.PolarsError:  # Text that is not UTF-8, or a row with too many cells.
        return None
    return None if values is None else (values, last + len(end))


def _layout(head: str, spacing: Spacing) -> _Layout | None:
    space = spacing.within
    member = re.compile(rf"([{{,]){space}({_string()}){space}:{space}")
    skip_value = json.JSONDecoder().raw_decode
    leads: dict[str, str] = {}
    at = start = head.find("{")
    if start < 0 or not re.fullmatch(space, head[:start]):
        return None
    while lead := member.match(head, at):
        key = json.loads(lead[2])
        if key in leads or key == ORIGIN or lead[1] != ("," if leads else "{"):
            return None
        leads[key] = lead[0]
        try:
            at = skip_value(head, lead.end())[1]
        except (ValueError, RecursionError):
            return None
    end = re.compile(rf"{space}\}}{space}{spacing.between}").match(head, at)
    return _Layout(start, leads, end[0], space) if leads and end else None


def _at_commas(records: memoryview, layout: _Layout) -> pl.DataFrame | None:
    """Flat records without a comma or a closing brace in any string are CSV as they stand."""
    leads = list(layout.leads.values())
    padding, gap = layout.end.split("}")
    string, colon = _string(without=",}"), leads[0].rpartition('"')[2]
    if not all(lead.endswith('"' + colon) for lead in leads):
        return None
    member = f"{layout.space}{string}{colon}(?:{string}|{_UNQUOTED})"
    text = b"".join((gap.encode(), records, padding.encode(), b"}"))
    if not _matches(pl.Series([text]), rf"(?:{gap}\{{{member}(?:,{member})*{padding}\}})*"):
        return None
    values = _values(text, ",", "}", (gap + "".join(leads)).split(","), layout)
    if values is None or not padding:
        return values
    return values.with_columns(pl.last().str.strip_suffix(padding))


def _at_keys(records: memoryview, layout: _Layout) -> pl.DataFrame | None:
    """Other records become CSV when each key is replaced by a separator and its number."""
    opening, *leads = layout.leads.values()
    tags = [f"{index}:" for index in range(len(leads))]
    text = pl.Series([bytes(records)]).cast(pl.String)
    text = text.str.replace_many([layout.end + opening, *leads], [_ROW, *(_CELL + tag for tag in tags)])
    value = _value(layout.space, _DEPTH)
    if not _matches(text, rf"{value}(?:(?:{_ROW}|{_CELL}[0-9]+:){value})*"):
        return None
    return _values(text.cast(pl.Binary).item(), _CELL, _ROW, ["", *tags], layout)


def _values(text: bytes, cell_end: str, row_end: str, prefixes: list[str], layout: _Layout) -> pl.DataFrame | None:
    """The last cells of each row without their prefixes; None if a row lacks a cell, or a cell its prefix."""
    schema = dict.fromkeys(map(str, range(len(prefixes))), pl.String)
    cells = pl.read_csv(text, has_header=False, schema=schema, separator=cell_end, eol_char=row_end, quote_char=None)
    keyed = list(zip(layout.leads, list(enumerate(prefixes))[-len(layout.leads) :], strict=True))
    in_place = cells.select(pl.nth(i).str.starts_with(prefix) for _, (i, prefix) in keyed)
    if any(column.sum() != cells.height for column in in_place):
        return None
    return cells.select(pl.nth(i).str.slice(len(prefix)).alias(key) for key, (i, prefix) in keyed)


def _matches(text: pl.Series, pattern: str) -> bool:
    return bool(text.cast(pl.String).str.contains(rf"\A{pattern}\z").all())


def _string(without: str = "") -> str:
    return rf'"(?:[^"\\\x00-\x1f{without}]|\\["\\/bfnrt]|\\u{_CODE_POINT})*"'


def _value(space: str, depth: int) -> str:
    if not depth:
        return f"(?:{_string()}|{_UNQUOTED})"
    item = _value(space, depth - 1) + space
    member = f"{_string()}{space}:{space}{item}"
    array, members = f"(?:{item}(?:,{space}{item})*)?", f"(?:{member}(?:,{space}{member})*)?"
    return rf"(?:{_value(space, 0)}|\[{space}{array}\]|\{{{space}{members}\}})"
