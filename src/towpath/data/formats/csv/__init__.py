"""Delimited text. Every cell is text, exactly as it came."""

from functools import partial

from towpath.data.formats.contract import Format
from towpath.data.formats.csv.reader import read
from towpath.data.formats.csv.writer import write


def delimited(name: str, usual_delimiter: str) -> Format:
    return Format(name, "row", partial(read, usual_delimiter), partial(write, usual_delimiter))


EXTENSIONS = (".csv", ".txt")
FORMAT = delimited("csv", ",")
