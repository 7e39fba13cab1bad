"""CSV one record at a time: slow, but exact about every record's text and faults."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from towpath.data.formats.limits import MAX_RECORD_BYTES

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))


class Record(NamedTuple):
    cells: list[str] | None
    """None if text follows a closing quote. A blank row has no cells."""
    raw: bytes


def records(
    lines: Iterable[bytes], delimiter: str, *, spaced: bool = False, strict: bool = True, errors: str = "strict"
) -> Iterator[Record]:
    """The complete records. One whose quote is still open after the last line is left out."""
    taken: list[bytes] = []
    exhausted = False

    def decoded() -> Iterator[str]:
        nonlocal exhausted
        for line in lines:
            taken.append(line)
            yield line.decode(errors=errors)
        exhausted = True

    reader = csv.reader(decoded(), delimiter=delimiter, skipinitialspace=spaced, strict=strict)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = None
        if exhausted:
            return
        raw = b"".join(taken)
        taken.clear()
        if cells and not cells[0].strip(" \t") and b'"' not in raw and (len(cells) == 1 or not any(cells)):
            cells = []
        yield Record(cells, raw)
