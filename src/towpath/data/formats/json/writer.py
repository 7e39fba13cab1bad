"""Rows as JSON objects, one on each line."""

from collections.abc import Iterator
from itertools import groupby

import polars as pl

from towpath.data.formats.contract import Target, WriteSettings
from towpath.data.formats.text import text_writer
from towpath.data.values import json_member, json_object
from towpath.sdk import Rows


def write_lines(batches: Rows, target: Target, settings: WriteSettings) -> None:
    write = text_writer(target, settings)
    for lines in _lines(batches):
        write(lines)


def write_array(batches: Rows, target: Target, settings: WriteSettings) -> None:
    write = text_writer(target, settings)
    before = "[\n"
    for lines in _lines(batches):
        write(before)
        write(lines[:-1].replace("\n", ",\n"))
        before = ",\n"
    write("[]\n" if before == "[\n" else "\n]\n")


def _lines(batches: Rows) -> Iterator[str]:
    for batch in batches:
        if not batch.height:
            continue
        if not batch.width:
            yield "{}\n" * batch.height
        elif all(map(_is_plain, batch.dtypes)):
            yield batch.write_ndjson()
        else:
            yield batch.select(json_object(_members(batch))).write_csv(include_header=False, quote_style="never")


def _is_plain(dtype: pl.DataType) -> bool:
    """Whether Polars' own JSON writer gives what `as_json` does."""
    return dtype in (pl.String, pl.Boolean, pl.Date, pl.Float64) or dtype.is_integer()


def _members(batch: pl.DataFrame) -> list[pl.Expr]:
    names, dtypes = batch.columns, batch.dtypes
    members = []
    for plain, indexes in groupby(range(batch.width), lambda index: _is_plain(dtypes[index])):
        if plain:
            encoded = pl.struct(pl.nth(list(indexes))).struct.json_encode()
            members.append(encoded.str.strip_prefix("{").str.strip_suffix("}"))
        else:
            members += [json_member(names[index], pl.nth(index), dtypes[index]) for index in indexes]
    return members
