import csv
import io
import random
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from towpath.data.formats import compression, limits
from towpath.data.formats.csv import reader
from towpath.data.values import NUMBER
from towpath.errors import StepError

ADULT = Path(__file__).parents[3] / "../shared/data/adult/adult.csv"
TABLE = [{"a": "007", "b": "x y"}, {"a": "1.10", "b": None}]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n007,x y\n1.10,\n",
        "a;b\n007;x y\n1.10;",
        "a\tb\r\n007\tx y\r\n1.10\t\r\n",
        "a|b\r007|x y\r1.10|\r",
        'a,b\r"007",x y\r\n1.10,""\n',
        '\ufeff"a","b"\n"007","x y"\n"1.10",""\n',
        "\n\na,b\n\n007,x y\n   \n,\n1.10,\n\n\n",
        "sep=;\na;b\n007;x y\n1.10;\n",
        "a,b,\n007,x y,\n1.10,,\n",
        "a,b\n007,x y,\n1.10,,\n",
        "a,b,\n007,x y\n1.10,\n",
        "a, b\n007, x y\n1.10, \n",
        '"a", "b"\n"007", "x y"\n"1.10", ""\n',
        'a, b\n007,"x y"\n1.10, \n',
        ' a , "b" \n007,x y\n1.10,\n',
    ],
)
def test_ordinary_files(files, any_block_size, text):
    assert files.read("t.csv", text).to_dicts() == TABLE
    assert files.rejects == []


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b\n1, x\n2,y\n", [("1", " x"), ("2", "y")]),
        ('a,b\n1,5" disk\n2,3" disk\n', [("1", '5" disk'), ("2", '3" disk')]),
        ('a,b\n1,"x\r\ny ""z"""\n', [("1", 'x\r\ny "z"')]),
        ("a,b\n#1,NA\n+32,null\n", [("#1", "NA"), ("+32", "null")]),
        ("a,b\nx^1,2\n", [("x^1", "2")]),
        ('a\nx;y\n\n \nz\n""\n" "\n"1,2"\n', [("x;y",), ("z",), (None,), (" ",), ("1,2",)]),
        ("a;b, c\n1;2\n3;4\n", [("1", "2"), ("3", "4")]),
        ("a,b\na,b\n", [("a", "b")]),
        ("a,b", []),
    ],
)
def test_cells_come_as_they_are(files, text, rows):
    assert files.read("t.csv", text).rows() == rows
    assert files.rejects == []


@pytest.mark.parametrize("bad", ["SECRET", "1,2,SECRET", "1,SECRET,", '"SECRET"', '1,"a "SECRET" b"', '1,"SECRET"x'])
def test_a_bad_row_is_rejected_with_its_spreadsheet_row(files, bad):
    assert files.read("t.csv", f"a,b\n1,2\n\n{bad}\n3,\n").rows() == [("1", "2"), ("3", None)]
    assert files.rejects == [(4, bad)]
    assert files.origins == [2, 5]


def test_a_short_row_is_noticed_among_trailing_delimiters(files):
    assert files.read("t.csv", "a,b,\n1,2,\n3,\n4,5,\n6,7\n").height == 3
    assert files.rejects == [(3, "3,")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ('a,b\n1,2\n3,"SECRET\n4,5\n', "row 3: a quote"),
        ('"SECRET,b\n1,2\n', "row 1: a quote"),
        ("SECRET,b, SECRET\n1,2,3\n", "columns 1 and 3"),
        ("SECRET\n\na;b\n1;2\n", "`skip_rows`"),
        ("SECRET,,\n,,\na,b,c\n1,2,3\n", "`skip_rows`"),
        ("SECRET, 2024\na,b,c\n1,2,3\n", "`skip_rows`"),
        ("a;b,c\n1;SECRET,3\n", "`delimiter`"),
        (b"a,b\n1,2\n3,SECRET\xe9\n", "row 3: the text is not UTF-8. Set `encoding`"),
        ("a,b\n1,2\n".encode("utf-16"), "`encoding`"),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
        pytest.param("a," * 20_000 + "z\n", "16,384 columns", id="wide"),
    ],
)
def test_refusals(files, content, words):
    assert words in files.refusal("t.csv", content)


def test_an_endless_record_is_refused(files, any_block_size, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 100)
    assert "row 2: a record is longer" in files.refusal("t.csv", 'a,b\n1,"' + "SECRET\n" * 100)


@pytest.mark.parametrize("width", [2, 3, 4, 9])
@pytest.mark.parametrize("title", ["SECRET", '"SECRET, 2024"', "SECRET, 2024", ";SECRET"])
def test_a_padded_title_asks_for_skip_rows(files, title, width):
    names = list("abcdefghi"[:width])
    content = f"{title}{';' * (width - 1 - title.count(';'))}\r\n{';'.join(names)}\r\n{';'.join('1' * width)}\r\n"
    if (title, width) != (";SECRET", 2):  # That is also the header of a table with an unnamed index.
        assert "`skip_rows`" in files.refusal("t.csv", content)
    assert files.read("t.csv", content, skip_rows=1).columns == names


