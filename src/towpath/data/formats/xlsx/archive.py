"""Checks a workbook before calamine opens it, since calamine holds a sheet in memory as a full rectangle."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from towpath.data.formats.compression import CHUNK_BYTES
from towpath.errors import StepError

MAX_UNPACKED_BYTES = 4 << 30
MAX_EXPANSION = 200
MAX_CELLS = 50_000_000
_HARMLESS_BYTES = 64 << 20
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,7})([0-9]{1,10})"[^>/]*>')


def not_a_workbook(name: str) -> StepError:
    return StepError(
        f"{name} is damaged, has a password, or is not an xlsx workbook. Save it again as xlsx, or set `format`."
    )


def check(path: Path, name: str) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, MAX_EXPANSION * path.stat().st_size)):
                raise StepError(
                    f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB or {MAX_EXPANSION} times its size,"
                    " which is the limit. Save the sheet as CSV."
                )
            # Reading a member to its end also proves that it is no larger than it claims.
            for member in archive.infolist():
                with archive.open(member) as content:
                    if _spanned_cells(content) > MAX_CELLS:
                        raise StepError(
                            f"{name} has a sheet that spans more than {MAX_CELLS:,} cells, which is the limit."
                            " Delete any stray cell far from the table, or save the sheet as CSV."
                        )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise not_a_workbook(name) from None


def _spanned_cells(content: IO[bytes]) -> int:
    rows = columns = 0
    tail = b""
    while chunk := content.read(CHUNK_BYTES):
        if cells := _FILLED_CELL.findall(tail + chunk):
            rows = max(rows, int(cells[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
        tail = chunk[-200:]
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))
