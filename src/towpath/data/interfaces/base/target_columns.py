"""Fitting rows to a table's columns while they are staged, when a bad one can still be named or set aside.

A database would refuse such a value only when the run publishes, or would round or cut it without a word.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import polars as pl

from towpath.data.casting import Converted, TypeName, cast_columns, cast_values, cells, replace_columns, text_of
from towpath.data.values import as_json
from towpath.sdk import Step

Kind = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "time", "bytes", "json", "other"]

_CASTS: dict[Kind, TypeName] = {"float": "float", "boolean": "boolean", "date": "date", "timestamp": "timestamp"}
_VALUE = pl.col("value")
_NOT_A_NUMBER = "the table's column holds numbers, and this is none"
_OFFSET_INSIDE = "the table would drop this time's offset. Give it in UTC, or use a type with a time zone there"
_TOO_LONG_FOR_FOUR_BYTES = (
    "the table's column is a 4-byte float, which holds 6 or 7 digits. Round the number first, with `derive`,"
    " or make the column a double"
)


@dataclass(frozen=True)
class Target:
    """One column of a table. Values for the kind `other` are left to the database."""

    kind: Kind = "other"
    size: int | None = None
    """The most characters of a text, digits of a decimal or bits of an integer."""
    scale: int | None = None
    """The most decimals of a number or of a second."""
    unsigned: bool = False
    required: bool = False
    type_name: str = ""
    """As the database spells it."""
    keeps_spelling: bool = False
    """A timestamp that comes as text is checked, and stays as it is. Digits, as in 007, may be a code."""
    zoned: bool = False
    """A timestamp with a time zone."""
    float_bits: int | None = None
    """Of a column of floats, whichever kind has its values converted."""
    item: "Target | None" = None
    """For a list, or lists within lists: what the innermost hold."""
    members: "tuple[tuple[str | None, Target], ...]" = ()
    """For a struct, its fields by their names in lower case. For a map, its values under None."""


def fitted(rows: pl.DataFrame, targets: Mapping[str, Target], step: Step) -> pl.DataFrame:
    """Decimals, times and JSON come out as text, and timestamps in UTC without a zone."""
    cast = {
        name: each for name, each in targets.items() if not (each.keeps_spelling and rows.schema[name] == pl.String)
    }
    # Once cast, an integer can no longer be told from a float that was rounded anyway.
    narrowed = [name for name, each in cast.items() if each.kind == "float" and each.float_bits == 32]
    rows = replace_columns(rows, {name: _fit(cells(rows, name), targets[name]) for name in narrowed}, step)
    rows = cast_columns(rows, {name: _CASTS[each.kind] for name, each in cast.items() if each.kind in _CASTS}, step)
    rows = replace_columns(rows, {name: _fit(cells(rows, name), each) for name, each in targets.items()}, step)
    for name in (name for name, each in targets.items() if each.required):
        rows = step.reject(rows, rows[name].is_null(), column=name, reason="the table's column may not be empty")
    return rows


def _fit(values: pl.Series, target: Target) -> Converted:
    if target.float_bits:
        return Converted(values, _why_no_float(values, target))
    match target.kind:
        case "text" if target.size:
            long = _VALUE.str.len_chars() > target.size
            return _unless(text_of(values), {f"the table's column holds at most {target.size} characters": long})
        case "text":
            return Converted(text_of(values))
        case "integer":
            return _integer(values, target)
        case "decimal":
            return _decimal(_plain_number(values), target)
        case "timestamp" if values.dtype == pl.String:
            return _spelled_timestamp(values, target)
        case "timestamp":
            return _timestamp(values, target)
        case "time":
            long = _VALUE.str.contains(rf"\.[0-9]{{{target.scale or 0}}}0*[1-9]")
            zoned = _VALUE.str.contains(r":[0-9.]+ ?(Z|[+-][0-9:]+)$")
            return _unless(text_of(values), {_too_fine(target): long, "the table's column holds no time zone": zoned})
        case "bytes" if values.dtype != pl.Binary:
            text = text_of(values)
            decoded = text.str.decode("base64", strict=False)
            bad = pl.lit(decoded.is_null() & text.is_not_null())
            return _unless(decoded, {"text for a column of bytes must be Base64": bad})
        case "json" if values.dtype != pl.String:
            return Converted(values.to_frame().select(value=as_json(_VALUE, values.dtype)).to_series())
        case "other" if (target.item or target).members:
            return _members(values, target)
        case "other" if target.item and _is_checked_inside(target.item):
            return _items(values, target.item)
    return Converted(values)


def _items(values: pl.Series, target: Target) -> Converted:
    """They are only checked. The database converts the list, or the text that spells one."""
    items = values.to_frame("value").with_row_index("row")
    if not isinstance(values.dtype, pl.List | pl.Array):
        # PostgreSQL puts an array's bounds before it, unless they are the usual ones.
        text = text_of(values).str.replace(r"^[\[\]0-9:-]+=", "")
        items = items.with_columns(value=text.str.extract_all(r"""[^\[\]{},"'\s][^\[\]{},"']*"""))
    while isinstance(items.schema["value"], pl.List | pl.Array):
        items = items.filter(_VALUE.is_not_null()).explode("value", empty_as_null=False)
    if items.schema["value"] == pl.String:
        items = items.filter(_VALUE.str.strip_chars().str.to_lowercase() != "null")
    elif target.kind == "timestamp" and items.schema["value"] != pl.Datetime:
        return Converted(values)
    if items.is_empty() or (reasons := _faults_inside(items["value"], target)) is None:
        return Converted(values)
    return _with_faults(values, items.select("row", reason=reasons))


def _members(values: pl.Series, target: Target) -> Converted:
    """They are only checked. Text that is not JSON is left to the database."""
    found: dict[Target | None, list[tuple[int, str]]] = defaultdict(list)
    for row, text in enumerate(text_of(values)):
        with suppress(ValueError):
            for own, leaf in _leaves(json.loads(text or "null", parse_float=str, parse_int=str), target):
                found[own].append((row, leaf))
    faults = [pl.DataFrame(schema={"row": pl.UInt32, "reason": pl.String})]
    for own, leaves in found.items():
        items = pl.DataFrame(leaves, {"row": pl.UInt32, "value": pl.String}, orient="row")
        if own is None:
            faults.append(items.select("row", reason=pl.lit("the table's struct lacks one of the value's fields")))
        elif _is_checked_inside(own) and (reasons := _faults_inside(items["value"], own)) is not None:
            faults.append(items.select("row", reason=reasons))
    return _with_faults(values, pl.concat(faults))


def _leaves(value: object, target: Target | None) -> Iterator[tuple[Target | None, str]]:
    """Each value inside, with its target, or with None if the table has no place for it."""
    if target is None:
        yield from [] if value is None else [(None, "")]
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, target.item or target)
    elif isinstance(value, dict) and (members := dict(target.members)):
        for name, member in value.items():
            yield from _leaves(member, members.get(None) or members.get(name.lower()))
    elif isinstance(value, str):
        yield target, value


