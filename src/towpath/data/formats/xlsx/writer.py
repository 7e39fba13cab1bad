"""Writes one sheet. Text is always written as text, and so is any value that Excel would change."""

import re
import tempfile
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from shutil import copyfileobj
from typing import Any

import polars as pl

from towpath.data.formats.contract import Target, WriteSettings
from towpath.data.formats.xlsx.cells import EXCEL_DIGITS
from towpath.data.values import as_text
from towpath.errors import StepError
from towpath.sdk import Rows

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
_FIRST_SOUND_DAY = date(1900, 3, 1)  # Excel believes in 29 February 1900, and in no day before that year.
_NUMBER_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", int: "0"}
_SHEET_NAME = re.compile(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')")
_ADVICE = "Write CSV or Parquet instead."


class _FullFloat(float):
    """XlsxWriter formats numbers with 16 digits, one fewer than some floats need."""

    def __format__(self, spec: str) -> str:
        return repr(self)


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]
    from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

    if settings.sheet is not None and not _SHEET_NAME.fullmatch(settings.sheet):
        raise StepError("Excel needs `sheet` to have 1 to 31 characters, none of []:*?/\\ and no ' at either end.")
    with tempfile.TemporaryDirectory(dir=target.scratch()) as folder:
        path = Path(folder, "workbook.xlsx")
        workbook = Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = workbook.add_worksheet(settings.sheet)
        formats = {kind: workbook.add_format({"num_format": each}) for kind, each in _NUMBER_FORMATS.items()}
        try:
            _fill(sheet, formats, batches, target.name, settings.header is not False)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()
        with path.open("rb") as finished:
            copyfileobj(finished, target.file)


def _fill(sheet: Any, formats: dict[type, Any], batches: Rows, name: str, header: bool) -> None:
    def write_text(row: int, column: int, text: str) -> None:
        # Excel counts a character beyond the BMP as two.
        if len(text) > MAX_CELL_LENGTH // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
            raise StepError(
                f"{name}, row {row + 1}, column {column + 1}: an Excel cell holds at most {MAX_CELL_LENGTH:,}"
                f" characters. {_ADVICE}"
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for ready-made XML.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text)

    def write_number(row: int, column: int, number: int | float) -> None:
        # Excel's General format shows a long integer as 1.23E+11.
        is_long = isinstance(number, int) and abs(number) >= 1e11
        sheet.write_number(row, column, _FullFloat(number), formats[int] if is_long else None)

    def write_moment(row: int, column: int, moment: date | time) -> None:
        sheet.write_datetime(row, column, moment, formats[type(moment)])

    writers: dict[type, Callable[[int, int, Any], None]] = {str: write_text, bool: sheet.write_boolean}
    writers |= {int: write_number, float: write_number} | dict.fromkeys((date, datetime, time), write_moment)
    row = 0
    for batch in batches:
        if batch.width > MAX_COLUMNS or row + header + batch.height > MAX_ROWS:
            raise StepError(f"{name}: a sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. {_ADVICE}")
        if header:
            for column, (title, dtype) in enumerate(batch.schema.items()):
                sheet.set_column(column, column, 20 if dtype == pl.Datetime else min(max(len(title) + 2, 17), 40))
                write_text(0, column, title)
            header, row = False, 1
        for cells in zip(*map(_cells, batch), strict=True):
            for column, cell in enumerate(cells):
                if cell is not None:
                    writers[type(cell)](row, column, cell)
            row += 1


def _cells(values: pl.Series) -> list[Any]:
    """Each value as itself if Excel holds it exactly, and otherwise as text."""
    dtype = values.dtype
    if dtype in (pl.String, pl.Boolean):
        return values.to_list()
    frame = values.to_frame("value")
    texts = frame.select(as_text(pl.first(), dtype)).to_series().to_list()
    if dtype.is_numeric():
        return [text and _number(text, dtype.is_float()) for text in texts]
    if dtype in (pl.Date, pl.Time) or (isinstance(dtype, pl.Datetime) and dtype.time_zone is None):
        exact = frame.select(pl.when(_is_exact_moment(pl.first(), dtype)).then(pl.first())).to_series()
        return [text if moment is None else moment for moment, text in zip(exact.to_list(), texts, strict=True)]
    return texts


def _number(text: str, is_float: bool) -> int | float | str:
    exact = Decimal(text)
    if not exact.is_finite():
        return text
    number = float(text)
    if not is_float and (abs(exact) >= 10**EXCEL_DIGITS or Decimal(f"{number:.{EXCEL_DIGITS}g}") != exact):
        return text
    return int(number) if not is_float and number.is_integer() else number


def _is_exact_moment(moments: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    in_range = (
        pl.lit(True) if dtype == pl.Time else (moments.dt.date() >= _FIRST_SOUND_DAY) & (moments.dt.year() <= 9999)
    )
    return in_range if dtype == pl.Date else in_range & (moments.dt.nanosecond() % 1_000_000 == 0)
