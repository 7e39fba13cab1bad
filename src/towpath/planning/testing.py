"""From a test to a plan: some steps give the test's rows, and further ones compare."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from towpath.definitions.fields import AS_WRITTEN
from towpath.definitions.testing import Table, Test, TestDocument
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, suggest
from towpath.expressions import lookups
from towpath.planning.catalog import builtin_services
from towpath.planning.plan import Plan, PlannedStep, Settings, Stage, port_of, step_of

_COMPARE = "towpath.services.defined.comparison:compare"


@dataclass
class TestPlan:
    plan: Plan
    tables: dict[str, Table] = field(default_factory=dict)
    """What each `input` step gets."""
    comparisons: dict[str, str] = field(default_factory=dict)
    """By port, the step that compares its rows."""


def workflow_around(test: Test) -> dict[str, Any]:
    """For the test of one service: an `input` for each table, in the order written, and then the service."""
    sources = [*(["input"] if test.input is not None else []), *test.given]
    step = {"uses": test.service, "with": test.settings, "from": sources}
    steps = [*({"uses": "input", "id": name, "with": dict(AS_WRITTEN)} for name in sources), step]
    if test.expect.rejects:
        step["on_error"] = "reject"
    return {"kind": "workflow", "name": test.name, "steps": steps}


def plan_test(plan: Plan, document: TestDocument) -> TestPlan:
    test, result = document.test, TestPlan(plan := deepcopy(plan))
    for each in plan.family():
        each.under_test = True
    steps = {name: plan.step(name) for name in plan.steps}
    ports = [port_of(name, port) for name, step in steps.items() for port in step.outputs]

    def mistake(at: Location, message: str) -> Invalid:
        return Invalid(document.problem(at, message))

    given = dict(test.given)
    if test.input is not None:
        sources = [name for name in plan.inputs if name not in given]
        sources = sources or [name for name in ports if name in steps.keys() - given and not steps[name].inputs]
        if len(sources) != 1:
            raise mistake(("input",), f"The workflow has {len(sources)} sources. Name their steps under `given`.")
        given[sources[0]] = test.input
    for name, table in given.items():
        if name not in steps or steps[name].outputs != [""]:
            hint = suggest(name, (each for each in ports if each in steps), noun="steps that give one table")
            raise mistake(("given", name), f"There is no step '{name}' that gives one table.{hint}")
        _stand_in(result, steps[name], table)
    if needy := [name for name, has_place in plan.inputs.items() if not has_place and name not in given]:
        raise mistake((), f"The step '{needy[0]}' needs rows. Give them as `input`, or under `given`.")
    expected = dict(test.expect.steps)
    if test.expect.rows is not None:
        last = list(plan.outputs) or [port for port in ports if step_of(port) == step_of(ports[-1])]
        if len(last) != 1:
            hint = f" Name them under `steps`: {', '.join(last)}." if last else ""
            raise mistake(("expect", "rows"), f"There are {len(last)} results, not one.{hint}")
        if last[0] in expected:
            raise mistake(("expect", "rows"), f"`steps` names '{last[0]}' too. Keep one of the two.")
        expected[last[0]] = test.expect.rows
    for port, table in expected.items():
        if port not in ports:
            hint = suggest(port, ports, noun="steps with rows")
            raise mistake(("expect", "steps", port), f"There are no rows at '{port}'.{hint}")
        _add_comparison(result, port, table, ordered=test.expect.ordered, is_taken=test.service is not None)
    plan.secrets = _secrets(plan)
    return result


def _input(name: str, base: str) -> PlannedStep:
    return PlannedStep(name, "input", builtin_services()["input"].function, base, Settings(), outputs=[""])


def _stand_in(result: TestPlan, step: PlannedStep, table: Table) -> None:
    plan, stand_in = result.plan, _input(step.id, step.base)
    stand_in.when, stand_in.looks_up = step.when, step.looks_up
    if step.service in ("input", "read", "collect", "listen", "subscribe") and not step.code:
        # How the rows are read is part of what is tested. Rows in the test itself have no format.
        values = step.settings.values
        types = values.get("types") or (values.get("resource") or {}).get("types")
        known = {"as_bytes", *builtin_services()["input"].settings["properties"]} - {"path", "resource"}
        kept = values.keys() & known if isinstance(table, str) else {"types"}
        stand_in.settings.values = {key: values[key] for key in kept if key in values} | {"types": types}
        stand_in.settings.bindings = [each for each in step.settings.bindings if each.location[0] in kept]
        stand_in.reject = step.reject
    elif isinstance(table, str):
        stand_in.settings.values = dict(AS_WRITTEN)
    stage = _stage_of(plan, step.id)
    stage.steps[stage.steps.index(step)] = stand_in
    plan.outputs.pop(step.id, None)
    plan.inputs[step.id], result.tables[step.id] = False, table


def _add_comparison(result: TestPlan, port: str, table: Table, *, ordered: bool, is_taken: bool) -> None:
    """`is_taken` says that nothing is meant to follow the step, so that rows at a loose port are no mistake."""
    plan, label = result.plan, port.replace(".", ":")
    source, giver = _stage_of(plan, step_of(port)), plan.step(step_of(port))
    giver.unconnected = [] if is_taken else giver.unconnected
    source.exports = sorted({*source.exports, port})
    expected = _input(f"expected:{label}", giver.base)
    expected.settings.values = dict(AS_WRITTEN)
    compare = PlannedStep(f"compare:{label}", "compare", _COMPARE, giver.base, Settings({"ordered": ordered}))
    compare.inputs = [port, expected.id]
    plan.stages.append(Stage(compare.id, [expected, compare], after=[source.id], imports={port: source.id}))
    plan.steps |= {expected.id: compare.id, compare.id: compare.id}
    plan.inputs[expected.id], result.tables[expected.id], result.comparisons[port] = False, table, compare.id


def _stage_of(plan: Plan, step: str) -> Stage:
    return next(stage for stage in plan.stages if stage.id == plan.steps[step])


def _secrets(plan: Plan) -> list[str]:
    """A step whose place is taken needs none."""
    steps = [step for stage in plan.stages for step in stage.steps]
    used = {name for step in steps for each in step.settings.bindings for name in lookups.names(each.text)}
    called = {name for step in steps if step.calls for name in plan.children[step.calls.name].secrets}
    return [name for name in plan.secrets if f"secrets.{name}" in used or name in called]
