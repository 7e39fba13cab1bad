"""Writes CSV with LF line ends, quoting only the cells that need it."""

import polars as pl

from towpath.data.formats.contract import Target, WriteSettings
from towpath.data.formats.csv import decimal_comma
from towpath.data.formats.text import is_utf8, text_writer
from towpath.data.values import as_text
from towpath.sdk import Rows


def write(usual_delimiter: str, batches: Rows, target: Target, settings: WriteSettings) -> None:
    delimiter = settings.delimiter or usual_delimiter
    header = settings.header is not False
    write_text = None if is_utf8(settings) else text_writer(target, settings)
    for batch in batches:
        if not batch.width:
            continue
        cells = _cells(batch, settings)
        # Readers skip a row of spaces only, unless they are quoted.
        spaces = cells.dtypes == [pl.String] and cells.select(pl.first().str.contains(r"^[ \t]+$").any()).item()
        text = cells.write_csv(
            None if write_text else target.file,
            separator=delimiter,
            include_header=header,
            quote_style="always" if spaces else "necessary",
        )
        if write_text and text:
            write_text(text)
        header = False


def _cells(batch: pl.DataFrame, settings: WriteSettings) -> pl.DataFrame:
    typed = [
        as_text(pl.nth(index), dtype).alias(name)
        for index, (name, dtype) in enumerate(zip(batch.columns, batch.dtypes, strict=True))
        if dtype != pl.String and not dtype.is_integer()
    ]
    if typed:
        batch = batch.with_columns(typed)
    if settings.decimal == ",":
        batch = batch.with_columns(decimal_comma.to_comma(pl.col(pl.String)))
    if all(column.has_nulls() for column in batch):
        # Readers skip a row of delimiters only, but not one that starts with "".
        first = pl.first().cast(pl.String)
        batch = batch.with_columns(first.fill_null(pl.when(pl.all_horizontal(pl.all().is_null())).then(pl.lit(""))))
    return batch
