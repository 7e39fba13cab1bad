"""Files on the worker's own disk."""

import os
from pathlib import Path
from typing import Annotated

import polars as pl

from towpath.data import formats
from towpath.data.casting import TypeName, cast_columns
from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.several_files import one_schema, same_columns
from towpath.sdk import ORIGIN, Field, FilePath, Rows, Step, StepError

Types = Annotated[
    dict[str, TypeName] | None, Field(description="Column types. Without one, a cell of a text format stays text.")
]


class FileSettings(ReadSettings, WriteSettings):
    path: Annotated[FilePath, Field(description="A file, or for reading a glob such as `in/*.csv`.")]
    types: Types = None


SETTINGS = FileSettings


def read(settings: FileSettings, step: Step, name: str | None = None) -> Rows:
    paths = step.files(settings.path)
    folder = os.path.commonpath([path.parent for path in paths])
    names = [name or os.path.relpath(path, folder) for path in paths]
    step.report(files=len(paths))
    tables = (
        (label, _read_one(path, label, settings, step, (index, len(paths))))
        for index, (path, label) in enumerate(zip(paths, names, strict=True))
    )
    kinds = {formats.choose(label, settings.format).name for label in names}
    if len(paths) == 1:
        batches = next(tables)[1]
    elif kinds <= {"csv", "tsv"}:
        batches = same_columns(tables)
    else:
        # A key that no record of one JSON file has is only absent there.
        batches = one_schema(same_columns(tables, may_lack=kinds <= {"json", "jsonl"}), lambda: step.scratch)
    for batch in batches:
        yield cast_columns(batch, settings.types, step) if settings.types else batch


def _read_one(path: Path, name: str, settings: ReadSettings, step: Step, share: tuple[int, int]) -> Rows:
    base = step.origin(name, formats.choose(name, settings.format).unit)
    source = formats.Source(
        path,
        name,
        scratch=lambda: step.scratch,
        progress=lambda fraction: step.progress((share[0] + fraction) / share[1]),
        bad_record=lambda position, text, reason: step.reject_record(base + position, text, reason),
    )
    before = path.stat()
    for batch in formats.read(source, settings):
        yield batch.with_columns(pl.col(ORIGIN) + base) if base else batch
    # A file that was replaced or removed meanwhile has still been read whole.
    after = path.stat() if path.is_file() else before
    if after.st_ino == before.st_ino and (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
        raise StepError(f"{name} changed while it was read. Run it again when the file is complete.", retryable=True)


def write(batches: Rows, settings: FileSettings, step: Step, name: str | None = None) -> None:
    name = name or os.path.basename(settings.path)
    formats.choose(name, settings.format)
    with step.stage(settings.path) as file:
        formats.write(batches, file, name, settings, lambda: step.scratch)
