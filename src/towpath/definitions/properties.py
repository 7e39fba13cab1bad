"""Java's `.properties` format."""

import codecs
import re
from collections.abc import Iterator

from towpath.errors import Invalid, Problem

_BLANKS = " \t\f"
_ENTRY = re.compile(r"((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


def parse(content: bytes, file: str = "") -> dict[str, str]:
    """As Java reads it, except that blanks at a line's end are dropped: nobody sees them, and few mean them."""
    entries = {}
    for number, line in _logical_lines(_decoded(content, file)):
        bare = line.rstrip(_BLANKS)
        match = _ENTRY.fullmatch(line[: len(bare) + _ends_in_escape(bare)])
        assert match
        try:
            entries[_unescaped(match[1])] = _unescaped(match[2])
        except ValueError:
            why = r"\u must give a character in four hex digits. Write a plain backslash as \\."
            raise Invalid(Problem(why, file=file, line=number)) from None
    return entries


def _decoded(content: bytes, file: str) -> str:
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")  # What Java wrote until version 9, and still falls back to.
    if "\0" in text:
        raise Invalid(Problem("This is not text. Save it as UTF-8.", file=file))
    return text


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    start, begun = 0, ""
    for number, line in enumerate((each.lstrip(_BLANKS) for each in re.split(r"\r\n?|\n", text + "\n")), 1):
        if not begun and line[:1] in ("", "#", "!"):
            continue
        start = start if begun else number
        if _ends_in_escape(line):
            begun += line[:-1]
        else:
            yield start, begun + line
            begun = ""
    if begun:
        yield start, begun


def _ends_in_escape(line: str) -> bool:
    return (len(line) - len(line.rstrip("\\"))) % 2 == 1


def _unescaped(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[1] == "u":
            raise ValueError
        return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _CONTROLS.get(match[1], match[1])

    # The round trip joins surrogate pairs.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16")
