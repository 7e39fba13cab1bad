"""The generator against a brute-force reading of the rule, and on the requirement's three cases."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED

from towpath.definitions.document import Document
from towpath.planning.catalog import Overlay
from towpath.planning.warehouse.workflows import generate

SCHEDULES = ("A", "B", "C")


def workflows(entities, schedules=SCHEDULES, generation="load"):
    """By name, the steps that are generated from each entity's loads."""
    documents = [
        {"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"},
        *({"kind": "schedule", "name": name, "generation": generation} for name in schedules),
        *({"kind": "entity", "name": name, "database": "db", "loads": loads} for name, loads in entities.items()),
    ]
    generated = generate(Overlay(Document(each, "/") for each in documents))
    return {each.name: each.data["steps"] for each in generated.workflows}


def select(sources):
    return " union all ".join(f"select id from {name}" for name in sources) or "select 1 as id"


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        (None, {"SRC1": ["STG_SRC1", "DW1", "PUB"], "SRC2": ["STG_SRC2", "DW2", "PUB"]}),
        ("SRC1", {"SRC1": ["STG_SRC1", "DW1", "PUB"], "SRC2": ["STG_SRC2", "DW2"]}),
        ("PUB", {"SRC1": ["STG_SRC1", "DW1"], "SRC2": ["STG_SRC2", "DW2"], "PUB": ["PUB"]}),
    ],
)
def test_the_three_cases(selected, expected):
    entities = {"PUB": [{"sql": select(["DW1", "DW2"]), "schedule": selected}]}
    for n in "12":
        entities[f"STG_SRC{n}"] = [{"sql": select([]), "schedule": f"SRC{n}"}]
        entities[f"DW{n}"] = [{"sql": select([f"STG_SRC{n}"])}]
    found = workflows(entities, ["SRC1", "SRC2", "PUB"])
    assert {name: [step["id"] for step in steps] for name, steps in found.items()} == expected
    for steps in found.values():
        assert [step["after"] for step in steps] == [[], *([step["id"]] for step in steps[:-1])]


@st.composite
def warehouses(draw):
    """Each load as `(name, entity, sources, schedule, disabled)`. Names say nothing about the order."""
    names = draw(st.permutations([f"e{n}" for n in range(draw(st.integers(1, 8)))]))
    return [
        (
            f"{entity}_{9 - n}",
            entity,
            draw(st.lists(st.sampled_from(names[: position + 1]), max_size=3, unique=True)),
            draw(st.sampled_from([None, None, None, *SCHEDULES])),
            draw(st.sampled_from([False, False, False, True])),
        )
        for position, entity in enumerate(names)
        for n in range(draw(st.integers(1, 3)))
    ]


def paths(loads):
    """Every sequence of loads in which each reads the entity of the one before."""
    found = [[load] for load in loads]
    for path in found:
        found += [[*path, load] for load in loads if path[-1][1] in load[2] and load[1] != path[-1][1]]
    return found


def closure(pairs):
    while more := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs = pairs | more
    return pairs


@settings(max_examples=250)
@given(warehouses(), st.sampled_from(["load", "entity", "sequential"]), st.booleans())
def test_it_follows_the_rule(loads, generation, explicit):
    entities = {}
    for name, entity, sources, schedule, disabled in loads:
        load = {"name": name, "sql": select(sources), "mode": "append", "schedule": schedule, "disabled": disabled}
        entities.setdefault(entity, []).append(load | ({"sql": "select 1", "from": sources} if explicit else {}))
    found, every_path = workflows(entities, generation=generation), paths(loads)
    entity_of = {load[0]: load[1] for load in loads}
    for schedule in SCHEDULES:
        chains = (path for path in every_path if path[0][3] == schedule and not any(load[3] for load in path[1:]))
        members = {path[-1][0] for path in chains if not path[-1][4]}
        steps = {step["id"]: step for step in found.get(schedule, ())}
        held = {name: [load["name"] for load in step["with"]["loads"]] for name, step in steps.items()}
        assert sorted(name for names in held.values() for name in names) == sorted(members)
        assert (schedule in found) == bool(members)

        needed = {(path[0][0], path[-1][0]) for path in every_path if len(path) > 1}
        needed |= {(a[0], b[0]) for n, a in enumerate(loads) for b in loads[n + 1 :] if a[1] == b[1]}
        needed = closure({pair for pair in needed if members.issuperset(pair)})
        order = {pair for names in held.values() for pair in pairwise(names)}
        order |= {(held[other][-1], held[name][0]) for name, step in steps.items() for other in step["after"]}
        order = closure(order)
        assert order >= needed
        assert not any(a == b for a, b in order)
        if generation == "load":
            assert order == needed, "Loads that are independent must be free to run at once."
            assert all(names == [name] for name, names in held.items())
        elif generation == "entity":
            assert all(entity_of[load] == name for name, names in held.items() for load in names)
        else:
            assert len(steps) == bool(members)


def test_a_real_graph_is_read_from_its_sql():
    graph = json.loads((SHARED / "tuva_model_graph.json").read_text())
    entities = {
        name: [{"sql": select(sources), "schedule": None if sources else "A"}] for name, sources in graph.items()
    }
    assert {step["id"]: step["after"] for step in workflows(entities)["A"]} == {
        name: sorted(sources) for name, sources in graph.items()
    }
