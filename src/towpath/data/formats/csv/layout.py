"""What the top of a CSV file says about the rest: its delimiter, its columns and its habits."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from towpath.data.formats.contract import ReadSettings
from towpath.data.formats.csv.records import Record, records
from towpath.data.formats.header import (
    SAMPLE_ROWS,
    column_names,
    filled_width,
    no_rows,
    numbered_names,
    skips_units,
    title_above_header,
)
from towpath.data.formats.limits import check_columns
from towpath.data.formats.text import undecodable
from towpath.errors import StepError

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
_EXCEL_HINT = re.compile(rb'("?)sep=([^\r\n"\x80-\xff])\1[,;\t]*[\r\n]+', re.IGNORECASE)
_QUOTED = re.compile(rb'"[^"]*"')
_SAMPLE_BYTES = 1 << 18


@dataclass(frozen=True)
class Layout:
    delimiter: str
    spaced: bool
    """Every delimiter is followed by a space that is no part of the cell."""
    names: list[str]
    width: int
    """The cells in a row: more than there are names if rows end with a delimiter."""
    header_width: int
    first_row: int
    offset: int
    """The bytes before `first_row`."""

    def fits(self, cells: list[str]) -> bool:
        columns = len(self.names)
        if len(cells) == columns:
            # Where rows end with a delimiter, a short row has this many cells too, and its last is empty.
            return self.width == columns or bool(cells[-1])
        return len(cells) in (self.width, self.header_width) and not any(cells[columns:])


def unclosed_quote(name: str, row: int) -> StepError:
    return StepError(f"{name}, row {row}: a quote opens a cell and is never closed. Close it, or remove it.")


def detect(head: bytes, name: str, usual_delimiter: str, settings: ReadSettings) -> Layout:
    lines = head.splitlines(keepends=True)
    delimiter = settings.delimiter
    offset = 0
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        delimiter = delimiter or hint[2].decode()
        offset = len(lines.pop(0))  # Excel does not count it as a row.

    row = 1
    for record in records(lines, delimiter or usual_delimiter, strict=False, errors="replace"):
        if row > (settings.skip_rows or 0) and record.raw.strip(b" \t\r\n,;|" + (delimiter or "").encode()):
            break
        row += 1
        offset += len(record.raw)
    else:
        raise unclosed_quote(name, row) if offset < len(head) else no_rows(name, settings)
    lines = head[offset:].splitlines(keepends=True) if row > 1 else lines
    try:
        lines[0].decode()
    except UnicodeDecodeError:
        raise undecodable(f"{name}, row {row}", settings) from None

    delimiter = delimiter or _delimiter(lines, name, row, usual_delimiter, settings)
    check_columns(_QUOTED.sub(b"", lines[0]).count(delimiter.encode()) + 1, name)
    spaced = _is_spaced(lines, delimiter)
    # Names are trimmed anyway, so they may have spaces around their quotes.
    top = next(records(lines, delimiter, spaced=delimiter != " ", strict=False, errors="replace"), None)
    if top is None or not top.cells:
        raise unclosed_quote(name, row)
    sample = [record.cells for record in _sample(lines, delimiter, spaced)[1:] if record.cells]
    header_width = len(top.cells)
    if settings.header is False:
        return Layout(delimiter, spaced, numbered_names(header_width, name), header_width, header_width, row, offset)
    try:
        top.raw.decode()
    except UnicodeDecodeError:
        raise undecodable(f"{name}, row {row}", settings) from None

    width, count = Counter(map(len, sample)).most_common(1)[0] if sample else (header_width, 0)
    typical = [cells for cells in sample if len(cells) == width]
    if width > header_width and count > 1 and not settings.header and max(map(filled_width, typical)) > header_width:
        if len(sample[0]) != header_width or header_width == 1:
            raise title_above_header(name, row, "If it is the header, set `delimiter`, or `header: true`.")
        width = header_width
    names = column_names(top.cells, [cells for cells in sample if len(cells) == header_width], name, row, settings)
    # An empty cell too many may be a row that has shifted, unless it is the habit of the whole file.
    if width < len(names) or (width > header_width and (count < len(sample) * 0.9 or any(c[-1] for c in typical))):
        width = header_width
    above, blanks = [top], list[Record]()
    for record in islice(records(lines, delimiter, spaced=spaced, errors="replace"), 1, SAMPLE_ROWS):
        if record.cells != []:
            if record.cells and skips_units(sample, name, row + 1 + len(blanks), settings):
                above += [*blanks, record]
            break
        blanks.append(record)
    offset += sum(len(record.raw) for record in above)
    return Layout(delimiter, spaced, names, width, header_width, row + len(above), offset)


def _sample(lines: list[bytes], delimiter: str, spaced: bool) -> list[Record]:
    sample: list[Record] = []
    size = 0
    filled = (record for record in records(lines, delimiter, spaced=spaced, errors="replace") if record.cells != [])
    for record in islice(filled, SAMPLE_ROWS):
        sample.append(record)
        size += len(record.raw)
        if size > _SAMPLE_BYTES and len(sample) > 3:
            break
    return sample


def _is_spaced(lines: list[bytes], delimiter: str) -> bool:
    if delimiter == " ":
        return False
    mark = delimiter.encode()
    bare = [_QUOTED.sub(b"", record.raw) for record in _sample(lines, delimiter, spaced=True)]
    unspaced = re.compile(re.escape(mark) + rb"[^ \r\n" + re.escape(mark) + rb"]")
    return bool(bare) and mark + b" " in bare[0] and not any(map(unspaced.search, bare))


def _delimiter(lines: list[bytes], name: str, row: int, usual: str, settings: ReadSettings) -> str:
    """The one delimiter that splits the first row, and splits the most rows alike."""
    first_line = _QUOTED.sub(b"", b"".join(lines[:SAMPLE_ROWS])).splitlines()[0]
    splitting = [each for each in _DELIMITERS if each.encode() in first_line]
    if usual == "\t" and usual in splitting:
        return usual
    if len(splitting) == 1:
        return splitting[0]
    widths = {each: [len(record.cells or ()) for record in _sample(lines, each, spaced=True)] for each in _DELIMITERS}
    if not splitting:
        return _delimiter_of_one_column(widths, name, row, usual, settings)
    alike = {each: widths[each].count(widths[each][0]) if any(widths[each][:1]) else 0 for each in splitting}
    best = [each for each in splitting if alike[each] == max(alike.values())]
    if len(best) > 1:
        raise StepError(
            f"{name}, row {row}: the cells could be separated by {' or by '.join(_DELIMITERS[each] for each in best)}."
            " Set `delimiter`, or `skip_rows` if this row is not the header."
        )
    return best[0]


def _delimiter_of_one_column(
    widths: dict[str, list[int]], name: str, row: int, usual: str, settings: ReadSettings
) -> str:
    if settings.decimal == ",":
        del widths[","]
        usual = ";" if usual == "," else usual
    for counts in widths.values():
        split = sum(count > 1 for count in counts)
        if split > 1 and split * 2 >= len(counts):
            raise title_above_header(
                name, row, "If the file has one column, set `delimiter` to a character that it does not hold."
            )
    return usual