def _is_checked_inside(target: Target) -> bool:
    return bool(target.float_bits) or target.kind in ("integer", "decimal", "time", "timestamp")


def _faults_inside(items: pl.Series, target: Target) -> pl.Series | None:
    reasons = _fit(items, target).reasons
    if target.kind != "timestamp" or target.zoned or items.dtype != pl.String:
        return reasons
    # The database gets the text as it is, and would drop the offset instead of converting the time.
    shifted = _VALUE.str.contains(r":[0-9.,]+\s*[A-Z]*[+-][0:]*[1-9][0-9:]*\s*$")
    dropped = _unless(items, {_OFFSET_INSIDE: shifted}).reasons
    return dropped if reasons is None else reasons.fill_null(dropped)


def _with_faults(values: pl.Series, faults: pl.DataFrame) -> Converted:
    bad = faults.drop_nulls().unique("row", keep="first")
    return Converted(
        values, pl.repeat(None, len(values), dtype=pl.String, eager=True).scatter(bad["row"], bad["reason"])
    )


def _unless(values: pl.Series, faults: Mapping[str, pl.Expr]) -> Converted:
    reasons = pl.coalesce(pl.when(bad).then(pl.lit(reason)) for reason, bad in faults.items())
    return Converted(values, values.to_frame("value").select(reasons).to_series())


def _plain_number(values: pl.Series) -> pl.Series:
    """As text without an exponent."""
    text = text_of(values.cast(pl.Int8) if values.dtype == pl.Boolean else values).str.strip_chars()
    scientific = text.filter(text.str.contains(r"^[+-]?[0-9]+\.?[0-9]*[eE][+-]?[0-9]{1,3}$")).unique()
    return text.replace({each: f"{Decimal(each):f}" for each in scientific}) if len(scientific) else text


