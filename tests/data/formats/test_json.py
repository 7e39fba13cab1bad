import json

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from towpath.data.values import JSON

LINES = (
    '{"s":"é\\n","i":1,"b":true,"n":1.10,"big":12345678901234567890,"mix":1,"o":{"z":1,"a":{}},"maybe":null}\n'
    '{"s":null,"i":null,"b":null,"n":1e3,"big":-0,"mix":"1","o":[]}\n'
    '{"s":"","i":-2,"b":false,"n":null,"big":1,"mix":null,"o":null,"maybe":"x","late":"007"}\n'
)


def test_values_pass_through_unharmed(files, any_block_size):
    table = files.read("t.jsonl", LINES)
    assert table.dtypes == [pl.String, pl.Int64, pl.Boolean, *[JSON] * 6]
    assert files.write("t.jsonl", table).decode() == LINES
    assert files.write("t.jsonl", files.read("t.json", files.write("t.json", table[:1], table[1:]))).decode() == LINES


def test_json_columns_are_text_in_csv(files):
    table = files.read("t.jsonl", LINES).select("n", "o", "late")
    assert files.write("t.csv", table) == b'n,o,late\n1.10,"{""z"":1,""a"":{}}",\n1e3,[],\n,,007\n'


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('\ufeff {\r\n "a": [\r\n  1,\r\n  2\r\n ]\r\n}\r\n', '{"a":[1,2]}\n'),
        ('{"a":1}\n{"a":2}\n', '{"a":1}\n{"a":2}\n'),
        ("[{},{}]", "{}\n{}\n"),
        ("[ ]", ""),
    ],
)
def test_documents(files, any_block_size, text, lines):
    assert files.write("t.jsonl", files.read("t.json", text)).decode() == lines


def test_bad_records(files, any_block_size):
    assert files.read("t.jsonl", '{"a":1}\r\n\n{"a":SECRET}\n[1]\n{"a":2}').rows() == [(1,), (2,)]
    assert (files.origins, files.rejects) == ([1, 5], [(3, '{"a":SECRET}'), (4, "[1]")])
    assert files.read("t.json", '[{"a":1},"SECRET",{"a":2}]').rows() == [(1,), (2,)]
    assert (files.origins, files.rejects) == ([1, 3], [(2, '"SECRET"')])


@pytest.mark.parametrize("twice", ['{"a":"SECRET","a":2}', '{"a":1,"\\u0061":1}', '{"\\u0022":1,"\\"":1}'])
def test_a_key_that_occurs_twice_makes_a_bad_record(files, any_block_size, twice):
    nested = '{"a":{"k":1,"k":2},"\\u0022":1}'
    for name, text in ("t.jsonl", f"{nested}\n{twice}\n"), ("t.json", f"[{nested},{twice}]"):
        assert files.read(name, text).rows() == [('{"k":1,"k":2}', 1)]
        assert (files.rejects, files.reasons) == ([(2, twice)], ["it has the same key twice"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ('"SECRET"', "neither"),
        ('[\n{"a":1},\n{"a":SECRET}]', "line 3: the JSON is not valid"),
        ('[{"a":1},\n{"a":"SECRET"}', "line 2: the JSON is cut short"),
        ('[{"a":1}],[{"a":2}]', "not valid"),
        ('[{"a":1},]', "not valid"),
        ('[{"a":1,}]', "a comma follows"),
        ('[{"a":NaN}]', "NaN or Infinity"),
        ('[{"a":-Infinity}]', "NaN or Infinity"),
        ('[{"a":1 // SECRET\n}]', "a comment"),
        ("[{'a':1}]", "single quotes"),
        (b'[\n{"a":"SECRET\xe9"}]', "line 2: the text is not UTF-8"),
        pytest.param('{"a":' + "[" * 300 + "]" * 300 + "}", "256 levels", id="deep"),
        pytest.param('{"a":' + "[" * 30_000 + "]" * 30_000 + "}", "256 levels", id="deeper"),
        pytest.param(json.dumps(dict.fromkeys(range(17_000))), "16,384 columns", id="wide"),
    ],
)
def test_refusals(files, content, words):
    assert words in files.refusal("t.json", content)


def test_nan_is_written_as_null(files):
    table = pl.DataFrame({"f": [float("nan")], "l": [[float("inf")]]})
    assert json.loads(files.write("t.json", table)) == [{"f": None, "l": [None]}]


TEXT = st.text(st.sampled_from('a*,"\\{}[]\n\0é😀'), max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    records=st.lists(st.dictionaries(st.sampled_from(["a", "", "*", '^"$']), VALUES), max_size=5),
    indent=st.sampled_from([None, 1]),
)
def test_round_trip(files, any_block_size, records, indent):
    table = files.read("t.json", json.dumps(records, indent=indent))
    table = files.read("t.jsonl", files.write("t.jsonl", table))
    written = json.loads(files.write("t.json", table))
    assert json.dumps(written, sort_keys=True) == json.dumps(records, sort_keys=True)
