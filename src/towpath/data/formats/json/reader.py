"""JSON objects as rows. Any record may bring a new key or type, so no row leaves before the last is parsed."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import accumulate

import polars as pl

from towpath.data.formats.batches import Backlog, origins, rows_per_batch, without_values
from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.json.kinds import Kind, kinds_in, typed
from towpath.data.formats.json.records import from_document, from_lines, too_deep
from towpath.data.formats.limits import MAX_NESTING, check_columns, check_sparseness
from towpath.data.formats.overlap import ahead
from towpath.data.formats.text import utf8_chunks
from towpath.data.values import on_one_line
from towpath.sdk import ORIGIN, Rows

_PARSING_SHARE = 0.7


def read_document(source: Source, settings: ReadSettings) -> Rows:
    return settle_types(from_document(_chunks(source, settings), source, settings), source, "record")


def read_lines(source: Source, settings: ReadSettings) -> Rows:
    return settle_types(from_lines(_chunks(source, settings), source, settings), source, "line")


def _chunks(source: Source, settings: ReadSettings) -> Iterator[bytes]:
    return utf8_chunks(replace(source, progress=lambda done: source.progress(done * _PARSING_SHARE)), settings)


def settle_types(parsed: Rows, source: Source, unit: str) -> Rows:
    """From columns of JSON source text to rows whose columns have one type throughout."""
    kinds: dict[str, Kind] = {}
    unused: set[str] = set()
    records = values = 0
    with closing(Backlog(source.scratch)) as backlog:
        for sources in parsed:
            keys = sources.columns[:-1]
            records += sources.height
            values += sum(len(column) - column.null_count() for column in sources) - sources.height
            unused = unused if kinds else set(source.unused(keys))
            sources = without_values(sources, keys, unused)
            found = dict.fromkeys(keys, Kind.ABSENT) | kinds_in(_only(sources, set(keys) - unused))
            for key in kinds | found:
                earlier = kinds.get(key, Kind.ABSENT if len(backlog) else Kind(0))
                kinds[key] = earlier | found.get(key, Kind.ABSENT)
            check_columns(len(kinds), source.name)
            check_sparseness(len(kinds), records, values, source.name)
            for key in (key for key in found if Kind.OTHER in found[key]):
                _check_nesting(sources[key].alias("text"), sources[ORIGIN], f"{source.name}, {unit}")
            backlog.add(sources)
        if not len(backlog):
            yield origins([]).to_frame()
        for done, sources in enumerate(ahead(iter(backlog)) if len(backlog) > 1 else backlog, 1):
            source.progress(_PARSING_SHARE + (1 - _PARSING_SHARE) * done / len(backlog))
            for part in sources.iter_slices(rows_per_batch(len(kinds))):
                yield _typed_batch(part, kinds, unused, indented=unit != "line")


def _only(sources: pl.DataFrame, keys: set[str]) -> pl.DataFrame:
    return pl.DataFrame({column.name: column for column in sources if column.name in keys})


def _check_nesting(texts: pl.Series, positions: pl.Series, where: str) -> None:
    long = texts.str.len_bytes() >= 2 * MAX_NESTING
    if not long.any():
        return
    brackets = texts.filter(long).str.replace_all(r'(?:"(?:[^"\\]|\\.)*"|[^"\[\]{}])+', "")
    for position, marks in zip(positions.filter(long), brackets, strict=True):
        if (
            len(marks) >= 2 * MAX_NESTING
            and max(accumulate(1 if mark in "[{" else -1 for mark in marks)) >= MAX_NESTING
        ):
            raise too_deep(f"{where} {position}")


def _typed_batch(sources: pl.DataFrame, kinds: dict[str, Kind], unused: set[str], *, indented: bool) -> pl.DataFrame:
    indexes = {key: index for index, key in enumerate(sources.columns)}
    columns = []
    for key, kind in kinds.items():
        if key in unused:
            columns.append(pl.lit(None).alias(key))
            continue
        text = pl.nth(indexes[key]) if key in indexes else pl.repeat(None, pl.len(), dtype=pl.String)
        columns.append(typed(on_one_line(text) if indented and Kind.OTHER in kind else text, kind).alias(key))
    return sources.select(*columns, pl.last())
