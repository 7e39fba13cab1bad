"""Excel workbooks, one sheet at a time."""

from towpath.data.formats.contract import Format
from towpath.data.formats.xlsx.reader import read
from towpath.data.formats.xlsx.writer import write

EXTENSIONS = (".xlsx",)
FORMAT = Format("xlsx", "row", read, write)
