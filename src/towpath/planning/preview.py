"""The part of a plan that it takes to show the rows at one step."""

from msgspec.structs import replace

from towpath.errors import Invalid, suggest
from towpath.planning.catalog import builtin_services
from towpath.planning.plan import Plan, PlannedStep, Settings, Stage, export_what_is_imported, port_of, step_of

VIEWER = "preview:"
"""The id of the step that is added to take the rows."""


def preview_plan(plan: Plan, wanted: str | None) -> tuple[Plan, str]:
    """The plan, and the port that it shows. The default is the last step with rows."""
    steps = {step.id: step for stage in plan.stages for step in stage.steps}
    ports = [port_of(name, port) for name in plan.steps for port in steps[name].outputs]
    port = wanted or next(reversed(ports), None)
    if port is None:
        raise Invalid(f"No step of '{plan.workflow}' gives rows.")
    if port not in ports:
        of_step = [each for each in ports if step_of(each) == port]
        hint = f" Say which port: {', '.join(of_step)}." if of_step else suggest(port, ports, noun="steps with rows")
        raise Invalid(f"There are no rows at '{port}'.{hint}")
    needed, pending = set[str](), [step_of(port)]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += [*map(step_of, steps[name].inputs), *steps[name].looks_up]
    viewer = PlannedStep(VIEWER, "output", builtin_services()["output"].function, "/", Settings())
    viewer.inputs, viewer.outputs = [port], [""]
    kept = {VIEWER: [viewer]}
    for stage in plan.stages:
        kept[stage.id] = [replace(step, unconnected=[]) for step in stage.steps if step.id in needed]
    stage_of = {name: plan.steps[name] for name in plan.steps if name in needed} | {VIEWER: VIEWER}
    stages = [_trimmed(stage, kept[stage.id], stage_of) for stage in (*plan.stages, Stage(VIEWER)) if kept[stage.id]]
    export_what_is_imported(stages)
    inputs = {name: has_place for name, has_place in plan.inputs.items() if name in needed}
    outputs = {name: has_place for name, has_place in plan.outputs.items() if name in needed} | {VIEWER: False}
    used = {each.text for name in needed for each in steps[name].settings.bindings}
    called = [plan.children[calls.name] for name in needed if (calls := steps[name].calls)]
    secrets = [s for s in plan.secrets if f"${{secrets.{s}}}" in used or any(s in child.secrets for child in called)]
    return replace(plan, stages=stages, steps=stage_of, inputs=inputs, outputs=outputs, secrets=secrets), port


def _trimmed(stage: Stage, steps: list[PlannedStep], stage_of: dict[str, str]) -> Stage:
    ports = {port: stage_of[step_of(port)] for step in steps for port in step.inputs}
    after = {*ports.values(), *(stage_of[name] for step in steps for name in step.looks_up)} - {stage.id}
    imports = {port: source for port, source in ports.items() if source != stage.id}
    return Stage(stage.id, steps, after=sorted(after), imports=imports, timeout=stage.timeout)
