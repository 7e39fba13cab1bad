from hypothesis import given
from hypothesis import strategies as st

from towpath.definitions.document import Document
from towpath.planning.catalog import Overlay
from towpath.planning.planner import Planner

READ, WRITE = {"uses": "read", "with": {"path": "a.csv"}}, {"uses": "write", "with": {"path": "b.csv"}}
COUNT = {"uses": "count"}


def plan(steps):
    return Planner(Overlay([])).plan(Document({"kind": "workflow", "name": "test", "steps": steps}, "/"))


def shape(steps):
    return {stage.id: ([step.id for step in stage.steps], stage.after) for stage in plan(steps).stages}


def test_connected_table_steps_fuse_and_publish_last():
    assert shape([READ, COUNT, COUNT, WRITE]) == {
        "read": (["read", "count", "count_2", "write"], []),
        "publish:": ([], ["read"]),
    }


def test_a_step_with_its_own_rules_is_a_stage_of_its_own():
    assert [steps for steps, _ in shape([READ, COUNT | {"retries": 1}, COUNT]).values()] == [
        ["read"],
        ["count"],
        ["count_2"],
    ]


def test_a_look_up_cuts_the_stage():
    named = {"uses": "write", "with": {"path": "${steps.count.rows_out}.csv"}}
    assert shape([READ, COUNT, named])["write"] == (["write"], ["read"])


def test_a_source_waits_only_for_effects():
    assert shape([READ, READ])["read_2"][1] == []
    assert shape([READ, WRITE, READ, READ])["read_3"][1] == ["read"]
    assert shape([READ, WRITE, READ | {"with": {"path": "b.*"}}])["read_2"][1] == ["publish:read", "read"]


def test_a_closing_handler_does_not_make_a_writer_publish_early():
    stages = shape([READ, WRITE, COUNT | {"retries": 1}, READ | {"when": "always"}])
    assert stages["publish:"][1] == ["count", "read"]
    assert "publish:" in stages["read_2"][1]


@st.composite
def workflows(draw):
    steps = []
    for index in range(draw(st.integers(1, 10))):
        earlier = st.sampled_from([step["id"] for step in steps]) if steps else None
        step = dict(draw(st.sampled_from([READ, COUNT, WRITE, {"uses": "union"}])) if steps else READ, id=f"s{index}")
        if step["uses"] == "write":
            step["with"] = {"path": f"{index}.csv"}
        if step["uses"] != "read":
            step["from"] = draw(st.lists(earlier, min_size=1, max_size=3 if step["uses"] == "union" else 1))
        if steps and draw(st.booleans()):
            step["after"] = draw(st.lists(earlier, max_size=2))
        step |= draw(st.sampled_from([{}, {}, {}, {"retries": 1}, {"when": "always"}]))
        steps.append(step)
    return steps


@given(workflows())
def test_any_plan_keeps_the_order_that_was_written(steps):
    result = plan(steps)
    before = {}
    for stage in result.stages:
        before[stage.id] = set(stage.after).union(*(before[earlier] for earlier in stage.after))
    for step in steps:
        own = result.steps[step["id"]]
        assert all(result.steps[other] in before[own] for other in step.get("after", ()))
        assert all(result.steps[other] in {own, *before[own]} for other in step.get("from", ()))
        if step["uses"] == "write":
            [publisher] = [stage for stage in result.stages if own in stage.publishes]
            assert own in before[publisher.id]
            followers = [other["id"] for other in steps if step["id"] in other.get("after", ())]
            assert all(publisher.id in before[result.steps[other]] for other in followers)
