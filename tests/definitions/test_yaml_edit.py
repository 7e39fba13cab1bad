import copy
import random

import pytest

from towpath.definitions import yaml_text
from towpath.definitions.yaml_edit import rewrite, split

TEXT = """\
# Préparé 🚤
kind: workflow
name: a   # aligned
params:
  rate: {type: number, default: 1.0}
steps:
  # Where it starts.
  - uses: input

  # The large ones.
  - id: paid  # its name
    uses: filter
    with: &shared
      where: 'amount > 1'  # in euros
      codes: [
        007,  # first
        b
      ]
  - uses: sql
    with:
      <<: *shared
      query: |  # literal
        select 1
        from rows
  - {uses: output, with: *shared}
triggers:
- cron: "0 3 * * *"
- after:
# The end.
"""
SHARED_IN_FULL = '{where: amount > 1, codes: ["007", b]}'


def read(text):
    return yaml_text.load(text, "")[0][0]


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (lambda d: d.update(name="b: c"), {"name: a ": 'name: "b: c" '}),
        (lambda d: d["params"]["rate"].update(description="x"), {"1.0}": "1.0, description: x}"}),
        (lambda d: d.update(params={"fee": d["params"]["rate"]}), {"rate:": "fee:"}),
        (lambda d: d["steps"].pop(0), {"  # Where it starts.\n  - uses: input\n": ""}),
        (lambda d: d["steps"][1].pop("id"), {"id: paid  # its name\n    ": ""}),
        (lambda d: d["steps"][0].update({"with": {"a": ["b"]}}), {"input\n": "input\n    with:\n      a: [b]\n"}),
        (lambda d: d["steps"].insert(1, {"uses": "count"}), {"input\n": "input\n  - uses: count\n"}),
        (lambda d: d["steps"][2]["with"].update(query="a\nb\n"), {"select 1": "a", "from rows": "b"}),
        (lambda d: d["steps"][2]["with"].update(where="b"), {"from rows\n": "from rows\n      where: b\n"}),
        (lambda d: d["triggers"][0].update(cron="0 4 * * *"), {"0 3": "0 4"}),
        (lambda d: d["triggers"][1].update(after="b"), {"after:": "after: b"}),
        (
            lambda d: d["steps"][1]["with"].update(where="b"),
            {"'amount > 1'": "'b'", "rows\n": "rows\n      where: amount > 1\n", "*shared}": SHARED_IN_FULL + "}"},
        ),
    ],
)
def test_an_edit_changes_only_its_part(edit, changes):
    edit(data := read(TEXT))
    expected = TEXT
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert rewrite(TEXT, data) == expected


def test_comments_move_with_their_step():
    data = read(TEXT)
    data["steps"].reverse()
    assert "  # Where it starts.\n  - uses: input\ntriggers:" in rewrite(TEXT, data)


VALUES = [None, True, 1, 1.0, 1e-7, "", "1", "a: b", "#", "x\ny", " x\n\n", "'\"", "é\u2028", "<<", "*a", [], {}, ["a"]]
VALUES += [{"2": 1, "1": [{"<<": None}]}, [[1], {"a": "b\n"}]]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.mark.parametrize("seed", range(4))
def test_any_edit_reads_back_and_keeps_the_other_comments(seed):
    chance = random.Random(seed)
    for _ in range(50):
        text, data = TEXT, read(TEXT)
        for _ in range(4):
            target = chance.choice(list(containers(data))[1:] or [data])
            keys = list(target) if isinstance(target, dict) else range(len(target))
            value, action = copy.deepcopy(chance.choice(VALUES)), chance.randrange(4)
            if keys and action == 0:
                del target[chance.choice(keys)]
            elif keys and action == 1:
                target[chance.choice(keys)] = value
            elif isinstance(target, dict):
                target[chance.choice(["x", "1", "a b", "null"])] = value
            elif action == 2:
                chance.shuffle(target)
            else:
                target.insert(chance.randint(0, len(target)), value)
            before, text = text, rewrite(text, data)
            assert repr(read(text)) == repr(data)
            assert "name: a   # aligned" in text, (before, data)


def test_pairs_without_braces():
    edited = rewrite("a: [b: 1, c: 2]  # kept\n", {"a": [{"b": 1}, {"c": 3}]})
    assert edited == "a: [b: 1, {c: 3}]  # kept\n"


def test_a_file_is_cut_into_its_documents():
    text = '%YAML 1.1\n# a\n--- # b\na: 1\r\n...\n---\n{"b": 2}\n---\n# c\n---\nc: 3\n---\n# d'
    assert split(text) == ["# a\n# b\na: 1\n", "", "# c\nc: 3\n# d\n"]


def test_what_yaml_cannot_say_gets_no_text():
    assert rewrite("a: 1\n", {"a": 10**30}) == ""


@pytest.mark.parametrize("rare", ["? a\n: 1  # second\n", "a: |+  # second\n  # text\n\n"])
@pytest.mark.parametrize("change", [{"a": 2}, {"b": "y"}, {"c": 3}])
def test_rare_yaml_loses_no_comment(rare, change):
    text = f"# first\n{rare}b: '# text'  # third\n"
    edited = rewrite(text, data := read(text) | change)
    assert read(edited) == data
    assert [edited.count(f"# {word}") for word in ("first", "second", "third")] == [1, 1, 1]
