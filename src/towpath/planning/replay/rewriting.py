"""Rewriting one workflow's plan, so that given rows enter it half-way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from towpath.errors import Conflict
from towpath.planning.catalog import builtin_services
from towpath.planning.plan import Plan, PlannedStep, Settings, Stage, export_what_is_imported, step_of
from towpath.planning.replay.additions import RUN_AGAIN, require_only_additions
from towpath.planning.replay.graph import MERGERS, ancestors, builtin_of, descendants, steps_of

ENTRY = "replay:"
"""The id of the step that is added to give the rows. No other step can have it."""
_FUNCTIONS = "towpath.runner.replaying:"
_READERS = {"read": "read", "input": "read", "collect": "collect", "decode": "decode"}


@dataclass(frozen=True)
class Past:
    """How the records came to be rejected."""

    plan: Plan
    step: str
    attributes: Mapping[str, dict[str, Any]]
    """What each step reported."""


def rejecter_in(plan: Plan, past: Past) -> PlannedStep:
    service = past.plan.step(past.step).service
    if past.step not in plan.steps or plan.step(past.step).service != service:
        raise Conflict(
            f"They were rejected by '{past.step}' (`{service}`), which '{plan.workflow}' no longer has."
            " Put such a step back, with that `id`, where they are to enter."
        )
    return plan.step(past.step)


def _essence(step: PlannedStep) -> object:
    bindings = [(each.location, each.text) for each in step.settings.bindings]
    sql = [each.text for each in (*step.settings.sql, *filter(None, [step.when]))]
    return step.service, step.fingerprint, step.inputs, step.settings.values, bindings, sql


class Rewriting:
    def __init__(self, plan: Plan, past: Past) -> None:
        self.plan, self.past = plan, past
        self.steps, self.old = steps_of(plan), steps_of(past.plan)
        self.rejecter = self.entry = rejecter_in(plan, past)
        self.reads = builtin_of(self.rejecter) in _READERS
        # A step that was put right before it is most likely meant for these very records.
        while not (self.reads or self.rejecter.calls) and len(self.entry.inputs) == 1:
            giver = self.steps[step_of(self.entry.inputs[0])]
            if giver.id in self.old or len(giver.inputs) != 1 or builtin_of(giver) in _READERS:
                break
            self.entry = giver

    def result(self, anyway: bool) -> tuple[Plan, dict[int, str]]:
        plan, entry = self.plan, self.entry
        if not (self.reads or entry.inputs or entry.calls):
            raise Conflict(f"'{entry.id}' made these records itself, so it cannot be given them. {RUN_AGAIN}")
        if not (self.reads or anyway):
            self._require_same_way()
        flow = self._flow()
        kept = flow | self._helpers(flow)
        if not plan.collects:
            require_only_additions(plan, flow, kept, entry.id if self.reads or self.rejecter.calls else None)
        given = {0: entry.id} if self.reads else self._given()
        added = [
            PlannedStep(name, "input", builtin_services()["input"].function, "/", Settings(), outputs=[""])
            for name in (given.values() if not self.reads else ())
        ]
        looked_up = {name for each in kept for name in self.steps[each].looks_up}
        new = {name: self._rewritten(step, flow, kept, looked_up, given) for name, step in self.steps.items()}
        stage_of = {step.id: step.id for step in added} | plan.steps
        stages = [Stage(step.id, [step]) for step in added]
        stages += (_restaged(stage, [new[step.id] for step in stage.steps], stage_of) for stage in plan.stages)
        export_what_is_imported(stages)
        outputs = {name: False for name in plan.outputs if name in kept}
        return replace(plan, stages=stages, steps=stage_of, inputs={}, outputs=outputs), given

    def _require_same_way(self) -> None:
        """Rows never bypass a step unasked: it might be `pseudonymise`."""
        before = self.old[self.past.step].inputs
        changed = [
            name
            for name in self.steps
            if name in ancestors(self.steps, self.entry.inputs)
            and builtin_of(self.steps[name]) not in _READERS
            and (name not in self.old or _essence(self.steps[name]) != _essence(self.old[name]))
        ]
        if changed or not set(before) <= set(self.entry.inputs):
            what = f"'{changed[0]}' is new or has changed" if changed else f"'{self.past.step}' has other inputs"
            raise Conflict(
                f"Since they were rejected, {what}. They enter at '{self.entry.id}' as they were, and pass no step"
                " before it. If that is right, replay them with --anyway (API: `anyway`)."
            )

    def _flow(self) -> set[str]:
        """The steps that the rows pass. One that hands on all that it gets has handed these on already."""
        flow = descendants(self.steps, [self.entry.id])
        if self.rejecter.publishes or builtin_of(self.rejecter) == "chart":
            return flow - (descendants(self.steps, [self.rejecter.id]) - {self.rejecter.id})
        return flow

    def _helpers(self, flow: set[str]) -> set[str]:
        """The other steps that run: look-up tables, approvals, and what follows a file's commit."""
        root, steps = self.entry, self.steps
        while root.inputs:
            root = steps[step_of(root.inputs[0])]
        if self.plan.collects and root.id != self.plan.collects:
            raise Conflict(f"They are rows of '{root.id}', which every file reads afresh. Correct them at the source.")
        same_file, helpers = descendants(steps, [root.id]), set[str]()
        for step in (step for step in steps.values() if step.id in flow and builtin_of(step) not in MERGERS):
            others = [port for port in step.inputs[step is self.entry :] if step_of(port) not in flow]
            needed = ancestors(steps, others)
            is_side = step is not self.entry and step_of(step.inputs[0]) not in flow
            if others and (is_side or needed & same_file or step.settings.values.get("how") in ("right", "full")):
                advice = "Send them in a new file." if self.plan.collects else RUN_AGAIN
                raise Conflict(f"'{step.id}' would need the other rows of their run too. {advice}")
            helpers |= needed
        later = {self.plan.steps[name] for name in flow}
        for stage in self.plan.stages:
            later |= {stage.id} if later.intersection(stage.after) else set()
        for step in (step for step in steps.values() if step.id not in same_file):
            follows = bool(self.plan.collects) and self.plan.steps[step.id] in later
            if not ancestors(steps, step.inputs) <= helpers:
                continue
            if step.awaits_approval or (follows and not self._feeds(step, flow)):
                helpers.add(step.id)
        return helpers

    def _feeds(self, step: PlannedStep, flow: set[str]) -> bool:
        return not flow.isdisjoint(descendants(self.steps, [step.id]))

    def _given(self) -> dict[int, str]:
        count = len(self.old[self.past.step].inputs) if builtin_of(self.entry) in MERGERS else 1
        return {index: ENTRY + (str(index + 1) if index else "") for index in range(count)}

    def _rewritten(
        self, step: PlannedStep, flow: set[str], kept: set[str], looked_up: set[str], given: dict[int, str]
    ) -> PlannedStep:
        recalled = {"attributes": self.past.attributes.get(step.id, {})}
        if step is self.entry and self.reads:
            function, values = _READERS[step.service], step.settings.values
            settings = replace(step.settings, values=values | recalled if function == "decode" else values)
            return replace(step, function=_FUNCTIONS + function, settings=settings, inputs=[])
        if step.id in kept:
            return self._with_own_inputs(step, flow, given) if step.id in flow else step
        if step.id == self.plan.collects:
            return step
        bare = PlannedStep(step.id, step.service, _FUNCTIONS + "recall", step.base, Settings())
        if step.id in looked_up:
            return replace(bare, settings=Settings(recalled))
        return replace(bare, skipped_because="The replayed records do not come this way.")

    def _with_own_inputs(self, step: PlannedStep, flow: set[str], given: dict[int, str]) -> PlannedStep:
        if builtin_of(step) not in MERGERS:
            return replace(step, inputs=[ENTRY, *step.inputs[1:]]) if step is self.entry else step
        ports = {port: port for port in step.inputs if step_of(port) in flow}
        if step is self.entry:
            before = self.old[self.past.step].inputs if len(step.inputs) > 1 else step.inputs
            ports = {port: given[index] for index, port in enumerate(before)}
            if not ports.keys() <= set(step.inputs) or len(ports) < len(given):
                raise Conflict(f"'{step.id}' has other inputs than when it rejected them. Give it those back.")
        values = dict(step.settings.values)
        if "records" in values:
            values["records"] = [
                each for each, port in zip(values["records"], step.inputs, strict=True) if port in ports
            ]
        inputs = [ports[port] for port in step.inputs if port in ports]
        return replace(step, inputs=inputs, settings=replace(step.settings, values=values))


def _restaged(stage: Stage, steps: list[PlannedStep], stage_of: Mapping[str, str]) -> Stage:
    sources = {port: stage_of[step_of(port)] for step in steps for port in step.inputs}
    imports = {port: source for port, source in sources.items() if source != stage.id}
    is_idle = bool(steps) and all(step.skipped_because for step in steps)
    after = sorted({*stage.after, *imports.values()})
    return replace(stage, steps=steps, imports=imports, after=after, pool=None if is_idle else stage.pool)
