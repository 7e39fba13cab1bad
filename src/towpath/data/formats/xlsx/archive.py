"""Checks a workbook before calamine opens it, since calamine holds a sheet in memory as a full rectangle."""

import re
import zipfile
import zlib
from array import array
from pathlib import Path
from typing import IO

from towpath.data.formats.compression import CHUNK_BYTES
from towpath.errors import StepError

MAX_UNPACKED_BYTES = 4 << 30
MAX_EXPANSION = 200
MAX_CELLS = 50_000_000
MAX_TEXT_BYTES = 2 << 30
_HARMLESS_BYTES = 64 << 20
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,7})([0-9]{1,10})"[^>/]*>')
_END_OF_TEXT = re.compile(rb"</(?:\w+:)?si>")
_TEXT_NUMBER = re.compile(rb't="s"[^<>]*>\s*<(?:\w+:)?v>([0-9]{1,10})<')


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
            sizes = _shared_text_sizes(archive)
            longest = max(sizes, default=0)
            # Reading a member to its end also proves that it is no larger than it claims.
            for member in archive.infolist():
                with archive.open(member) as content:
                    if (cells := _spanned_cells(content)) > MAX_CELLS:
                        raise StepError(
                            f"{name} has a sheet that spans more than {MAX_CELLS:,} cells, which is the limit."
                            " Delete any stray cell far from the table, or save the sheet as CSV."
                        )
                if cells * longest > MAX_TEXT_BYTES and _text_bytes(archive, member, sizes) > MAX_TEXT_BYTES:
                    raise StepError(
                        f"{name} has a sheet with more than {MAX_TEXT_BYTES >> 30} GB of text, which is the limit."
                        " Save the sheet as CSV."
                    )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise not_a_workbook(name) from None


def _shared_text_sizes(archive: zipfile.ZipFile) -> "array[int]":
    """A workbook holds each text once, but calamine copies it for every cell that has it."""
    sizes, rest, passed = array("Q"), b"", 0
    for member in (each for each in archive.namelist() if each.lower().endswith("sharedstrings.xml")):
        with archive.open(member) as content:
            while chunk := content.read(CHUNK_BYTES):
                *texts, last = _END_OF_TEXT.split(rest + chunk)
                if texts:
                    sizes.append(passed + len(texts[0]))
                    sizes.extend(map(len, texts[1:]))
                    passed = 0
                rest = last[-200:]
                passed += len(last) - len(rest)
    return sizes


def _text_bytes(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, sizes: "array[int]") -> int:
    """Nearly: a cell that lies across two chunks is missed."""
    with archive.open(sheet) as content:
        chunks = iter(lambda: content.read(CHUNK_BYTES), b"")
        numbers = (int(number) for chunk in chunks for number in _TEXT_NUMBER.findall(chunk))
        return sum(sizes[number] for number in numbers if number < len(sizes))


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
