"""The layouts by themselves: known bytes, round trips and damaged input."""

import random
import zlib
from decimal import Decimal

import polars as pl
import pytest
from record_files import ber, decode, encode, format_of

from towpath.data.records.interleaving import interleaved
from towpath.errors import StepError
from towpath.sdk import ORIGIN


@pytest.mark.parametrize(
    ("keys", "text", "value"),
    [
        ({}, "+007  ", "+007"),
        ({"align": "right", "pad": "0"}, "000120", "000120"),
        ({"pad": "F"}, "123FFF", "123"),
        ({}, "né   ", "né"),
        ({"type": "integer"}, "-00012", -12),
        ({"type": "integer"}, "      ", None),
        ({"type": "integer", "pad": " "}, "   -12", -12),
        ({"type": "integer", "sign": "leading"}, "+00012", 12),
        ({"type": "number", "decimals": 2, "sign": "trailing"}, "00105-", Decimal("-1.05")),
        ({"type": "number", "decimals": 2, "sign": "overpunch"}, "00010N", Decimal("-1.05")),
        ({"type": "number", "decimals": 1, "sign": "overpunch"}, "00012{", Decimal("12")),
        ({"type": "number", "decimals": 2, "point": ","}, "001,50", Decimal("1.5")),
        ({"type": "number"}, "-0.125", Decimal("-0.125")),
    ],
)
def test_a_field_is_read_and_written_as_declared(keys, text, value):
    format = format_of("fixed", [{"name": "x", "width": 6} | keys])
    assert decode(format, f"{text}\n".encode()) == ({"a": [(value,)]}, [])
    assert encode(format, {"a": [(value,)]}) == (f"{text}\n".encode(), [])


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"decimals": 2}, "001.50"),
        ({"decimals": 2}, "1 2345"),
        ({"decimals": 2, "point": "."}, "01.505"),
        ({"decimals": 2, "sign": "trailing"}, "-0001-"),
        ({"decimals": 2, "sign": "none"}, "-00001"),
        ({"decimals": 2, "required": True}, "      "),
        ({"point": ","}, "01.500"),
        ({}, "0001e2"),
    ],
)
def test_a_number_in_another_form_is_rejected(keys, text):
    rows, rejects = decode(format_of("fixed", [{"name": "x", "width": 6, "type": "number"} | keys]), text.encode())
    assert (rows, [each[:2] for each in rejects]) == ({"a": []}, [(1, "x")])


def test_widths_count_bytes_or_characters():
    fields = [{"name": "x", "width": 2}, {"name": "y", "width": 1}]
    assert decode(format_of("fixed", fields, widths="characters"), "aéb\n".encode())[0] == {"a": [("aé", "b")]}
    assert [each[0] for each in decode(format_of("fixed", fields), "aé\n".encode() + b"a\xffb\n")[1]] == [1, 2]
    ebcdic = format_of("fixed", fields, encoding="cp037", line_end="none")
    assert encode(ebcdic, {"a": [("é", "1"), ("€", "2")]}) == (
        b"\x51\x40\xf1",
        [(2, "x", "cp037 lacks one of the value's characters")],
    )


def test_delimited_records_take_quotes_and_the_habits_of_windows():
    format = format_of("delimited", [{"name": "x"}, {"name": "y"}])
    rows, rejects = decode(format, b'\xef\xbb\xbf"a,""b",5"\r\n\r\n"open,1\r\n1,2,3\r\n,007\r\n\x1a', size=2)
    assert rows == {"a": [('a,"b', '5"'), (None, "007")]}
    assert [each[0] for each in rejects] == [3, 4]
    with pytest.raises(StepError, match=r"middle of record 1.*last_line_end"):
        decode(format, b"a,12")
    assert encode(format, {"a": [("a\nb", "1")]}) == (b"", [(1, "x", "the value holds a line end")])


def test_an_unreadable_amount_fails_the_file_unless_a_checksum_vouches_for_it():
    fields, total = [{"name": "x", "type": "integer"}], {"holds": "sum", "of": "x"}
    with pytest.raises(StepError, match="Rejected records may be the cause"):
        decode(format_of("delimited", fields, trailer={"fields": [total]}), b"1\n2x\n3\n")
    checked = format_of("delimited", fields, trailer={"fields": [total, {"holds": "crc32"}]})
    with pytest.raises(StepError, match="CRC-32"):
        decode(checked, b"1\n2x\n3,00000000\n")
    assert decode(checked, b"1\n2x\n3,%08x\n" % zlib.crc32(b"1\n2x\n"))[0] == {"a": [(1,)]}


