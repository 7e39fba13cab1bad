"""Reads one sheet. A column's type depends on all its cells, so no row leaves before the last is converted."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from towpath.data.columns import match
from towpath.data.formats import totals
from towpath.data.formats.batches import Backlog, origins, rows_per_batch
from towpath.data.formats.compression import uncompressed
from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.csv.decimal_comma import doubted, refuse_grouped, to_point
from towpath.data.formats.csv.layout import Layout
from towpath.data.formats.header import SAMPLE_ROWS, column_names, no_rows, numbered_names, skips_units
from towpath.data.formats.xlsx import archive, formulas
from towpath.data.formats.xlsx.cells import text_of, texts_and_kinds, typed
from towpath.errors import StepError, suggest
from towpath.sdk import ORIGIN, Rows

NumberedRows = Iterator[tuple[int, Sequence[object]]]


def read(source: Source, settings: ReadSettings) -> Rows:
    with closing(Backlog(source.scratch)) as backlog:
        kinds = _convert(_load(source, settings), backlog, source, settings)
        columns = [typed(pl.nth(index), found).alias(name) for index, (name, found) in enumerate(kinds.items())]
        for texts in backlog:
            yield texts.with_columns(columns)


def _load(source: Source, settings: ReadSettings) -> CalamineSheet:
    with uncompressed(source, settings) as path:
        archive.check(path, source.name)
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
                sheet = _sheet(workbook, source.name, settings)
        except CalamineError:
            raise archive.not_a_workbook(source.name) from None
        formulas.check_results(path, source.name, sheet.name, settings.skip_rows or 0)
        return sheet


def _sheet(workbook: CalamineWorkbook, name: str, settings: ReadSettings) -> CalamineSheet:
    names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if settings.sheet is not None:
        if (found := match(settings.sheet, names)) is None:
            raise StepError(f"{name} has no sheet '{settings.sheet}'.{suggest(settings.sheet, names, noun='sheets')}")
        return load(found)
    filled = list(islice((sheet for sheet in map(load, names) if sheet.height), 2))
    if len(filled) > 1:
        raise StepError(f"{name} has data on several sheets. Set `sheet` to one of {', '.join(map(repr, names))}.")
    if not filled:
        raise no_rows(name, settings)
    return filled[0]


def _filled_rows(sheet: CalamineSheet, skip_rows: int) -> NumberedRows:
    if sheet.height:
        for row, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            if row > skip_rows and any(map(_is_filled, cells)):
                yield row, cells


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _convert(sheet: CalamineSheet, backlog: Backlog, source: Source, settings: ReadSettings) -> dict[str, set[type]]:
    """Put the sheet's cells into the backlog as text, and return the kinds of cell in each column."""
    rows = _filled_rows(sheet, settings.skip_rows or 0)
    top = list(islice(rows, SAMPLE_ROWS))
    if not top:
        raise no_rows(source.name, settings)
    # A skipped title may start further left than the table.
    margin = min(next(index for index, cell in enumerate(cells) if _is_filled(cell)) for _, cells in top)
    sample = [[text_of(cell) for cell in cells[margin:]] for _, cells in top]
    if settings.header is False:
        names = numbered_names(len(sample[0]), source.name)
    else:
        names = column_names(sample[0], sample[1:], source.name, top.pop(0)[0], settings)
        if top and skips_units(sample[1:], source.name, top[0][0], settings):
            del top[0]
    in_doubt = [] if settings.decimal else doubted(_texts(top, names, margin), None, source.unused(names))
    rows = chain(top, rows)
    if len(names) < margin + len(sample[0]):
        rows = _within(rows, margin, names, source)

    kinds: dict[str, set[type]] = {name: set() for name in names}
    row_bytes = sum(len(cell) for cells in sample for cell in cells) / len(sample)
    size = rows_per_batch(sheet.width, row_bytes) // 4 + 1  # Python's objects are several times Polars' cells.
    rows = _without_totals(rows, max(size, SAMPLE_ROWS), source.name, settings)
    while (batch := list(islice(rows, size))) or not len(backlog):
        columns, doubtful = {}, {}
        for index, name in enumerate(names, margin):
            columns[name], found = texts_and_kinds([cells[index] for _, cells in batch])
            kinds[name] |= found
            if settings.decimal == "," and str in found:
                columns[name] = _with_points(columns[name], [isinstance(cells[index], str) for _, cells in batch])
            if name in in_doubt and str in found:
                doubtful[name] = columns[name].set(
                    pl.Series([type(cells[index]) is not str for _, cells in batch]), None
                )
        columns[ORIGIN] = origins([row for row, _ in batch])
        refuse_grouped(pl.DataFrame(columns | doubtful), list(doubtful), source.name)
        backlog.add(pl.DataFrame(columns))
        if batch:
            source.progress(min(batch[-1][0] / (sheet.total_height + 1), 1.0))
    return kinds


def _texts(rows: Sequence[tuple[int, Sequence[object]]], names: list[str], margin: int) -> dict[str, set[str]]:
    return {
        name: {cell for _, cells in rows if isinstance(cell := cells[index], str) and cell}
        for index, name in enumerate(names, margin)
    }


def _with_points(texts: pl.Series, is_text: list[bool]) -> pl.Series:
    """A cell that is a number has a decimal point already."""
    return pl.select(pl.when(pl.Series(is_text)).then(to_point(pl.lit(texts))).otherwise(texts)).to_series()


def _without_totals(rows: NumberedRows, remembered: int, name: str, settings: ReadSettings) -> NumberedRows:
    recent = deque(islice(rows, totals.LAST_ROWS), maxlen=remembered)
    for row in rows:
        yield recent[-totals.LAST_ROWS]
        recent.append(row)
    upwards = ((row, list(map(text_of, cells))) for row, cells in reversed(recent))
    skipped = totals.row_to_skip(upwards, len(recent) < remembered, name, settings)
    yield from (each for each in list(recent)[-totals.LAST_ROWS :] if skipped is None or each[0] < skipped)


def _within(rows: NumberedRows, start: int, names: list[str], source: Source) -> NumberedRows:
    end, width = start + len(names), len(names)
    as_text = vars(Layout("\t", False, names, width, width, 0, 0))
    for row, cells in rows:
        if any(map(_is_filled, chain(cells[:start], cells[end:]))):
            source.bad_record(row, "\t".join(map(text_of, cells)), "it has a cell in a column without a name", as_text)
        else:
            yield row, cells
