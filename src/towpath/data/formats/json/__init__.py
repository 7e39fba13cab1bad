"""JSON: an array of objects, or one object."""

from towpath.data.formats.contract import Format
from towpath.data.formats.json.reader import read_document
from towpath.data.formats.json.writer import write_array

EXTENSIONS = (".json",)
FORMAT = Format("json", "record", read_document, write_array)
