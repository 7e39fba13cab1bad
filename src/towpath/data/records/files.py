"""Files as bytes. They travel between steps as batches of one row each, so stages and the spool need know no more."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from towpath.data.formats import compression
from towpath.data.formats.contract import Download, FormatSettings, Source
from towpath.data.several_files import unchanged
from towpath.sdk import Rows, Step, StepError
from towpath.sdk.step import BYTES

_ABOUT = pl.Schema({"file": pl.UInt32(), "name": pl.String(), "records": pl.UInt64()})


def piece(content: bytes, *, file: int = 0, name: str = "", records: int | None = None) -> pl.DataFrame:
    # Unlike a binary value, a list of bytes goes into Polars and out again without a copy.
    codes = pl.Series(BYTES, np.frombuffer(content, np.uint8)).implode()
    return pl.DataFrame([[file], [name], [records]], _ABOUT, orient="col").hstack([codes])


def content_of(batch: pl.DataFrame) -> memoryview:
    return _checked(batch)[BYTES][0].to_numpy().data  # type: ignore[no-any-return]


def read_bytes(files: Sequence[tuple[str, Path | Download]], settings: FormatSettings, step: Step) -> Rows:
    """Decompressed. Each file comes with the name that messages call it by."""
    step.report(files=len(files))
    for index, (name, path) in enumerate(files):
        yield piece(b"", file=index, name=name)  # An empty file is one too.
        for chunk in _chunks(path, name, settings, step, (index, len(files))):
            yield piece(chunk, file=index, name=name)


def _chunks(
    path: Path | Download, name: str, settings: FormatSettings, step: Step, share: tuple[int, int]
) -> Iterator[bytes]:
    def progress(fraction: float) -> None:
        step.progress((share[0] + fraction) / share[1])

    chunks = compression.chunks(Source(path, name, lambda: step.scratch, progress, step.reject_record), settings)
    if isinstance(path, Path):
        with unchanged(path, name):
            yield from chunks
    else:
        yield from chunks


def files_in(pieces: Rows) -> Iterator[tuple[str, Iterator[bytes]]]:
    """The name and the content of each."""
    for (_, name), own in groupby(map(_checked, pieces), lambda each: (each["file"][0], each["name"][0])):
        yield name, (bytes(content_of(each)) for each in own)


def _checked(batch: pl.DataFrame) -> pl.DataFrame:
    if BYTES not in batch.columns:
        raise StepError("It takes the bytes of a file, but was given rows. Give it a file.")
    return batch


def write_bytes(pieces: Rows, file: BinaryIO, name: str, settings: FormatSettings) -> None:
    with compression.compressing(file, name, settings) as stream:
        for each in pieces:
            stream.write(content_of(each))
