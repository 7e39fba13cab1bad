"""Entering rejects in the error store, and settling replays: each in the transaction that makes a run's rows count."""

from collections.abc import Iterator

from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.planning.plan import Plan
from towpath.store.rejects import Action, Kind, RejectSet
from towpath.store.runs import FILE, StageRecord


def keep_rejects(engine: Engine) -> None:
    engine.on_commit.append(_rows_count)
    engine.on_finish.append(_run_ended)
    engine.on_set_aside.append(_set_aside)


def enter_rejects(run: ActiveRun, step: str, key: str, count: int) -> None:
    """Of a file that `runner.rejects` has written. Entering it again does nothing."""
    _enter(run, "record", step, key, count)


def _enter(run: ActiveRun, kind: Kind, step: str, key: str, count: int) -> None:
    record, rejects = run.record, run.engine.store.rejects
    new = RejectSet(key, kind, record.workflow, step, record.id, record.id, record.plan_id, [], count, record.id)
    new.resources = record.request.resources
    if (claim := _claim(run)) and (earlier := rejects.get(claim.set_id)) and earlier.kind == "record":
        new.first_run, new.plan_id = earlier.first_run, claim.plan_id or record.plan_id
    rejects.add_once(new)


def _claim(run: ActiveRun) -> Action | None:
    """Sub-workflows inherit the request, and the claim is not theirs."""
    record, replay = run.record, run.record.request.replay
    claim = run.engine.store.rejects.action(int(replay.id)) if replay else None
    return claim if claim and claim.run_id == (record.parent if record.trigger == FILE else record.id) else None


def _set_aside(run: ActiveRun, copy: str) -> None:
    failed = (
        name
        for stage in run.stages.values()
        if stage.outcome
        for name, report in stage.outcome.steps.items()
        if report.status == "failed"
    )
    _enter(run, "file", next(failed, run.plan.collects or ""), copy, 1)


def _run_ended(run: ActiveRun) -> None:
    """A run that fails before it publishes will read its rows again, and a transfer's rejects are not kept."""
    record, store = run.record, run.engine.store
    if record.request.dry_run or record.request.audience:
        return
    if record.trigger == FILE:
        if _has_rejects(run.stages) and (batch := store.batches.of_run(record.id)) and batch.status == "committed":
            _rows_count(run)  # Steps after the commit may have rejected some too.
        elif record.status == "failed" and (claim := _claim(run)):
            store.rejects.note_failure(claim.set_id, record.id)
    elif _stands_alone(run) and (
        record.status == "completed" or any(stage.outcome and stage.outcome.published for stage in run.stages.values())
    ):
        _rows_count(run)


def _stands_alone(run: ActiveRun) -> bool:
    """A called run that hands its rows back leaves its rejects to its caller. One that only writes them does not."""
    if run.plan.collects or not run.record.parent:
        return not run.plan.collects
    return not run.record.request.outputs and any(step.publishes for stage in run.plan.stages for step in stage.steps)


def _has_rejects(stages: dict[str, StageRecord]) -> bool:
    return any(report.rejects for stage in stages.values() if stage.outcome for report in stage.outcome.steps.values())


def _rows_count(run: ActiveRun) -> None:
    if _has_rejects(run.stages):
        for step, key, count in _files(run, run.plan, run.stages):
            enter_rejects(run, step, key, count)
    if (claim := _claim(run)) and not _has_skipped_entry(run):
        run.engine.store.rejects.honour_claim(claim)


def _has_skipped_entry(run: ActiveRun) -> bool:
    """If a `when` has kept the records from their step, they are still open."""
    given = run.record.request.inputs
    entries = (step for stage in run.plan.stages for step in stage.steps if given.keys() & {step.id, *step.inputs})
    outcomes = ((step.id, run.stages[run.plan.steps[step.id]].outcome) for step in entries)
    return any(not outcome or outcome.steps[name].status != "completed" for name, outcome in outcomes)


def _files(run: ActiveRun, plan: Plan, stages: dict[str, StageRecord]) -> Iterator[tuple[str, str, int]]:
    reports = (each for stage in stages.values() if stage.outcome for each in stage.outcome.steps.items())
    for name, report in ((name, report) for name, report in reports if report.rejects):
        keys = [key for key in report.rejects if key not in run.expired_rejects]
        if not (calls := plan.step(name).calls):
            yield from ((name, key, report.rejected) for key in keys)
        elif not plan.children[calls.name].collects:  # Its files' runs have entered their own.
            yield from ((f"{name}/{step}", key, count) for step, key, count in _of_calls(run, calls.name, keys))


def _of_calls(run: ActiveRun, called: str, keys: list[str]) -> Iterator[tuple[str, str, int]]:
    """A key names the run that made the file, however deep that was called."""
    runs, wanted = run.engine.store.runs, set(keys)
    for record in map(runs.get, dict.fromkeys(key.split("/")[1] for key in keys)):
        deeper = "" if record.workflow == called.partition(":")[0] else f"{record.workflow}/"
        for step, key, count in _files(run, runs.plan(record.plan_id), runs.stages(record.id)):
            if key in wanted and "/" not in step:
                yield deeper + step, key, count
