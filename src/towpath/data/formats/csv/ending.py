"""The last rows of a CSV file, from its text, since batches lack the columns that no step uses."""

from collections.abc import Iterator

from towpath.data.formats.csv.layout import Layout
from towpath.data.formats.csv.records import records

_KEPT_BYTES = 1 << 20


class Ending:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._text = b""
        self.is_whole_file = True

    def add(self, text: bytes) -> None:
        self.is_whole_file &= len(self._text) + len(text) <= _KEPT_BYTES
        self._text = text[-_KEPT_BYTES:] if len(text) >= _KEPT_BYTES else (self._text + text)[-_KEPT_BYTES:]

    def upwards(self, row: int) -> Iterator[tuple[int, list[str]]]:
        """The filled rows above `row`, which is the one after the last."""
        layout = self._layout
        for lines in self._pieces_upwards():
            for cells, _ in reversed([*records(lines, layout.delimiter, spaced=layout.spaced, errors="replace")]):
                row -= 1
                if cells and any(cell.strip() for cell in cells):
                    yield row, cells[: len(layout.names)]

    def _pieces_upwards(self) -> Iterator[list[bytes]]:
        """Runs of lines that do not start within a quoted cell."""
        lines = self._text.splitlines(keepends=True)[0 if self.is_whole_file else 1 :]
        end, quotes = len(lines), 0
        for start in reversed(range(end)):
            quotes += lines[start].count(b'"')
            if quotes % 2 == 0 or (start == 0 and self.is_whole_file):
                yield lines[start:end]
                end = start
