"""File formats. A module here that defines `EXTENSIONS` and `FORMAT` is the format of its name."""

import os
import re
from collections.abc import Callable, Generator
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import polars as pl

from towpath.data.formats import compression
from towpath.data.formats.batches import bounded
from towpath.data.formats.contract import EXTENSIONS, Format, ReadSettings, Source, Target, WriteSettings
from towpath.errors import StepError, suggest
from towpath.sdk import Rows

__all__ = ["EXTENSIONS", "Format", "ReadSettings", "Source", "WriteSettings", "choose", "read", "write"]


def choose(name: str, format: str | None) -> Format:
    """The format that the setting names, or else the one that the file's extension stands for."""
    if format is None:
        extension = compression.inner_extension(name)
        format = next((each for each, extensions in EXTENSIONS.items() if extension in extensions), None)
        if format is None:
            raise StepError(
                f"The name {name} does not tell its format. Set `format` to one of {', '.join(EXTENSIONS)}."
            )
    elif format not in EXTENSIONS:
        raise StepError(f"There is no format '{format}'.{suggest(format, EXTENSIONS, noun='formats')}")
    chosen: Format = import_module(f"{__name__}.{format}").FORMAT
    return chosen


def read(source: Source, settings: ReadSettings) -> Generator[pl.DataFrame]:
    """The file's rows, with `ORIGIN` last. Closing the generator closes the file."""
    for batch in choose(source.name, settings.format).read(source, settings):
        yield from bounded(batch)
    source.progress(1.0)


def write(
    batches: Rows, file: BinaryIO, name: str, settings: WriteSettings, scratch: Callable[[], Path | None] = lambda: None
) -> None:
    """Write batches without `ORIGIN` to `file`, which stays open. Some formats keep temporary files in `scratch()`."""
    format = choose(name, settings.format)
    try:
        with compression.compressing(file, name, settings) as stream:
            format.write(iter(batches), Target(stream, name, scratch), settings)
    except (OSError, pl.exceptions.ComputeError) as error:
        # Polars keeps the number of a system error only in its text.
        if not getattr(error, "errno", None) and (number := re.search(r"(?:\(os error|\[Errno) (\d+)", str(error))):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from None
        raise
