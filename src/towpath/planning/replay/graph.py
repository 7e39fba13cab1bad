"""Questions about the way that rows take through a plan."""

from collections.abc import Iterable, Mapping

from towpath.planning.catalog import builtin_services
from towpath.planning.plan import Plan, PlannedStep, step_of

MERGERS = ("union", "encode")
"""Each of their inputs passes on its own, so one can be left out."""


def steps_of(plan: Plan) -> dict[str, PlannedStep]:
    """Each comes after those whose rows it takes."""
    return {step.id: step for stage in plan.stages for step in stage.steps}


def builtin_of(step: PlannedStep) -> str:
    return step.service if not step.code and step.service in builtin_services() else ""


def ancestors(steps: Mapping[str, PlannedStep], ports: Iterable[str]) -> set[str]:
    found, pending = set[str](), list(map(step_of, ports))
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += map(step_of, steps[name].inputs)
    return found


def descendants(steps: Mapping[str, PlannedStep], names: Iterable[str]) -> set[str]:
    found = set(names)
    for step in steps.values():
        found |= {step.id} if found.intersection(map(step_of, step.inputs)) else set()
    return found
