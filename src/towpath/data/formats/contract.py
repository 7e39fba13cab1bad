"""What a format provides, and the settings that all formats share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from towpath.sdk import Field, Rows, Settings


class FormatSettings(Settings):
    format: Annotated[str | None, Field(description="The file format. Default: by the file's extension.")] = None
    compression: Annotated[
        Literal["none", "gzip", "zstd"] | None, Field(description="Default: by the extension `.gz` or `.zst`.")
    ] = None
    encoding: Annotated[str | None, Field(description="Of a text file, such as `cp1252`. Default: UTF-8.")] = None
    delimiter: Annotated[str | None, Field(description="Between the cells of CSV. Default on reading: detected.")] = (
        None
    )
    decimal: Annotated[Literal[".", ","] | None, Field(description="The decimal mark of CSV.")] = None
    header: Annotated[bool | None, Field(description="Whether the first row names the columns. Default: true.")] = None
    sheet: Annotated[str | None, Field(description="The sheet of an xlsx file.")] = None


class ReadSettings(FormatSettings):
    skip_rows: Annotated[int | None, Field(ge=0, description="Rows above the header, such as a title.")] = None


class WriteSettings(FormatSettings):
    pass


@dataclass(frozen=True)
class Source:
    """One local, uncompressed or compressed file to read."""

    path: Path
    name: str
    """What messages call it. Its extension gives the format and compression; `path` may have none."""
    scratch: Callable[[], Path]
    progress: Callable[[float], None]
    bad_record: Callable[[int, str, str], None]
    """Takes a record's position, its text and the reason. It raises, unless the step has `on_error: reject`."""


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    unit: str
    """What a position counts: "row", "line" or "record"."""
    read: Callable[[Source, ReadSettings], Rows]
    """Yields batches whose last column is `ORIGIN`, holding each record's position as a user would count it."""
    write: Callable[[Rows, BinaryIO, WriteSettings], None]
    """Takes batches without `ORIGIN`."""
