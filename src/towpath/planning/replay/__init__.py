"""The plan of a replay: rejected rows enter at the step that rejected them, and only what follows it runs."""

from msgspec.structs import replace

from towpath.errors import Conflict
from towpath.planning.plan import Plan
from towpath.planning.replay.graph import steps_of
from towpath.planning.replay.live import as_batch
from towpath.planning.replay.rewriting import Past, Rewriting, rejecter_in

__all__ = ["Past", "replay_plan"]


def replay_plan(plan: Plan, past: Past, *, anyway: bool = False) -> tuple[Plan, dict[int, str]]:
    """Also, for each input that the step had, the step that is to be given its rows."""
    plan, past = _that_ends(plan), Past(_that_ends(past.plan), past.step, past.attributes)
    return _into_call(plan, past, anyway) if "/" in past.step else Rewriting(plan, past).result(anyway)


def _that_ends(plan: Plan) -> Plan:
    if plan.is_deployment and not plan.realtime:
        raise Conflict(f"'{plan.workflow}' keeps running, so it takes no replay. Deploy it again instead.")
    return as_batch(plan) if plan.realtime else plan


def _into_call(plan: Plan, past: Past, anyway: bool) -> tuple[Plan, dict[int, str]]:
    """The calling step hands the rows to a sub-workflow that is rewritten in the same way."""
    caller, _, inner = past.step.partition("/")
    outer = Past(past.plan, caller, past.attributes)
    step, earlier = rejecter_in(plan, outer), past.plan.step(caller).calls
    assert step.calls
    assert earlier

    def refusal(why: str) -> Conflict:
        return Conflict(f"No replay can enter at '{past.step}', since {why}. Send these records in again instead.")

    if "/" in inner:
        raise refusal("that is two sub-workflows deep")
    if step.settings.values.get("for_each") or any(each.location[0] == "for_each" for each in step.settings.bindings):
        raise refusal("each run of a `for_each` has parameters of its own")
    whole = plan.children[step.calls.name]
    child, given = Rewriting(whole, Past(past.plan.children[earlier.name], inner, {})).result(anyway)
    steps = steps_of(child).values()
    if whole.collects or any(whole.outputs.values()) or any(s.publishes and s.id not in child.outputs for s in steps):
        raise refusal("that workflow writes by itself")
    if len(given) > 1 or child.outputs.keys() != whole.outputs.keys() or any(s.looks_up for s in steps):
        raise refusal("that workflow has several branches or looks up its own steps")
    step = replace(step, calls=replace(step.calls, name=f"{whole.workflow}:replay", input=given[0]))
    stages = [replace(each, steps=[step]) if each.id == plan.steps[caller] else each for each in plan.stages]
    children = plan.children | {f"{whole.workflow}:replay": child}
    return Rewriting(replace(plan, stages=stages, children=children), outer).result(anyway)
