"""Whatever the bytes, a decoder fails the file or accounts for every record. A fuzzer can call `check` too."""

import re
from decimal import Decimal
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from record_files import ber, decode, encode, format_of

from towpath.errors import StepError

RICH = """
Rich DEFINITIONS AUTOMATIC TAGS ::= BEGIN
Row ::= SET {
  count INTEGER DEFAULT 7, real REAL OPTIONAL, oid OBJECT IDENTIFIER OPTIONAL, at GeneralizedTime OPTIONAL,
  wide BMPString OPTIONAL, nothing NULL OPTIONAL, digits OCTET STRING DEFAULT '21'H, flags BIT STRING DEFAULT '1'B,
  bag SET OF CHOICE { n INTEGER, s IA5String, ... } OPTIONAL, ..., cause ENUMERATED { a, b, ... } OPTIONAL }
END
"""
NUMBERS = [
    {"type": "integer"},
    {"type": "number", "decimals": 2, "sign": "overpunch"},
    {"type": "number", "decimals": 1, "sign": "trailing"},
    {"type": "number", "decimals": 2, "point": ","},
    {"type": "number"},
]


@cache
def formats(layout):
    """Each with a sound file."""
    if layout == "ber":
        members = [{"name": name} for name in ("real", "oid", "at", "wide", "nothing", "flags", "bag", "cause")]
        members += [{"name": "count", "type": "integer"}, {"name": "digits", "digits": "tbcd"}]
        rich = format_of("ber", members, asn1=RICH, root="Row")
        row = ("1.5", "1.2.3", "2024-05-01T10:00:00", "é", "true", "101", '[{"n":1},{"s":"x"}]', "b", 5, "123")
        call = ("é", Decimal("1.25"), "123", "45", '[{"ok":true,"bits":"1","cause":"busy"}]')
        pairs = [(ber(), {"a": [call], "b": [call]}), (rich, {"a": [row, row]})]
    else:
        numbers = [{"name": f"n{index}", "width": 6} | keys for index, keys in enumerate(NUMBERS)]
        records = {
            "a": {"fields": [{"value": "A", "width": 1}, {"name": "t", "width": 4, "required": True}, *numbers]},
            "b": {"fields": [{"value": "B", "width": 1}, {"name": "t", "width": 5}]},
        }
        tables = {"a": [("é,", -12, Decimal("-1.05"), Decimal("-0.5"), Decimal("1.5"), Decimal(7))], "b": [('"x',)]}
        variants = [{}, {"encoding": "cp037"}, {"encoding": "cp1252", "line_end": "crlf"}, {"widths": "characters"}]
        variants += [{"line_end": "none"}, {"trailing_spaces": "optional"}] if layout == "fixed" else []
        pairs = [(format_of(layout, records, **keys), tables) for keys in variants]
    return [(format, encode(format, tables)[0]) for format, tables in pairs]


def attempt(format, data, size):
    try:
        tables, rejects = decode(format, data, size)
    except StepError:
        return None
    return tables, sorted(rejects, key=lambda each: each[0])


def check(format, data):
    found = attempt(format, data, 1 << 20)
    assert attempt(format, data, len(data) // 2 + 1) == found
    if not found:
        return
    tables, rejects = found
    if format.layout != "ber" and format.line_end != "none":
        text = data.decode(format.encoding, "replace").removeprefix("\ufeff").removesuffix("\x1a")
        assert sum(map(len, tables.values())) + len(rejects) == sum(each not in ("", "\r") for each in text.split("\n"))
    if format.layout == "ber":  # It writes no empty value.
        return
    written, refused = encode(format, tables)
    assert all("width" in reason for _, _, reason in refused)  # As 1 that is written as 1,00.
    assert refused or decode(format, written) == (tables, [])


@pytest.mark.parametrize("layout", ["fixed", "delimited", "ber"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(data=st.data())
def test_mutated_files(layout, data):
    format, content = data.draw(st.sampled_from(formats(layout)))
    noise = st.binary(max_size=2) | st.sampled_from([bytes([code]) for code in b'\r\n", -+0\x80\x00\x1a'])
    for inserted, size in data.draw(st.lists(st.tuples(noise, st.integers(0, 2)), max_size=3)):
        start = data.draw(st.integers(0, len(content)))
        content = content[:start] + inserted + content[start + size :]
    check(format, content)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.text("0123456789+-.,eE_ \t٣", max_size=6), min_size=1, max_size=40))
def test_a_number_is_read_only_in_its_declared_form(texts):
    format = format_of("fixed", [{"name": "n", "width": 6, "type": "number", "decimals": 2}], widths="characters")
    texts = [text.rjust(6) for text in texts]
    expected = [
        (Decimal(text).scaleb(-2) if text.strip(" ") else None,)
        for text in texts
        if re.fullmatch(" *([+-]?[0-9]+)? *", text)
    ]
    assert decode(format, "".join(f"{text}\n" for text in texts).encode())[0]["a"] == expected
