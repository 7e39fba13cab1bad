"""What is in a file, local or remote: rows in one of the formats, or bytes for `decode` and from `encode`."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from towpath.data import formats
from towpath.data.formats.contract import Download, ReadSettings, WriteSettings
from towpath.data.several_files import read_files
from towpath.sdk import ORIGIN, Rows, Step


def read_content(
    files: Sequence[tuple[str, Path | Download]], settings: ReadSettings, step: Step, *, as_bytes: bool
) -> Rows:
    if not as_bytes:
        return read_files(files, settings, step)
    from towpath.data.records.files import read_bytes

    return read_bytes(files, settings, step)


def check_name(name: str, settings: WriteSettings, *, as_bytes: bool) -> None:
    if not as_bytes:
        formats.choose(name, settings.format)


def write_content(
    rows: Rows, file: BinaryIO, name: str, settings: WriteSettings, step: Step, *, as_bytes: bool
) -> None:
    if as_bytes:
        from towpath.data.records.files import write_bytes

        write_bytes(rows, file, name, settings)
    else:
        formats.write((batch.drop(ORIGIN) for batch in rows), file, name, settings, lambda: step.scratch)
