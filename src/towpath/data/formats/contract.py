"""What a format provides, and the settings that all formats share."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from pydantic import AfterValidator

from towpath.data.formats.discovery import declared_extensions
from towpath.sdk import Field, Rows, Settings

EXTENSIONS = declared_extensions()
"""Every format, by the name of the module that defines its `FORMAT`."""
Unused = Callable[[Sequence[str]], Collection[str]]


def _text_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("is no text encoding; common ones are utf-8, cp1252, latin-1 and utf-16") from None
    return name


def _one_character(delimiter: str) -> str:
    if delimiter in ("tab", "\\t"):
        return "\t"
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise ValueError("must be `tab` or one ASCII character other than a quote or a line end")
    return delimiter


class FormatSettings(Settings):
    format: Annotated[
        Annotated[str, Field(json_schema_extra={"enum": [*EXTENSIONS]})] | None,
        Field(description="The file format. Default: by the file's extension."),
    ] = None
    compression: Annotated[
        Literal["none", "gzip", "zstd"] | None, Field(description="Default: by the extension `.gz` or `.zst`.")
    ] = None
    encoding: Annotated[
        Annotated[str, AfterValidator(_text_encoding)] | None,
        Field(description="Of a text file, such as `cp1252`. Default: UTF-8."),
    ] = None
    delimiter: Annotated[
        Annotated[str, AfterValidator(_one_character)] | None,
        Field(description="Between the cells of CSV: one character, or `tab`. Default on reading: detected."),
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Field(description="The decimal mark of CSV, and of text in xlsx.")] = (
        None
    )
    header: Annotated[bool | None, Field(description="Whether the first row names the columns. Default: true.")] = None
    sheet: Annotated[str | None, Field(description="The sheet of an xlsx file.")] = None


class ReadSettings(FormatSettings):
    skip_rows: Annotated[int | None, Field(ge=0, description="Rows above the header, such as a title.")] = None
    units_row: Annotated[
        Literal["skip", "keep"] | None,
        Field(description="What to do with a row of units below the header of CSV or xlsx. Default: it fails the run."),
    ] = None
    totals_row: Annotated[
        Literal["skip", "keep"] | None,
        Field(description="What to do with a row of totals below the table of CSV or xlsx. Default: it fails the run."),
    ] = None


class WriteSettings(FormatSettings):
    pass


@dataclass(frozen=True)
class Download:
    """A file on another system. It can be read from start to end, more than once."""

    size: int
    open: Callable[[], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class Source:
    """One uncompressed or compressed file to read, through `compression.chunks` or `compression.uncompressed`."""

    path: Path | Download
    name: str
    """What messages call it. Its extension gives the format and compression; `path` may have none."""
    scratch: Callable[[], Path]
    progress: Callable[[float], None]
    bad_record: Callable[..., None]
    """Like `Step.reject_record`, from the record's position. It raises, unless the step has `on_error: reject`."""
    unused: Unused = lambda names: ()
    """Like `Step.unused_columns`. A format may spare itself reading those: see `batches.without_values`."""


@dataclass(frozen=True)
class Target:
    """One file to write. What goes into `file` is compressed on the way, if that was asked for."""

    file: BinaryIO
    name: str
    scratch: Callable[[], Path | None]
    """Gives the folder for temporary files; None stands for the system's."""


@dataclass(frozen=True)
class Format:
    name: str
    unit: str
    """What a position counts: "row", "line" or "record"."""
    read: Callable[[Source, ReadSettings], Rows]
    """Yields batches whose last column is `ORIGIN`, holding each record's position as a user would count it."""
    write: Callable[[Rows, Target, WriteSettings], None]
    """Takes batches without `ORIGIN`."""
