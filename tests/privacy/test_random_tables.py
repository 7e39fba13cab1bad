"""What `anonymise` and `assess` report, against a recount by brute force on seeded random tables."""

import itertools
import random
from datetime import date, timedelta

import pytest
from privacy.brute_force import classes_of, closeness, covers, diversity
from services.direct import call

from towpath.errors import StepError
from towpath.services.anonymity import anonymise, assess

AWKWARD = ["a", "b", "a|b", "{a|b}", "*", "[a..b]", "(blank)", 'say "a"', " a", "a.", "Zoë", "{a|b}~"]


def number(text):
    return None if text == "NA" else float(text)


COLUMNS = {
    "age": (lambda chance: str(chance.randint(0, 110)), number),
    "amount": (lambda chance: "NA" if chance.random() < 0.05 else f"{chance.gauss(0, 50):.1f}", number),
    "day": (lambda chance: str(date(2020, 1, 1) + timedelta(chance.randrange(400))), str),
    "awkward": (lambda chance: chance.choice(AWKWARD), str),
    "town": (lambda chance: f"town {chance.randrange(150)}", str),
    "job": (lambda chance: f"a rather long name of the job {chance.randrange(30)}", str),
    "constant": (lambda chance: "same", str),
}
SENSITIVE = {
    "disease": (lambda chance, row: chance.choice("AAABBC" if row % 2 else "CDE"), False),
    "income": (lambda chance, row: row // 10 + chance.randrange(40), True),
    "grade": (lambda chance, row: chance.choice([1, 2, 10, None]), True),
    "seen": (lambda chance, row: date(2024, 1, 1) + timedelta(chance.randrange(9)), True),
}


def random_case(seed):
    chance = random.Random(seed)
    size, quasi = chance.choice([40, 120, 300]), chance.sample(list(COLUMNS), chance.randint(1, 4))
    table = {"id": list(range(size))}
    for name in quasi:
        blanks = chance.choice([0, 0, 0.02, 0.3])
        table[name] = sorted(COLUMNS[name][0](chance) for _ in range(size))
        table[name] = [chance.choice([None, "", " "]) if chance.random() < blanks else each for each in table[name]]
        if chance.random() < 0.7:
            chance.shuffle(table[name])
    sensitive = chance.sample(list(SENSITIVE), chance.randint(1, 2))
    table |= {name: [SENSITIVE[name][0](chance, row) for row in range(size)] for name in sensitive}
    asked = {"k": chance.choice([2, 3, 7, 20]), "l": chance.choice([None, 2, 3]), "t": chance.choice([None, 0.1, 0.3])}
    return table, {"quasi_identifiers": quasi, "sensitive": sensitive}, asked


def recounted(table, quasi_identifiers, sensitive):
    classes = classes_of(table, quasi_identifiers)
    return {
        "k": min(map(len, classes)),
        "l": min(diversity(classes, table[name]) for name in sensitive),
        "t": float(max(closeness(classes, table[name], SENSITIVE[name][1]) for name in sensitive)),
        "classes": len(classes),
        "unique_rows": sum(len(rows) == 1 for rows in classes),
    }


def check_report(outcome, columns):
    found, reported = recounted(outcome.columns, **columns), outcome.reported
    assert {name: reported[name] for name in found} == pytest.approx(found, abs=1e-9)
    sizes, buckets = list(map(len, classes_of(outcome.columns, columns["quasi_identifiers"]))), reported["class_sizes"]
    assert len(buckets) <= 20
    assert sum(each["rows"] for each in buckets) == sum(sizes)
    for bucket in buckets:
        inside = [size for size in sizes if bucket["from"] <= size <= bucket["to"]]
        assert (bucket["classes"], bucket["rows"]) == (len(inside), sum(inside))
    return found


def meets(found, asked):
    return found["k"] >= asked["k"] and found["l"] >= (asked["l"] or 0) and found["t"] <= (asked["t"] or 1)


def check_release(table, outcome, columns, asked):
    assert meets(check_report(outcome, columns), asked)
    released = outcome.columns
    assert len(set(released["id"])) == len(released["id"]) == len(table["id"]) - outcome.reported["suppressed"]
    for name in columns["sensitive"]:
        assert released[name] == [table[name][row] for row in released["id"]]
    assert 0 <= outcome.reported["information_loss"] <= 1


@pytest.mark.parametrize("seed", range(80))
def test_mondrian_protects_as_asked_with_true_labels(seed):
    table, columns, asked = random_case(seed)
    outcome = call(anonymise, table, **columns, **asked, keep=["id"])
    check_release(table, outcome, columns, asked)
    for name in columns["quasi_identifiers"]:
        pairs = zip(outcome.columns[name], (table[name][row] for row in outcome.columns["id"]), strict=True)
        assert [pair for pair in set(pairs) if not covers(*pair, COLUMNS[name][1])] == []


@pytest.mark.parametrize("seed", range(40))
def test_full_domain_protects_as_asked(seed):
    table, columns, asked = random_case(seed)
    hierarchies = {
        name: [[value, value.strip()[:-1] + "_", value.strip()[:-1][:1] + "_", "*"] for value in filled]
        for name in columns["quasi_identifiers"]
        if (filled := {value for value in table[name] if value and value.strip()})
    }
    limit = [0, 0.1, 0.5][seed % 3]
    outcome = call(anonymise, table, **columns, **asked, keep=["id"], hierarchies=hierarchies, suppression_limit=limit)
    check_release(table, outcome, columns, asked)
    assert outcome.reported["suppressed"] <= limit * len(table["id"])


@pytest.mark.parametrize("seed", range(15))
def test_full_domain_finds_the_least_loss(seed):
    chance = random.Random(seed)
    table = {name: [f"{name}{min(int(chance.expovariate(0.5)), 7):03b}" for _ in range(150)] for name in "abc"}
    hierarchies = {name: {value: [value[:3], value[:2], name] for value in table[name]} for name in table}

    def loss(lengths):
        labels = {name: [value[:length] for value in table[name]] for name, length in zip(table, lengths, strict=True)}
        kept = [row for rows in classes_of(labels, table) if len(rows) >= 4 for row in rows]
        under = ([v for v in set(table[name]) if v.startswith(labels[name][row])] for name in table for row in kept)
        cost = sum(len(values) / len(set(table[values[0][0]])) for values in under if len(values) > 1) / 3
        return (cost + 150 - len(kept)) / 150 if len(kept) >= 135 else 1

    outcome = call(anonymise, table, quasi_identifiers=list(table), k=4, hierarchies=hierarchies, suppression_limit=0.1)
    least = min(map(loss, itertools.product(range(1, 5), repeat=3)))
    assert outcome.reported["information_loss"] == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_assess_measures_and_gates(seed):
    table, columns, _ = random_case(seed)
    outcome = call(assess, table, **columns)
    found = check_report(outcome, columns)
    assert (outcome.columns, outcome.origins) == (table, table["id"])
    assert call(assess, table, **columns, k=found["k"], l=found["l"] or None, t=found["t"]).columns == table
    stricter = [{"k": found["k"] + 1}, {"l": found["l"] + 1}, *([{"t": found["t"] * 0.99}] if found["t"] else [])]
    for gate in stricter:
        with pytest.raises(StepError, match=f"not protected enough: {next(iter(gate))} is"):
            call(assess, table, **columns, **gate)