def test_ber_takes_filler_and_both_kinds_of_length():
    definite = bytes.fromhex("a00e 8101fb 82032143f5 a3048002123f")
    indefinite = bytes.fromhex("a180 800141 a380800112 0000 0000")
    tables = {"a": [(None, Decimal("-0.05"), "12345", "123", None)], "b": [("A", None, None, "12", None)]}
    assert decode(ber(), b"\0\0" + definite + b"\xff\xff" + indefinite + b"\0", size=3) == (tables, [])
    assert encode(ber(), {"a": tables["a"]}) == (definite, [])


def test_an_extensible_type_may_end_in_unknown_members_but_never_loses_a_known_one():
    members = "x [0] INTEGER OPTIONAL, ..., y [1] INTEGER OPTIONAL"
    modules = f"M DEFINITIONS IMPLICIT TAGS ::= BEGIN R ::= SEQUENCE {{ {members} }} END"
    format = format_of("ber", [{"name": "x"}, {"name": "y"}], asn1=modules, root="R")
    records = "3080 800101 0000  3080 800102 810103 890100 0000  3006 890100 800104"
    tables, rejects = decode(format, bytes.fromhex(records))
    assert (tables, [each[0] for each in rejects]) == ({"a": [("1", None), ("2", "3")]}, [3])


def test_ber_has_limits():
    with pytest.raises(StepError, match="record 1: it nests deeper"):
        decode(ber(), b"\xa0\x80" + b"\xa5\x80" * 5000)
    with pytest.raises(StepError, match="record 1 is longer than 1,048,576 bytes"):
        decode(ber(), bytes.fromhex("a084ffffffff"))
    assert "nests deeper" in decode(ber(max_nesting=2), bytes.fromhex("a004a502a500"))[1][0][2]


@pytest.mark.parametrize(
    "record", ["a900", "a0038105fb", "a0048202f121", "a00b8209" + "11" * 9, "a0038001ff", "a003890101", "a002a300"]
)
def test_a_bad_ber_record_is_rejected_alone(record):
    tables, rejects = decode(ber(), bytes.fromhex(record + "a000"))
    assert (len(tables["a"]), [each[0] for each in rejects]) == (1, [1])


def test_ber_refuses_to_write_what_its_schema_does_not_allow():
    rows = [(None, None, "1" * 17, None, None), (None, None, "+1", None, None), (None, None, None, None, "{}")]
    data, rejects = encode(ber(), {"a": rows})
    assert (data, [each[:2] for each in rejects]) == (b"", [(1, None), (2, "imsi"), (3, "legs")])


def sample(layout, chance):
    """A format with a checksum, and rows for it."""

    def text(letters):
        return "".join(chance.choices(letters, k=chance.randrange(6))).strip() or None

    def amount(digits, decimals):
        return (
            Decimal(f"{chance.randrange(-(10**digits) + 1, 10**digits)}e-{decimals}") if chance.random() < 0.9 else None
        )

    def several(row):
        return {name: [row() for _ in range(chance.randrange(5))] for name in "ab"}

    totals = [{"holds": "count"}, {"holds": "crc32"}]
    if layout == "ber":
        legs = [None, "[]", '[{"ok":true,"bits":"101","cause":"done"}]']
        tables = several(lambda: (text("aé€\n"), amount(20, 2), text("019*#"), text("019"), chance.choice(legs)))
        return ber(trailer={"choice": "end", "fields": totals}), tables
    encoding, decimals = chance.choice(["utf-8", "cp1252", "cp037"]), chance.choice([0, 2, 18])
    digits, keys = chance.choice([4, 17, 19 + decimals]), {"encoding": encoding}
    keys["line_end"] = chance.choice(["lf", "crlf", "none"] if layout == "fixed" else ["lf", "crlf"])
    number = {"name": "n", "type": "number", "decimals": decimals, "width": digits + 1}
    number["sign"] = chance.choice(["minus", "leading", "trailing", "overpunch"])
    records = {
        name: {"fields": [{"value": name, "width": 1}, {"name": "t", "width": width}, number]}
        for name, width in (("a", 10), ("b", 12))
    }
    totals = [each | {"width": 8} for each in totals] + [{"holds": "sum", "of": "n", "width": 45, "point": "."}]
    keys[chance.choice(["header", "trailer"])] = {"fields": [{"value": "T", "width": 1}, *totals]}
    letters = "0+aé " if layout == "fixed" else '0+a ,"'
    return format_of(layout, records, **keys), several(lambda: (text(letters), amount(min(digits, 36), decimals)))


