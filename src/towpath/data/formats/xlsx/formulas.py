"""Finds formulas that were saved without a result, which calamine reads as empty cells."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from towpath.data.formats.compression import CHUNK_BYTES
from towpath.data.formats.xlsx.archive import not_a_workbook
from towpath.errors import StepError

_FORMULA_WITHOUT_VALUE = re.compile(
    rb"<(?:\w+:)?c(\s[^<>]*)?>\s*<(?:\w+:)?f(?:\s[^<>]*)?(?:/>|>[^<]*</[\w:]+>)\s*"
    rb"(<(?:\w+:)?v\s*(?:/>|></[\w:]+>)\s*)?</(?:\w+:)?c>"
)
_ANY_FORMULA = re.compile(rb"f(?<=[<:]f)[\s>]")
_ADDRESS = re.compile(rb'\sr="([A-Z]{1,3}([0-9]{1,7}))"')
_LONGEST_CELL = 1 << 16


def check_results(path: Path, name: str, sheet: str, skip_rows: int) -> None:
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, name, sheet)) as content:
        text = b""
        while chunk := content.read(CHUNK_BYTES):
            text = text[-_LONGEST_CELL:] + chunk
            for attributes, empty_value in _FORMULA_WITHOUT_VALUE.findall(text) if _ANY_FORMULA.search(text) else ():
                address = _ADDRESS.search(attributes)
                # Empty text is a result.
                if (empty_value and b't="str"' in attributes) or (address and int(address[2]) <= skip_rows):
                    continue
                where = f"{name}, cell {address[1].decode()}" if address else name
                raise StepError(
                    f"{where}: a formula was saved without its result. Open the file in Excel or LibreOffice and"
                    " save it, so that the results are stored."
                )


def _member(archive: zipfile.ZipFile, name: str, sheet: str) -> str:
    members = {member.lower().replace("\\", "/"): member for member in archive.namelist()}
    try:
        book, links = (
            ElementTree.fromstring(archive.read(members[part]))
            for part in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
        entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        return members["xl/" + target.lower().removeprefix("/").removeprefix("xl/")]
    except (KeyError, StopIteration, ElementTree.ParseError):
        raise not_a_workbook(name) from None
