"""The plan of a replay: rejected rows enter at the step that rejected them, and only what follows it runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from towpath.errors import Conflict
from towpath.planning.catalog import builtin_services
from towpath.planning.files import FILE_INTERFACES, remote_resource
from towpath.planning.plan import Plan, PlannedStep, Settings, Stage, step_of

ENTRY = "replay:"
"""The id of the step that is added to give the rows. No other step can have it."""
_FUNCTIONS = "towpath.runner.replaying:"
_READERS = {"read": "read", "input": "read", "collect": "collect", "decode": "decode"}
_MERGERS = ("union", "encode")
"""Each of their inputs passes on its own, so one can be left out."""
_RUN_AGAIN = "Run the whole workflow again instead, and then discard these records."


@dataclass(frozen=True)
class Past:
    """How the records came to be rejected."""

    plan: Plan
    step: str
    attributes: Mapping[str, dict[str, Any]]
    """What each step reported."""


def replay_plan(plan: Plan, past: Past, *, anyway: bool = False) -> tuple[Plan, dict[int, str]]:
    """Also, for each input that the step had, the step that is to be given its rows."""
    if plan.realtime or plan.is_deployment:
        raise Conflict(f"'{plan.workflow}' keeps running, so it takes no replay. Send the records to it again.")
    if "/" in past.step:
        raise Conflict(f"A sub-workflow has rejected them, at '{past.step}', where no replay can enter.")
    return _Rewriting(plan, past).result(anyway)


def _steps(plan: Plan) -> dict[str, PlannedStep]:
    """Each comes after those whose rows it takes."""
    return {step.id: step for stage in plan.stages for step in stage.steps}


def _builtin(step: PlannedStep) -> str:
    return step.service if not step.code and step.service in builtin_services() else ""


def _ancestors(steps: Mapping[str, PlannedStep], ports: Iterable[str]) -> set[str]:
    found, pending = set[str](), list(map(step_of, ports))
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += map(step_of, steps[name].inputs)
    return found


def _descendants(steps: Mapping[str, PlannedStep], names: Iterable[str]) -> set[str]:
    found = set(names)
    for step in steps.values():
        found |= {step.id} if found.intersection(map(step_of, step.inputs)) else set()
    return found


def _essence(step: PlannedStep) -> object:
    bindings = [(each.location, each.text) for each in step.settings.bindings]
    sql = [each.text for each in (*step.settings.sql, *filter(None, [step.when]))]
    return step.service, step.fingerprint, step.inputs, step.settings.values, bindings, sql


class _Rewriting:
    def __init__(self, plan: Plan, past: Past) -> None:
        self.plan, self.past = plan, past
        self.steps, self.old = _steps(plan), _steps(past.plan)
        if past.step not in self.steps or self.steps[past.step].service != self.old[past.step].service:
            raise Conflict(
                f"They were rejected by '{past.step}' (`{self.old[past.step].service}`), which '{plan.workflow}' no"
                " longer has. Put such a step back, with that `id`, where they are to enter."
            )
        self.rejecter = self.entry = self.steps[past.step]
        self.reads = _builtin(self.rejecter) in _READERS
        # A step that was put right before it is most likely meant for these very records.
        while not self.reads and len(self.entry.inputs) == 1:
            giver = self.steps[step_of(self.entry.inputs[0])]
            if giver.id in self.old or len(giver.inputs) != 1 or _builtin(giver) in _READERS:
                break
            self.entry = giver

    def result(self, anyway: bool) -> tuple[Plan, dict[int, str]]:
        plan, entry = self.plan, self.entry
        if not (self.reads or entry.inputs):
            raise Conflict(f"'{entry.id}' made these records itself, so it cannot be given them. {_RUN_AGAIN}")
        if not (self.reads or anyway):
            self._require_same_way()
        flow = self._flow()
        kept = flow | self._helpers(flow)
        if not plan.collects:
            self._require_only_additions(flow, kept)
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
        for stage in stages:
            stage.exports = sorted({p for other in stages for p, source in other.imports.items() if source == stage.id})
        outputs = {name: False for name in plan.outputs if name in kept}
        return replace(plan, stages=stages, steps=stage_of, inputs={}, outputs=outputs), given

    def _require_same_way(self) -> None:
        """Rows never bypass a step unasked: it might be `pseudonymise`."""
        before = self.old[self.past.step].inputs
        changed = [
            name
            for name in self.steps
            if name in _ancestors(self.steps, self.entry.inputs)
            and _builtin(self.steps[name]) not in _READERS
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
        flow = _descendants(self.steps, [self.entry.id])
        if self.rejecter.publishes or _builtin(self.rejecter) == "chart":
            return flow - (_descendants(self.steps, [self.rejecter.id]) - {self.rejecter.id})
        return flow

    def _helpers(self, flow: set[str]) -> set[str]:
        """The other steps that run: look-up tables, approvals, and what follows a file's commit."""
        root, steps = self.entry, self.steps
        while root.inputs:
            root = steps[step_of(root.inputs[0])]
        if self.plan.collects and root.id != self.plan.collects:
            raise Conflict(f"They are rows of '{root.id}', which every file reads afresh. Correct them at the source.")
        same_file, helpers = _descendants(steps, [root.id]), set[str]()
        for step in (step for step in steps.values() if step.id in flow and _builtin(step) not in _MERGERS):
            others = [port for port in step.inputs[step is self.entry :] if step_of(port) not in flow]
            needed = _ancestors(steps, others)
            is_side = step is not self.entry and step_of(step.inputs[0]) not in flow
            if others and (is_side or needed & same_file or step.settings.values.get("how") in ("right", "full")):
                advice = "Send them in a new file." if self.plan.collects else _RUN_AGAIN
                raise Conflict(f"'{step.id}' would need the other rows of their run too. {advice}")
            helpers |= needed
        later = {self.plan.steps[name] for name in flow}
        for stage in self.plan.stages:
            later |= {stage.id} if later.intersection(stage.after) else set()
        for step in (step for step in steps.values() if step.id not in same_file):
            follows = bool(self.plan.collects) and self.plan.steps[step.id] in later
            if not _ancestors(steps, step.inputs) <= helpers:
                continue
            if step.awaits_approval or (follows and not self._feeds(step, flow)):
                helpers.add(step.id)
        return helpers

    def _feeds(self, step: PlannedStep, flow: set[str]) -> bool:
        return not flow.isdisjoint(_descendants(self.steps, [step.id]))

    def _require_only_additions(self, flow: set[str], kept: set[str]) -> None:
        """Without `collect`, an output stands for the whole source."""
        writers = []
        for step in (step for step in self.steps.values() if step.id in kept):
            name, is_reader = _builtin(step), step is self.entry and self.reads
            if name == "input" and not is_reader and not self.plan.inputs[step.id]:
                raise Conflict(f"'{step.id}' needs data that only a caller can give. {_RUN_AGAIN}")
            if step.calls or (step.publishes and name != "output" and not (step.id in flow and _only_adds(step))):
                does = "calls a workflow, which might replace" if step.calls else "would replace"
                raise Conflict(f"'{step.id}' {does} a full result with these few rows. {_RUN_AGAIN}")
            passes = is_reader or name in (*_MERGERS, "join", "sort", "approve", "count", "chart", "write", "output")
            if step.id in flow and not (passes or step.rowwise):
                raise Conflict(f"'{step.id}' works on the whole table, and would see only these rows. {_RUN_AGAIN}")
            writers += [step.id] if step.publishes and name != "output" else []
        if len(writers) > 1:
            what = f"'{writers[0]}' and '{writers[1]}' commit one after the other, so a failure could double the rows."
            raise Conflict(f"{what} {_RUN_AGAIN}")

    def _given(self) -> dict[int, str]:
        count = len(self.old[self.past.step].inputs) if _builtin(self.entry) in _MERGERS else 1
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
        if _builtin(step) not in _MERGERS:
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


def _only_adds(step: PlannedStep) -> bool:
    resource, values = remote_resource(step), step.settings.values
    if resource.get("interface", "file") in FILE_INTERFACES:
        return any(each.location[-1] == "path" and "${run.id}" in each.text for each in step.settings.bindings)
    is_looked_up = any(each.location[-1] in ("mode", "method") for each in step.settings.bindings)
    return not (
        is_looked_up or (values.get("mode") or resource.get("mode")) == "replace" or resource.get("method") == "PUT"
    )


def _restaged(stage: Stage, steps: list[PlannedStep], stage_of: Mapping[str, str]) -> Stage:
    sources = {port: stage_of[step_of(port)] for step in steps for port in step.inputs}
    imports = {port: source for port, source in sources.items() if source != stage.id}
    is_idle = bool(steps) and all(step.skipped_because for step in steps)
    after = sorted({*stage.after, *imports.values()})
    return replace(stage, steps=steps, imports=imports, after=after, pool=None if is_idle else stage.pool)