@pytest.mark.parametrize("layout", ["fixed", "delimited", "ber"])
def test_records_survive_a_round_trip_in_chunks_of_any_size(layout):
    for seed in range(25):
        format, tables = sample(layout, chance := random.Random(seed))
        data, rejects = encode(format, tables)
        assert rejects == [], seed
        assert decode(format, data, chance.choice([1, 37, 1000])) == (tables, []), seed


@pytest.mark.parametrize("layout", ["fixed", "delimited", "ber"])
def test_damage_fails_the_file_or_changes_no_record(layout):
    failed = 0
    for seed in range(20):
        format, tables = sample(layout, chance := random.Random(seed))
        sound, _ = encode(format, tables)
        for _ in range(6):
            start = chance.randrange(len(sound))
            stop = chance.choice([start, start + 1, start + 3, len(sound)])
            noise = chance.choice([b"", chance.randbytes(1), chance.randbytes(3), b"\n", b'"', b"\x80", b"-"])
            try:
                found = decode(format, sound[:start] + noise + sound[stop:], chance.choice([50, 1000]))
            except StepError:
                failed += 1
            else:
                assert found == (tables, []), seed
    assert failed > 80


def test_streams_are_merged_alike_wherever_their_batches_end():
    for seed in range(20):
        chance = random.Random(seed)
        origins = [sorted(chance.choices(range(20), k=chance.randrange(1, 15))) for _ in range(3)]
        tables = [pl.DataFrame({ORIGIN: each, "input": n}).cast(pl.UInt64) for n, each in enumerate(origins)]
        merged = interleaved([table.iter_slices(chance.randrange(1, 6)) for table in tables])
        assert pl.concat(merged).rows() == sorted(pl.concat(tables).rows())


def test_lines_may_lack_their_last_spaces_but_no_digit():
    fields = [{"name": "t", "width": 3}, {"name": "n", "width": 4, "type": "integer"}, {"name": "u", "width": 3}]
    data = "é 0012x\nab\nab 001\nab 0012xyz!\n".encode()
    tables, rejects = decode(format_of("fixed", fields, trailing_spaces="optional"), data)
    assert (tables["a"], [each[0] for each in rejects]) == ([("é", 12, "x"), ("ab", None, None)], [3, 4])
    assert "`trailing_spaces: optional`" in decode(format_of("fixed", fields), data)[1][0][2]


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        ("a,b\nc,d\n".encode("utf-16"), "utf-8", "UTF-16"),
        ("a,b\n".encode("utf-8-sig"), "cp1252", "starts as UTF-8"),
        (b"a,b\rc,d\r", "utf-8", "CR alone"),
    ],
)
def test_a_file_that_was_saved_in_another_way_fails_whole(data, encoding, message):
    with pytest.raises(StepError, match=message):
        decode(format_of("delimited", [{"name": "x"}, {"name": "y"}], encoding=encoding), data)


def test_reading_refuses_what_writing_would():
    format = format_of("delimited", [{"name": "x", "required": True}, {"name": "y"}])
    tables, rejects = decode(format, b"a,b\r\r\n  ,b\r\nc,d\r\n")
    assert (tables["a"], [each[0] for each in rejects]) == ([("c", "d")], [1, 2])


def test_a_checksum_may_be_padded_with_zeros():
    trailer = [{"value": "T", "width": 1}, {"holds": "crc32", "width": 10, "align": "right", "pad": "0"}]
    format = format_of("fixed", [{"name": "x", "width": 1}], trailer={"fields": trailer})
    assert decode(format, encode(format, {"a": [("a",)]})[0]) == ({"a": [("a",)]}, [])
