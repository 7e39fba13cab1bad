import polars as pl
import pytest
from services.direct import call, json_values

from towpath.errors import StepError
from towpath.services.mask import mask


def masked(text, **settings):
    return call(mask, {"a": [text]}, free_text=["a"], **settings).columns["a"][0]


def test_columns_are_redacted_truncated_and_replaced(project):
    settings = {"redact": "name", "truncate": {"Postcode": 2, "card": -4}, "replace": {"town": "somewhere"}}
    data = "id,name,postcode,card,town\n007,Ann, É9000,4111111111111234,Ghent\n008,,,12,\n"
    assert project.transform([{"uses": "mask", "with": settings}], data) == (
        "id,name,postcode,card,town\n007,***,É9,1234,somewhere\n008,,,12,\n"
    )


def test_typed_columns_become_text():
    table = {"zip": [9000, None], "home": json_values('{"a": 1}', "null")}
    assert call(mask, table, truncate={"zip": 2}, redact=["home"]).columns == {
        "zip": ["90", None],
        "home": ["***", None],
    }


WRITTEN = {
    "email": [
        *("ann@example.org", "Ann.O'Neil+news@Mail.Example.CO.UK", "zoë@bücher.example", "zoe\u0308@example.org"),
        *("ann @ example.org", "ann[at]example[dot]org", "ann (dot) lee (at) example.org", "ann%40example.org"),
        *("0470123456@example.org", "_a@example.org", "ann\u200b@exam\xadple.org", "ann\xa0@\xa0example.org"),
        *("ann&#64;example.org", "ann\uff20example\uff0eorg", "राम@उदाहरण.भारत"),
    ],
    "phone": [
        *("+32 470 12 34 56", "+32470123456", "0470/12.34.56", "0032 (0)9 123 45 67", "(555) 123-4567", "555-1234"),
        *("06.12.34.56.78", "+1 (555) 123–4567", "(+44) 20 7946 0958", "020\u00a07946\u00a00958", "02-12-20-34-56"),
        *("030 / 123 456 78", "555.123.4567", "912 34 567", "+ 32 470 123 456", "470.12.34.56", "+32 470 123.45"),
        *("0470\u200b123\u200b456", "+32\u202a470\u202c 12 34 56", "555\u2212123\u22124567", "0470·12·34·56"),
        *("０３－１２３４－５６７８", "（03）1234ー5678", "090\u30001234\u30005678", "0470  -  12 34 56"),
    ],
    "iban": [
        *("BE68 5390 0754 7034", "BE68539007547034", "be68 5390 0754 7034", "NL91 ABNA 0417 1643 00"),
        *("GB29-NWBK-6016-1331-9268-19", "FR14 2004 1010 0505 0001 3M02 606", "MT84 MALT 0110 0001 2345 MTLC AST0 01S"),
        *("NO93 8601 1117 947", "DE 89 3704 0044\n0532 0130 00", "BE69 5390 0754 7034", "NL91 ABNA 0417 1643 0"),
        *("NL91\u200bABNA\u200b0417\u200b1643\u200b00", "NL91 - ABNA - 0417 - 1643 - 00"),
    ],
}


@pytest.mark.parametrize("kind", WRITTEN)
@pytest.mark.parametrize("sentence", ["{0}", "Use {0} when you can.", "Try ({0}), or:{0}.", "at 12: '{0}', {0}"])
def test_it_finds_what_people_write(kind, sentence):
    found = {each: masked(sentence.format(each)) for each in WRITTEN[kind]}
    assert found == dict.fromkeys(WRITTEN[kind], sentence.format(f"[{kind}]"))


def test_it_leaves_ordinary_text_alone():
    texts = [
        "Seen on 2024-12-31 10:30, on 31/12/2024 and 1.2.2024, and at 2024-12-31T10:30:00.123456Z.",
        "From 2019-2024 it cost 1.234.567,89 or 12345.67; room 1204, bed 3, 120/80.",
        "It may be 12 months later than we had hoped, says @ann.",
        "",
    ]
    assert [masked(text) for text in texts] == texts


def test_neighbours_are_told_apart():
    assert masked("2024-12-31 0470 12 34 56") == "2024-12-31 [phone]"
    assert masked("at 12 BE68 5390 0754 7034 NL91ABNA0417164300 tel0470123456") == "at 12 [iban] [iban] tel[phone]"
    assert masked("a@example.org;b@example.org 0470123456", find=["email"]) == "[email];[email] 0470123456"


def test_text_without_spaces_hides_no_address():
    assert "ann" not in masked("请" * 200 + "ann@example.org")
    assert masked("账号DE89370400440532013000") == "账号[iban]"


def test_nested_values_are_not_passed_as_searched():
    outcome = call(
        mask, {"a": json_values('"ann\\u0040example.org"', '{"to": "ann\\u0040example.org"}')}, free_text=["a"]
    )
    assert (outcome.columns, len(outcome.reasons)) == ({"a": ["[email]"]}, 1)
    assert call(mask, {"a": pl.Series([["ann@example.org"]])}, free_text=["a"]).rows.is_empty()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "nothing to mask"), ({"redact": ["a"], "free_text": ["A"]}, "twice"), ({"redact": ["b"]}, "no column 'b'")],
)
def test_mistakes(settings, message):
    with pytest.raises(StepError, match=message):
        call(mask, {"a": ["x"]}, **settings)


@pytest.mark.parametrize("kind", WRITTEN)
def test_it_finds_the_same_wherever_in_a_long_text(kind):
    leads = [lead[:length] + "; " for lead in ("so (far) 50% of " * 20, "words " * 50) for length in range(0, 300, 7)]
    texts = [f"{lead}{each} and {each}" for lead in leads for each in WRITTEN[kind]]
    found = call(mask, {"a": texts}, free_text=["a"], find=[kind]).columns["a"]
    assert {text.removesuffix(f" and [{kind}]") for text in found} == {f"{lead}[{kind}]" for lead in leads}
