"""Rows as JSON objects, one on each line."""

import io
from itertools import groupby
from typing import BinaryIO

import polars as pl

from towpath.data.formats.contract import Target, WriteSettings
from towpath.data.formats.text import is_utf8, utf8_writer
from towpath.data.values import json_member, json_object
from towpath.sdk import Rows


def write_lines(batches: Rows, target: Target, settings: WriteSettings) -> None:
    write = utf8_writer(target, settings)
    for batch in batches:
        if is_utf8(settings):
            _write_objects(batch, target.file)
        else:
            write(_lines(batch))


def write_array(batches: Rows, target: Target, settings: WriteSettings) -> None:
    write = utf8_writer(target, settings)
    before = b"[\n"
    for lines in filter(None, map(_lines, batches)):
        write(before)
        write(memoryview(lines.replace(b"\n", b",\n"))[:-2])
        before = b",\n"
    write(b"[]\n" if before == b"[\n" else b"\n]\n")


def compact_array(batch: pl.DataFrame) -> bytes:
    """The objects of `write_array` without its line ends, at under half its cost for a small batch."""
    if batch.height and batch.width and all(map(_is_plain, batch.dtypes)):
        batch.write_json(file := io.BytesIO())
        return file.getvalue()
    return b"[%b]" % _lines(batch)[:-1].replace(b"\n", b",")


def as_objects(batch: pl.DataFrame) -> pl.Series:
    """The lines that `write_lines` would write, without their ends."""
    if not batch.width:
        return pl.repeat("{}", batch.height, eager=True)
    if all(map(_is_plain, batch.dtypes)):
        return batch.to_struct().struct.json_encode()
    return batch.select(json_object(_members(batch))).to_series()


def _lines(batch: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    _write_objects(batch, file)
    return file.getvalue()


def _write_objects(batch: pl.DataFrame, file: BinaryIO) -> None:
    if not batch.height or not batch.width:
        file.write(b"{}\n" * batch.height)
    elif all(map(_is_plain, batch.dtypes)):
        batch.write_ndjson(file)
    else:
        as_objects(batch).to_frame().write_csv(file, include_header=False, quote_style="never")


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
