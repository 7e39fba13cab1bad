"""A real-time workflow as one that ends, for a replay beside its deployment."""

import re

from msgspec.structs import replace

from towpath.planning.catalog import builtin_services
from towpath.planning.files import FILE_INTERFACES, remote_resource
from towpath.planning.plan import DEPLOYED, Binding, Plan, PlannedStep, Settings
from towpath.planning.realtime import SOURCES
from towpath.planning.replay.graph import builtin_of


def as_batch(plan: Plan) -> Plan:
    answers = builtin_of(plan.step(plan.realtime or "")) == "listen"
    ordinary = plan.stages[: [stage.id for stage in plan.stages].index(DEPLOYED)]
    stages = [
        replace(stage, endless=False, steps=[_ending(step, answers) for step in stage.steps]) for stage in ordinary
    ]
    steps = {name: stage for name, stage in plan.steps.items() if any(stage == each.id for each in stages)}
    outputs = {step.id: False for stage in stages for step in stage.steps if builtin_of(step) == "output"}
    return replace(plan, stages=stages, steps=steps, outputs=outputs, realtime=None, is_deployment=False)


def _ending(step: PlannedStep, answers: bool) -> PlannedStep:
    name, settings = builtin_of(step), step.settings
    if name in SOURCES:
        types = settings.values.get("types") or remote_resource(step).get("types")
        return replace(_as(step, "input"), settings=Settings({"types": types}))
    if name == "write" or (name == "output" and not answers):
        # The deployment appends to its files, so these rows get their own.
        own = [
            replace(each, text=_beside(each.text)) if _names_file(step, each) else each for each in settings.bindings
        ]
        return replace(_as(step, "write"), settings=replace(settings, bindings=own))
    return step


def _names_file(step: PlannedStep, binding: Binding) -> bool:
    return binding.location[-1] == "path" and remote_resource(step).get("interface", "file") in FILE_INTERFACES


def _as(step: PlannedStep, service: str) -> PlannedStep:
    return replace(step, service=service, function=builtin_services()[service].function)


def _beside(path: str) -> str:
    return re.sub(r"(\.\w+)?(\.(gz|gzip|zst|zstd))?$", r"-replay-${run.id}\g<0>", path, count=1)
