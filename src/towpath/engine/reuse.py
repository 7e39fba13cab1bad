"""What a retry takes over from the run before it."""

from msgspec.structs import replace

from towpath.planning.plan import Plan, Stage
from towpath.spool import Spool
from towpath.store.runs import StageRecord


def reusable(plan: Plan, old_plan: Plan, old: dict[str, StageRecord], spool: Spool) -> dict[str, StageRecord]:
    """The stages that completed, are unchanged, and follow only such stages."""
    old_stages = {stage.id: stage for stage in old_plan.stages}
    published = {
        writer
        for stage in old_plan.stages
        if stage.id in old and old[stage.id].status == "completed"
        for writer in stage.publishes
    }
    kept: dict[str, StageRecord] = {}
    passed_over: set[str] = set()
    for stage in plan.stages:
        record = old.get(stage.id)
        if not all(earlier in kept or earlier in passed_over for earlier in stage.after):
            continue
        if stage.on != "success" and not stage.publishes:
            passed_over.add(stage.id)  # Handlers decide afresh, and do not make what follows them run again.
            continue
        if not (record and record.outcome and record.status in ("completed", "skipped")):
            continue
        outcome = record.outcome
        keys = [part.key for port in stage.exports for part in outcome.tables.get(port, ())]
        if (
            _essence(stage, plan) == _essence(old_stages[stage.id], old_plan)
            and (stage.id in published or not outcome.staged)
            and passed_over.isdisjoint([*stage.imports.values(), *stage.publishes])
            and all(map(spool.exists, keys))
        ):
            kept[stage.id] = replace(record, outcome=replace(outcome, staged=[], reused=True))
    return kept


def _essence(stage: Stage, plan: Plan) -> object:
    """All that decides a stage's result. Of a user's file, only the step's own function counts."""
    children = [plan.children[step.calls.name] for step in stage.steps if step.calls]
    nested = [_essence(inner, child) for child in children for inner in child.stages]
    return [replace(step, code=None) for step in stage.steps], stage.exports, stage.publishes, nested