def _integer(values: pl.Series, target: Target) -> Converted:
    bits, faults = target.size or 64, {}
    least = 0 if target.unsigned else -(2 ** (bits - 1))
    most = least + 2**bits - 1
    whole = values.cast(pl.Int128, strict=False) if values.dtype.is_integer() or values.dtype == pl.String else None
    if whole is None or whole.null_count() > values.null_count():
        text = _plain_number(values)
        whole = text.str.replace(r"\.0*$", "").cast(pl.Int128, strict=False)
        faults["the table's column holds whole numbers, and this is none"] = pl.lit(whole.is_null() & ~text.is_null())
    outside = ~_VALUE.is_between(pl.lit(least, pl.Int128), pl.lit(most, pl.Int128))
    reasons = _unless(whole, faults | {f"the table's column holds numbers from {least} to {most}": outside}).reasons
    return Converted(whole.cast(pl.UInt64 if target.unsigned else pl.Int64, strict=False), reasons)


def _why_no_float(values: pl.Series, target: Target) -> pl.Series | None:
    """A number fits if it reads back as it was, as 0.1 does. What is no number is left to the database."""
    if values.dtype in (pl.Float32, pl.Float64 if target.float_bits == 64 else pl.Float32) and target.scale is None:
        return None
    wide = values if values.dtype == pl.Float64 else text_of(values).str.strip_chars().cast(pl.Float64, strict=False)
    faults = {}
    if target.scale is not None:
        rounded = f"the table's column holds {target.scale} decimals. Round the number first, with `derive`"
        faults[rounded] = pl.lit(_plain_number(wide).str.contains(rf"\.[0-9]{{{target.scale}}}0*[1-9]"))
    if target.float_bits == 32:
        narrow = _VALUE.cast(pl.Float32)
        reads_back = narrow.cast(pl.String).cast(pl.Float64) == _VALUE
        if not values.dtype.is_float():  # 123456790 reads back as 1.2345679e8, and is stored as 123456792.
            reads_back &= pl.lit(~text_of(values).str.contains(r"^\s*[+-]?[0-9]+(\.0*)?\s*$"))
        faults[_TOO_LONG_FOR_FOUR_BYTES] = (narrow.cast(pl.Float64) != _VALUE) & ~reads_back
    else:
        lost = cast_values(values, "float").values.is_null() & wide.is_finite()
        faults["a float cannot hold this number. Make the table's column a decimal, or text"] = pl.lit(lost)
    return _unless(wide, faults).reasons


def _decimal(text: pl.Series, target: Target) -> Converted:
    faults = {_NOT_A_NUMBER: ~_VALUE.str.contains(r"^([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)|NaN|-?Infinity)$")}
    if target.size and 0 <= (scale := target.scale or 0) <= target.size:
        whole = target.size - scale
        large = _VALUE.str.contains(rf"^[+-]?0*[1-9][0-9]{{{whole}}}")
        fine = _VALUE.str.contains(rf"\.[0-9]{{{scale}}}0*[1-9]")
        faults[f"the table's column holds {whole} digits before the point"] = large
        faults[f"the table's column holds {scale} decimals. Round the number first, with `derive`"] = fine
    return _unless(text, faults)


def _timestamp(values: pl.Series, target: Target) -> Converted:
    if getattr(values.dtype, "time_zone", None):
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return _unless(values, {_too_fine(target): _VALUE.dt.nanosecond() % 10 ** (9 - (target.scale or 0)) != 0})


def _spelled_timestamp(text: pl.Series, target: Target) -> Converted:
    # The cast stops at microseconds.
    to_cast = text.str.replace(r"(\.[0-9]{6})[0-9]{1,3}", "$1") if target.scale == 9 else text
    moments = cast_values(to_cast, "timestamp")
    reasons = _timestamp(moments.values, target).reasons
    if moments.reasons is not None:
        reasons = moments.reasons.fill_null(reasons)
    return Converted(text.str.strip_chars().set(moments.values.is_null(), None), reasons)


def _too_fine(target: Target) -> str:
    return f"the table's column holds {target.scale or 0} decimals of a second. Cut the rest off with `format_dates`"
