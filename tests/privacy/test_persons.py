"""k counts people, where one has several rows."""

import random
from hashlib import sha256

import polars as pl
import pytest
from services.direct import call

from towpath.errors import StepError
from towpath.services.anonymity import anonymise, assess

WHO = ["ann"] * 3 + ["bob"] * 3 + ["cy"] * 3 + ["di"] * 3
VISITS = {"who": WHO, "age": [20] * 3 + [30] * 3 + [60] * 3 + [70] * 3}
PSEUDONYMISED = VISITS | {"who": [sha256(name.encode()).hexdigest() for name in WHO]}
BY_AGE = {"quasi_identifiers": ["age"], "k": 2}


def test_one_person_does_not_fill_a_class():
    released = call(anonymise, VISITS, person=["who"], **BY_AGE).rows
    assert released.columns == ["age"]
    assert sorted(released["age"]) == ["[20..30]"] * 6 + ["[60..70]"] * 6


@pytest.mark.parametrize("method", ["mondrian", "full_domain"])
@pytest.mark.parametrize("seed", range(5))
def test_every_class_has_k_people(method, seed):
    dice = random.Random(seed)
    who = [int(dice.paretovariate(0.5)) % 60 for _ in range(300)]
    table = {"who": who, "a": [each % 7 for each in who], "b": [each % 3 for each in who], "row": range(300)}
    settings = {"method": method, "suppression_limit": 0.3, "k": 4, "person": ["who"], "keep": ["row"]}
    released = call(anonymise, table, quasi_identifiers=["a", "b"], **settings).rows
    people = released.with_columns(who=pl.Series(who).gather(released["row"])).group_by("a", "b").n_unique()
    assert people["who"].min() >= 4


@pytest.mark.parametrize("service", [anonymise, assess])
def test_pseudonyms_that_repeat_are_refused_until_it_is_said_what_they_are(service):
    with pytest.raises(StepError, match=r"Pseudonyms repeat in 'who'.*`person: \[who\]`"):
        call(service, PSEUDONYMISED, **BY_AGE)
    assert call(service, PSEUDONYMISED, person=[], **BY_AGE).rows.height == 12


def test_blanks_are_no_pseudonyms_that_repeat():
    table = {"who": [None, "", "", "a" * 64], "age": [1, 1, 2, 2]}
    assert call(anonymise, table, **BY_AGE).rows.height == 4


@pytest.mark.parametrize(
    ("service", "settings", "message"),
    [
        (anonymise, {"keep": ["who"]}, "'who' would link those"),
        (anonymise, {"k": 5}, "that many people, and the rows are about 4"),
        (assess, {}, "k is 1, below 2"),
        (assess, {"sensitive": ["who"]}, "k is 1, below 2"),
    ],
)
def test_refusals(service, settings, message):
    with pytest.raises(StepError, match=message):
        call(service, VISITS, person=["who"], **BY_AGE | settings)
