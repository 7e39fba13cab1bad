"""What a retry takes over from the run before it."""

import os
import time
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import UnusableSettings, resolved_settings
from towpath.expressions import lookups
from towpath.jobs import Look, Outcome, Poll, Sight
from towpath.planning.plan import Plan, Stage
from towpath.store.runs import StageRecord


async def take_over_stages(run: ActiveRun, earlier: str) -> None:
    """A stage is out of date if its files, its secrets, its references or the place of its output have changed."""
    runs, before = run.engine.store.runs, run.engine.store.runs.get(earlier)
    old = runs.stages(earlier)
    outcomes = {name: stage.outcome for name, stage in old.items() if stage.outcome and stage.status == "completed"}
    # What the run itself has replaced is no news, and reading it again would apply the workflow twice.
    own = {path for outcome in outcomes.values() for path in outcome.published}
    paths = sorted(
        {path for outcome in outcomes.values() for path in outcome.sources if os.path.realpath(path) not in own}
    )
    seen = (await run.engine.executor.run(Look(paths))).value if paths else []
    now = {
        path: sight.surface
        for path, sight in zip(paths, msgspec.convert(seen or [], list[Sight]), strict=False)
        if sight.found
    }
    changed_refs = {name for name, _ in run.record.request.refs.items() - before.request.refs.items()}
    for stage in (stage for stage in run.plan.stages if stage.id in outcomes):
        outcome, places = outcomes[stage.id], (run.record.request.outputs, before.request.outputs)
        if (
            any(now.get(path, surface) != surface for path, surface in outcome.sources.items())
            or outcome.secrets != run.digest_of_secrets(stage)
            or _looks_up_any(stage, run.plan, changed_refs)
            or any(places[0].get(step.id) != places[1].get(step.id) for step in stage.steps)
            or await _remote_source_changed(run, stage, outcome, own)
        ):
            del old[stage.id]
    keys = [part.key for outcome in outcomes.values() for parts in outcome.tables.values() for part in parts]
    expired = await run.engine.spool.known_missing(keys)
    run.stages = _reusable(run.plan, runs.plan(before.plan_id), old, expired)
    for record in run.stages.values():
        runs.save_stage_if_owned(run.record, record)


def _looks_up_any(stage: Stage, plan: Plan, refs: set[str]) -> bool:
    for step in stage.steps if refs else ():
        settings = [step.settings, *([step.calls.params] if step.calls else [])]
        queries = [*step.settings.sql, *filter(None, [step.when])]
        names = {name for each in settings for binding in each.bindings for name in lookups.names(binding.text)}
        names.update(*(query.lookups for query in queries))
        inner = plan.children[step.calls.name].refs if step.calls else []
        if any(name in inner or f"refs.{name}" in names for name in refs):
            return True
    return False


async def _remote_source_changed(run: ActiveRun, stage: Stage, outcome: Outcome, own: set[str]) -> bool:
    for step in (step for step in stage.steps if not step.code):
        read = dict(each for key, each in outcome.remote_sources.items() if key.startswith(f"{step.id} "))
        if own.issuperset(read):
            continue
        # No stage is taken over yet, so a path that looks up a step cannot be told.
        with suppress(UnusableSettings, KeyError):
            values = resolved_settings(run, step).values
            for settings in values["loads"] if step.service == "load" else [values]:
                if (settings.get("resource") or {}).get("interface", "file") != "file":
                    job = Poll(values | {"resource": settings["resource"]}, since=time.time())
                    seen = (await run.engine.executor.run(job)).value
                    if seen and msgspec.convert(seen, Sight).surface not in ("", *read.values()):
                        return True
    return False


def _reusable(plan: Plan, old_plan: Plan, old: dict[str, StageRecord], expired: set[str]) -> dict[str, StageRecord]:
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
        if record.status == "skipped" and any(step.calls and not step.when for step in stage.steps):
            continue  # It may have been skipped for a failure elsewhere, or for a pause.
        outcome = record.outcome
        keys = [part.key for port in stage.exports for part in outcome.tables.get(port, ())]
        if (
            _essence(stage, plan) == _essence(old_stages[stage.id], old_plan)
            and (stage.id in published or not outcome.staged)
            and passed_over.isdisjoint([*stage.imports.values(), *stage.publishes])
            and expired.isdisjoint(keys)
        ):
            kept[stage.id] = replace(record, outcome=replace(outcome, staged=[], reused=True))
    return kept


def _essence(stage: Stage, plan: Plan) -> object:
    """All that decides a stage's result. Of a user's file, only the fingerprint counts."""
    children = [plan.children[step.calls.name] for step in stage.steps if step.calls]
    nested = [_essence(inner, child) for child in children for inner in child.stages]
    return [replace(step, code=None) for step in stage.steps], stage.exports, stage.publishes, nested
