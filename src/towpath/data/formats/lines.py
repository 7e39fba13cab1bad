"""Plain text, such as a log: each line is a row, with the one column `line`."""

import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.contract import Format, ReadSettings, Source, Target, WriteSettings
from towpath.data.formats.limits import check_record_size
from towpath.data.formats.text import line_blocks, text_writer, undecodable, utf8_chunks
from towpath.data.values import as_text
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows


def read(source: Source, settings: ReadSettings) -> Rows:
    yield pl.DataFrame([pl.Series("line", dtype=pl.String), origins([])])
    first = 1
    for block in line_blocks(utf8_chunks(source, settings)):
        if not block.endswith((b"\n", b"\r")):
            check_record_size(len(block), f"{source.name}, line {first}", "If it is not text, set `format`.")
        try:
            lines = pl.Series("line", [each.decode() for each in block.splitlines()], pl.String)
        except UnicodeDecodeError:
            raise undecodable(f"{source.name}, at or after line {first}", settings) from None
        rows = pl.DataFrame([lines, origins(range(first, first := first + len(lines)))])
        yield rows.filter(pl.col("line").str.strip_chars() != "", pl.col(ORIGIN) > (settings.skip_rows or 0))


def write(batches: Rows, target: Target, settings: WriteSettings) -> None:
    put = text_writer(target, settings)
    for batch in batches:
        if batch.width > 1:
            raise StepError(f"{target.name} holds plain lines, so it takes one column. `select` it first.")
        if batch.width and batch.height:
            lines = batch.select(as_text(pl.first(), batch.dtypes[0]).fill_null("")).to_series()
            if lines.str.contains(r"[\r\n]").any():
                raise StepError(f"A value holds a line end, and would pass for two lines of {target.name}.")
            put(lines.str.join("\n").item() + "\n")


EXTENSIONS = (".log",)
FORMAT = Format("lines", "line", read, write)
