import pytest
from hypothesis import given
from hypothesis import strategies as st

from towpath.definitions import yaml_text
from towpath.errors import Invalid


def value_of(text):
    return yaml_text.load(f"key: {text}", "a.yaml")[0][0]["key"]


@pytest.mark.parametrize(
    "text",
    ["NO", "yes", "on", "007", "1.10", "12:30", "1e3", "0x1F", "1_000", "2024-01-01", ".inf", "+32", "-0", "9" * 20],
)
def test_what_yaml_would_convert_stays_text(text):
    assert value_of(text) == text


@pytest.mark.parametrize(("text", "value"), [("7", 7), ("-1.5", -1.5), ("true", True), ("null", None), ("'7'", "7")])
def test_plain_values_get_their_type(text, value):
    assert repr(value_of(text)) == repr(value)


def test_keys_are_always_text():
    assert value_of("{1: a, true: b, NO: c}") == {"1": "a", "true": "b", "NO": "c"}


def test_a_duplicate_key_names_both_lines():
    with pytest.raises(Invalid, match=r"a.yaml:3: The key 'a' is already on line 1"):
        yaml_text.load("a: 1\nb: 2\na: 3", "a.yaml")


def test_anchors_and_merges_work_on_copies():
    data = yaml_text.load("a: &x {b: [1], c: 2}\nd: {<<: *x, c: 3}", "")[0][0]
    assert data["d"] == {"b": [1], "c": 3}
    assert data["d"]["b"] is not data["a"]["b"]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "Aliases may add"),
        (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]", "Aliases may add"),
        ("[" * 100_000, "64 levels"),
        ("a: &a [*a]", "no anchor"),
        ("a: !!python/object:os.system x", "tags are not supported"),
        ("a:\n\t- b", "spaces, not tabs"),
        ("a:\xa0b\nc: d", "no-break space"),
        ("```yaml\na: b\n```", "lines of ```"),
        ("a: {b: ${params.x}}", "put a look-up in quotes"),
        ("a: " + "x" * 2**24, "16 MB"),
    ],
    ids=lambda value: value[:12],
)
def test_refusals(text, message):
    with pytest.raises(Invalid, match=message):
        yaml_text.load(text, "a.yaml")


texts = st.text(max_size=12) | st.sampled_from(["NO", "007", "1.10", "7", "true", "~", "", "1e+20", "<<", "a\nb"])
scalars = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e18, 1e18) | texts
documents = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3))


@given(documents)
def test_what_is_written_reads_back_the_same(value):
    assert repr(yaml_text.load(yaml_text.dump([{"key": value}]), "")[0][0]) == repr({"key": value})


@given(st.text(alphabet="ab1 -:[]{},&*!|>'\"#?\n\t<", max_size=40))
def test_junk_loads_or_is_refused(text):
    try:
        loaded = yaml_text.load(text, "a.yaml")
    except Invalid as error:
        loaded = error.problems
    assert isinstance(loaded, list)
