"""An instance table's cells as CSV, and back."""

import codecs
import csv
import io
import re
from collections.abc import Iterator

from towpath.definitions.instance_cells import NAME, Cells
from towpath.errors import Invalid, Problem, suggest

FILE = "CSV"
"""What messages call it."""
_DELIMITERS = ",;\t|"
_AT_RISK = re.compile(r"(?!-[0-9]+(\.[0-9]+)?\Z)[=+\-@\s].*|.*\s|0[0-9]+|[0-9]{12,}", re.DOTALL)
"""What a spreadsheet takes for a formula, or changes as a number, and blanks that reading would drop."""


def write(titles: list[str], rows: list[Cells]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([titles, *([_guarded(row[title]) for title in titles] for row in rows)])
    return text.getvalue()


def _guarded(text: str) -> str:
    return "'" + text if _AT_RISK.fullmatch(text.lstrip("'")) else text


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _AT_RISK.fullmatch(cell.lstrip("'")) else cell.strip()


def read(content: bytes, titles: list[str]) -> list[tuple[int, Cells]]:
    """Each row with its line. The header is the first line that has the column `instance`."""
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The file is not UTF-8 text. In a spreadsheet, save it as “CSV UTF-8”.") from None
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter = _find_header(lines)
    (number, names), *records = _records(lines, start, delimiter)
    header, rows = _titles(names, titles, number), []
    for number, cells in records:
        if any(header[len(cells) :]):
            raise Invalid(
                Problem(f"It has only {len(cells)} of the header's {len(header)} cells.", file=FILE, line=number)
            )
        if any(cell.strip() for index, cell in enumerate(cells) if index >= len(header) or not header[index]):
            why = f"A cell has no column. Put a value that holds {delimiter!r} in double quotes."
            raise Invalid(Problem(why, file=FILE, line=number))
        rows.append((number, {title: _unguarded(cell) for title, cell in zip(header, cells, strict=False) if title}))
    return rows


def _find_header(lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:100]):
        for delimiter in _DELIMITERS:
            if NAME in (cell.strip().strip('"').strip().lower() for cell in line.split(delimiter)):
                return index, delimiter
    raise Invalid(f"The file has no header with the column `{NAME}`. Export the table to see its columns.")


def _records(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise Invalid(Problem(f"This is not CSV: {error}. Check its double quotes.", file=FILE, line=number)) from None


def _titles(names: list[str], titles: list[str], line: int) -> list[str]:
    """Empty for a column without a name."""
    header: list[str] = []
    for name in map(str.strip, names):
        fitting = [name] if name in ("", *titles) else [each for each in titles if each.lower() == name.lower()]
        if len(fitting) != 1:
            raise Invalid(
                Problem(f"There is no column '{name}'.{suggest(name, titles, noun='columns')}", file=FILE, line=line)
            )
        if name and fitting[0] in header:
            raise Invalid(Problem(f"The column '{name}' is there twice.", file=FILE, line=line))
        header += fitting
    return header