def test_reading_settings(files):
    assert files.read("t.csv", "Title\n\na;b\n1;2\n", skip_rows=2).to_dicts() == [{"a": "1", "b": "2"}]
    assert files.origins == [4]
    assert files.read("t.csv", "1,2\n", header=False).to_dicts() == [{"column_1": "1", "column_2": "2"}]
    assert files.read("t.csv", ",a\n0,x\n").columns == ["column_1", "a"]
    assert files.read("t.csv", "a;b,c\n1;2,3\n", delimiter=";").columns == ["a", "b,c"]
    assert files.read("t.tsv", "a\tb,c\n1\t2,3\n").columns == ["a", "b,c"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_encodings(files, any_block_size, encoding):
    table = pl.DataFrame({"é": ["€"] * 9})
    content = files.write("t.csv", table, table, encoding=encoding)
    assert content == ("é\n" + "€\n" * 18).encode(encoding)
    assert files.read("t.csv", content, encoding=encoding).equals(pl.concat([table, table]))


def test_decimal_comma(files):
    cells = ["1.234,50", "-0,5", "1.234", "007", "1.10", "a,b", "192.168.100.200", "1 234,5", "123 456"]
    read = files.read("t.csv", "\n".join(["n", *cells]), decimal=",")
    assert read["n"].to_list() == ["1234.50", "-0.5", "1234", *cells[3:7], "1234.5", "123 456"]
    table = pl.DataFrame({"t": ["1.50"], "f": [2.5], "n": pl.Series([Decimal("3.25")], dtype=NUMBER), "v": ["1.2.3"]})
    assert files.write("t.csv", table, decimal=",", delimiter=";") == b"t;f;n;v\n1,50;2,5;3,25;1.2.3\n"


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("a;b\n3,5;12.000\n", 2),
        ('a,b\n"3,5",12.000\n', 2),
        ("a;b\nSECRET;950\nx;12.000\n", 3),
        pytest.param("a;b\n" + "x;950\n" * 300 + "x;12.000\n", 302, id="late, without commas"),
        pytest.param("a;b\n" + "3,5;950\n" * 300 + "1;12.000\n", 302, id="late"),
    ],
)
def test_a_point_that_may_separate_thousands_asks_for_decimal(files, content, row):
    assert f"row {row}, column 2: the point" in files.refusal("t.csv", content)
    assert [files.read("t.csv", content, decimal=mark)["b"][-1] for mark in ",."] == ["12000", "12.000"]


def test_thousands_need_not_be_round(files):
    assert "row 3, column 2: the point" in files.refusal("t.csv", "a;b\nx;950\nx;1.234\n")


@pytest.mark.parametrize(
    "content", ["a;b\nx;0.5\nx;1.234\n", "a;b\n3,5;1.25\n1;1.234\n", 'a,b\n"1,500",1.234\n', "a,b\nx,2\nx,1.234\n"]
)
def test_a_decimal_point_raises_no_doubt(files, content):
    assert files.read("t.csv", content)["b"][-1] == "1.234"


@pytest.mark.skipif(not ADULT.exists(), reason="the Adult data set is not beside the checkout")
def test_adult(files):
    table = files.read("adult.csv", ADULT.read_bytes())
    assert table.shape == (32_561, 15)
    assert not any(column.str.starts_with(" ").any() for column in table)


CELLS = st.none() | st.text(st.sampled_from('a1 ,;"\n\ré\0\ufeff'), min_size=1, max_size=5)
TABLES = st.integers(1, 3).flatmap(lambda width: st.lists(st.tuples(*[CELLS] * width), min_size=1, max_size=12))


@settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(rows=TABLES, line_end=st.sampled_from(["\n", "\r\n", "\r"]))
def test_round_trip(files, any_block_size, rows, line_end):
    names = ["^a.*$", "*", "c"][: len(rows[0])]
    table = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    quoted = io.StringIO()
    csv.writer(quoted, lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows([names, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "_HEAD_BYTES", 1)
        for content in (files.write("t.csv", table), quoted.getvalue()):
            assert files.read("t.csv", content, delimiter=",").rows() == rows
            assert files.origins == list(range(2, len(rows) + 2))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(body=st.lists(st.sampled_from(["a", "b,c", ",", '"', '"x"', "\n", "\n", "\r\n", "\r", " "]), max_size=14))
def test_the_fast_parser_agrees_with_the_exact_one(files, body):
    def outcome():
        try:
            return (
                files.read("t.csv", "p,q\n1,2\n3,4\n" + "".join(body), header=True).rows(),
                files.origins,
                files.rejects,
            )
        except StepError as error:
            return str(error)

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader.BlockParser, "parse", lambda *_: None)
        assert outcome() == fast


@pytest.mark.parametrize("seed", range(30))
def test_long_files_are_read_alike_in_any_pieces_and_by_either_parser(files, monkeypatch, seed):
    chance = random.Random(seed)
    cells = ["", "a", "word" * 20, '""', '"x,y"', '"x""y"', '"two\nlines"', '"two\r\nlines"']
    rows = [",".join(chance.choices(cells[: chance.choice([3, 8])], k=3)) for _ in range(200)]
    for odd in chance.sample(["", "a,b", "a,b,c,d", '5" disk,b,c', '"a"b,c,d', ",,"], chance.randrange(3)):
        rows.insert(chance.randrange(10, 200), odd)
    content = chance.choice(["\n", "\r\n"]).join(["p,q,r", *["1,2,3"] * 5, *rows])

    def outcome():
        return files.read("t.csv", content, header=True).rows(), files.origins, files.rejects

    whole = outcome()
    monkeypatch.setattr(compression, "CHUNK_BYTES", chance.randrange(64, 900))
    monkeypatch.setattr(reader, "_HEAD_BYTES", 64)
    assert outcome() == whole
    monkeypatch.setattr(reader.BlockParser, "parse", lambda *_: None)
    assert outcome() == whole
