import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from towpath.definitions.properties import parse
from towpath.errors import Invalid

TEXT = (
    "# a comment \\\n"
    "  ! another\n"
    "db.host = db.example.org  \n"
    "port:5432\n"
    "name\t value with = and #\n"
    "\n"
    "list = a, \\\n"
    "       #b\n"
    "key\\ with\\:colon==x\n"
    "folder = C:\\\\data\\\\\n"
    "kept = blank\\ \n"
    "empty\n"
    "city = Li\\u00e8ge, Liège \\ud83d\\ude00\n"
    "port = 007"
)
ENTRIES = {
    "db.host": "db.example.org",
    "port": "007",
    "name": "value with = and #",
    "list": "a, #b",
    "key with:colon": "=x",
    "folder": "C:\\data\\",
    "kept": "blank ",
    "empty": "",
    "city": "Liège, Liège 😀",
}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_it_is_read_however_it_was_saved(encoding, ending):
    assert parse(TEXT.replace("\n", ending).encode(encoding)) == ENTRIES


def test_a_bad_escape_is_named_by_its_line():
    with pytest.raises(Invalid, match=r"refs.properties:3: .* plain backslash"):
        parse(b"a=1\\\n2\nhome=C:\\users", "refs.properties")


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_what_java_stores_comes_back(entries):
    def escaped(text):
        return re.sub(r"[^A-Za-z0-9]", lambda m: "\\u" + m[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u"), text)

    assert parse("".join(f"{escaped(key)}={escaped(value)}\n" for key, value in entries.items()).encode()) == entries


@given(st.text("ab\\=: \t#!\n\r"))
def test_without_unicode_escapes_no_text_is_refused(text):
    assert len(parse(text.encode())) <= len(text.splitlines())
