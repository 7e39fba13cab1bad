"""The jobs on the error store's files: searching them, and making them rows again."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from towpath import bitsets
from towpath.data.casting import exactly
from towpath.data.columns import find, match
from towpath.data.values import JSON
from towpath.errors import StepError
from towpath.jobs import ErrorStoreJob, GatherRejects, Part, RejectChoice, ShowRejects, SiftRejects
from towpath.runner.origins import Origins
from towpath.runner.rejects import POSITION, SOURCE, Shape, typed_rows
from towpath.runner.tables import write_table
from towpath.sdk import ORIGIN, Rows
from towpath.sdk.step import BYTES
from towpath.spool import Spool, typed_key

LAYOUT = "__towpath_layout"
_MOST_REASONS = 50
Cells = dict[str, str | None]


class _Line(msgspec.Struct, gc=False):
    step: str
    source: str | None
    position: int | None
    column: str | None
    reason: str
    row: msgspec.Raw


_decode_line = msgspec.json.Decoder(_Line).decode
_decode_cells = msgspec.json.Decoder(Cells).decode


def do(job: ErrorStoreJob, spool: Spool) -> Any:
    files = _Files(spool)
    if isinstance(job, SiftRejects):
        return _sift(job, files)
    if isinstance(job, ShowRejects):
        return spool.put(job.key, msgspec.json.encode([list(_shown(each, files)) for each in job.choices]))
    assert isinstance(job, GatherRejects)
    for choice in job.choices:
        files.require(typed_key(choice.key))
    if not job.folders:
        return [_form(each, files) for each in job.choices]
    return [_gather(each, files, folder) for each, folder in zip(job.choices, job.folders, strict=True)]


class _Files:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.correction = cache(lambda key: _decode_cells(spool.get(key)))

    def require(self, key: str) -> None:
        if not self.spool.exists(key):
            raise StepError(f"The spool lacks {key}. Restore it from a backup, or discard these records.")

    def lines(self, choice: RejectChoice) -> Iterator[tuple[int, _Line]]:
        self.require(choice.key)
        with self.spool.open(choice.key) as file:
            following = 0
            for index in bitsets.indexes(bitsets.unpack(choice.members)):
                yield index, _decode_line(next(file if index == following else islice(file, index - following, None)))
                following = index + 1

    def corrections(self, choice: RejectChoice) -> dict[int, list[Cells]]:
        members, by_index = bitsets.unpack(choice.members), defaultdict(list)
        for corrected, key in choice.corrections:
            for index in bitsets.indexes(bitsets.unpack(corrected) & members):
                by_index[index].append(self.correction(key))
        return dict(by_index)


def _corrected(cells: Cells, corrections: list[Cells]) -> Cells:
    names = list(cells)
    return cells | {match(name, names) or name: value for each in corrections for name, value in each.items()}


def _sift(job: SiftRejects, files: _Files) -> tuple[list[bytes], list[tuple[str, str | None, str, int]]]:
    source, column, reason, text = (each.casefold() for each in (job.source, job.column, job.reason, job.text))

    @cache
    def fits(its_source: str | None, its_column: str | None, its_reason: str) -> bool:
        names_fit = source in (its_source or "").casefold() and column in ("", (its_column or "").casefold())
        return names_fit and reason in its_reason.casefold()

    matches, reasons = [], Counter[tuple[str, str | None, str]]()
    for choice in job.choices:
        found, corrections = [], files.corrections(choice) if text else {}
        for index, line in files.lines(choice):
            if not fits(line.source, line.column, line.reason):
                continue
            if text:
                cells = _decode_cells(line.row)
                cells = _corrected(cells, corrections[index]) if index in corrections else cells
                if text not in "\0".join(filter(None, cells.values())).casefold():
                    continue
            found.append(index)
            reasons[line.step, line.column, line.reason] += 1
        matches.append(bitsets.pack(bitsets.of(found, found[-1] + 1) if found else 0))
    return matches, [(*each, count) for each, count in reasons.most_common(_MOST_REASONS)]


def _shown(choice: RejectChoice, files: _Files) -> Iterator[dict[str, Any]]:
    corrections = files.corrections(choice)
    for index, line in files.lines(choice):
        cells = _decode_cells(line.row)
        shown = {name: getattr(line, name) for name in ("source", "position", "column", "reason")}
        corrected = {"row": _corrected(cells, corrections[index]), "original": cells} if index in corrections else {}
        yield shown | {"row": cells} | corrected


def _form(choice: RejectChoice, files: _Files) -> str:
    """The same for choices that can be one table without a row gaining a column or changing a type."""
    forms = set[object]()
    for shape, rows in _chosen(choice, files):
        forms |= {_kind(shape, rows), *map(_keys, rows["text"] if shape.layout == {} else ())}
    return sha256(str(sorted(map(str, forms))).encode()).hexdigest()


def _keys(text: str | None) -> tuple[str, ...] | None:
    try:
        return tuple(msgspec.json.decode(text or "", type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, RecursionError):
        return None


def _gather(choice: RejectChoice, files: _Files, folder: str) -> list[tuple[int, Part]]:
    """A table for each input of the step and each form of row."""
    origins, parts = Origins(), []
    start_of = cache(lambda name, unit: origins.register((name, unit)))

    def batches(wanted: tuple[int, str]) -> Rows:
        for shape, rows in _chosen(choice, files):
            if _kind(shape, rows) == wanted:
                sources = rows[SOURCE].fill_null("the error store")
                starts = {name: start_of(name, shape.unit) for name in sources.unique()}
                origin = sources.replace_strict(starts, return_dtype=pl.UInt64) + rows[POSITION].fill_null(0)
                yield rows.drop(SOURCE, POSITION).with_columns(origin.alias(ORIGIN))

    kinds = dict.fromkeys(_kind(shape, rows) for shape, rows in _chosen(choice, files))
    for number, kind in enumerate(kinds):
        parts.append((kind[0], write_table(batches(kind), files.spool, f"{folder}/replay-{number}.rows", origins)))
    return parts


def _kind(shape: Shape, rows: pl.DataFrame) -> tuple[int, str]:
    return shape.input, str(rows.schema)


def _chosen(choice: RejectChoice, files: _Files) -> Iterator[tuple[Shape, pl.DataFrame]]:
    members = bitsets.unpack(choice.members)
    flags = _flags(members)
    corrections = [(_flags(bitsets.unpack(each)), files.correction(key)) for each, key in choice.corrections]
    for first, shape, rows in typed_rows(files.spool, choice.key, members):
        chosen = _mask(flags, first, rows.height)
        rows = rows.filter(chosen)
        for its_flags, cells in corrections:
            if (mask := _mask(its_flags, first, len(chosen)).filter(chosen)).any():
                rows = _with_cells(rows, mask, cells)
        if shape.layout is not None:
            rows = rows.with_columns(pl.lit(msgspec.json.encode(shape.layout).decode()).alias(LAYOUT))
        yield shape, rows


def _flags(members: int) -> bytes:
    return f"{members:b}"[::-1].encode()


def _mask(flags: bytes, first: int, height: int) -> pl.Series:
    return pl.Series(list(flags[first : first + height].ljust(height, b"0")), dtype=pl.UInt8) == ord("1")


def _with_cells(rows: pl.DataFrame, mask: pl.Series, cells: Cells) -> pl.DataFrame:
    names = [name for name in rows.columns if name not in (SOURCE, POSITION, BYTES)]
    for name, text in cells.items():
        old = rows.get_column(find(name, names))
        if old.dtype == JSON:
            new = _as_json(text, old.ext.storage()).zip_with(mask, old.ext.storage()).ext.to(JSON)
        else:
            new = _typed(text, old).new_from_index(0, len(old)).zip_with(mask, old)
        rows = rows.with_columns(new.alias(old.name))
    if BYTES in rows.columns:  # The text now counts, in place of the bytes that it was made from.
        rows = rows.with_columns(pl.when(~mask).then(pl.col(BYTES)).alias(BYTES))
    return rows


def _typed(text: str | None, old: pl.Series) -> pl.Series:
    if text is None or old.dtype == pl.String:
        return pl.Series([text], dtype=old.dtype)
    if not text.strip():
        return pl.Series([None], dtype=old.dtype)
    if (value := exactly(text, old.dtype)) is None:
        kind = old.dtype.base_type().__name__.lower()
        raise StepError(f"The column '{old.name}' reaches the step as {kind}, which cannot hold the new value.")
    return value


def _as_json(text: str | None, old: pl.Series) -> pl.Series:
    """A string stays one. In place of any other value, text that is JSON stands for itself."""
    quoted = msgspec.json.encode(text).decode()
    try:
        bare = bytes(msgspec.json.decode(text or quoted, type=msgspec.Raw)).decode()
    except msgspec.DecodeError:
        bare = quoted
    return pl.select(pl.when(old.str.starts_with('"')).then(pl.lit(quoted)).otherwise(pl.lit(bare))).to_series()
