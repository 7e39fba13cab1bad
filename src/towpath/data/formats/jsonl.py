"""JSON Lines: one object on each line."""

from towpath.data.formats.contract import Format
from towpath.data.formats.json.reader import read_lines
from towpath.data.formats.json.writer import write_lines

EXTENSIONS = (".jsonl", ".ndjson")
FORMAT = Format("jsonl", "line", read_lines, write_lines)
