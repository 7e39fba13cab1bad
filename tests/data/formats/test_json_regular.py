"""The fast path for regular records gives what the exact path gives."""

import json
import random

import pytest

from towpath.data.formats import compression
from towpath.data.formats.json import regular
from towpath.errors import StepError

KEYS = ["a", "b", "é", "", "*", "^a$", 'q"', "0:", "c,d"]
FLAT = ['"x"', '""', '"null"', '" é "', r'"\"\\"', r'"\ud83d\ude00\u0000"', "1", "-0", "1.10", "1E+3", "9" * 20]
FLAT += ["true", "null"]
OTHER = [
    '"x,y}"',
    r'",\"b\":"',
    "[]",
    '{"k": [1.10, {}]}',
    '{"a":1,"b":2}',
    '[{"a":1},{"a":2}]',
    "[[[[1]]]]",
    "[1,\n2]",
]
BAD = ["", " 1", "1 ", "01", "1.", "NaN", '"\t"', r'"\x"', r'"\ud800"', "[1,]", "[1", "1]", "1,2", "1\x1e2", "1\x1f0:2"]
BAD += ['1,"a":2', '1,"z":2', "1}", "1\r"]
STYLES = [("{", ":", ",", "}"), ("{", ": ", ", ", "}"), ("{\n  ", ": ", ",\n  ", "\n}"), ("{ ", " : ", ",", " }")]


def sample(chance: random.Random) -> tuple[str, bytes]:
    keys = chance.sample(KEYS, chance.randint(1, 3))
    opening, colon, comma, closing = chance.choice(STYLES)
    pools = {key: chance.sample(chance.choice([FLAT, FLAT, FLAT + OTHER]), 2) for key in keys}
    trouble = chance.choice([0, 0.05, 0.15])
    records = []
    for _ in range(chance.randint(2, 8)):
        members = [
            json.dumps(key, ensure_ascii=False)
            + colon
            + chance.choice(BAD if chance.random() < trouble else pools[key])
            for key in (chance.choices(keys, k=chance.randint(0, 4)) if chance.random() < trouble else keys)
        ]
        records.append(opening + comma.join(members) + closing + "\n" * (chance.random() < trouble / 2))
    if chance.random() < 0.5:
        return "t.json", f"[{chance.choice([',', ', ', ',' + chr(10)]).join(records)}]".encode()
    return "t.jsonl", chance.choice(["\n", "\r\n"]).join(records).encode()


def outcome(files, name, content):
    try:
        table = files.read(name, content)
    except StepError as error:
        return str(error)
    return table.schema, table.rows(), files.origins, files.rejects, files.reasons


@pytest.mark.parametrize("seed", range(120))
def test_both_paths_agree(files, monkeypatch, seed):
    chance = random.Random(seed)
    name, content = sample(chance)
    monkeypatch.setattr(compression, "CHUNK_BYTES", chance.choice([70, 1 << 20]))
    exact = outcome(files, name, content)
    monkeypatch.setattr(regular, "MIN_BYTES", 0)
    assert outcome(files, name, content) == exact


@pytest.mark.parametrize("extra", [None, "a, b", {"k": [1, {}]}])
@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 2}])
def test_usual_records_take_the_fast_path(monkeypatch, style, extra):
    monkeypatch.setattr(regular, "MIN_BYTES", 0)
    record = {"s": "é", "i": 1, "n": 1.5, "b": True, "extra": extra}
    texts = [(json.dumps([record] * 4, **style)[1:], regular.ITEMS)]
    if "indent" not in style:
        texts += [((json.dumps(record, **style) + end) * 3, regular.LINES) for end in ("\n", "\r\n")]
    for text, spacing in texts:
        values, _ = regular.split(text.encode(), spacing)
        assert [list(map(json.loads, row)) for row in values.rows()] == [list(record.values())] * 3
