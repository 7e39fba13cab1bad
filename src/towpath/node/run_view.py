"""A run as users see it: its plan's steps, with what the store and the engine know about each."""

import time
from typing import Any

from towpath.engine.context import ActiveRun
from towpath.engine.pace import is_late
from towpath.home import SERVER
from towpath.jobs import Progress
from towpath.node.node import Node
from towpath.node.operation import moment
from towpath.planning.plan import DEPLOYED, Plan, PlannedStep, Stage
from towpath.store.runs import ACTIVE, RunRecord, StageRecord
from towpath.views.runs import Run, RunBatch


def run_view(node: Node, record: RunRecord, *, steps: bool = True, ended: ActiveRun | None = None) -> Run:
    """`ended` saves reading its stages."""
    if locked := node.store.run_locks.withheld(record.id):
        with node.store.locks.asked_by(()):  # Whoever starts or stops a run holds its whole record.
            record, steps = node.store.runs.get(record.id), False
    request = record.request
    unserved = record.status in ACTIVE and record.owner == SERVER != node.owner and not node.owners.is_alive(SERVER)
    return Run(
        id=record.id,
        workflow=record.workflow,
        version=record.version,
        status=record.status,
        reason="It goes on when the server is started." if unserved else record.reason,
        error=record.error,
        trigger=record.trigger,
        started_by=record.started_by,
        params=request.params,
        refs=request.refs,
        dry_run=request.dry_run,
        priority=request.priority,
        created_at=moment(record.created_at),
        scheduled_at=moment(record.scheduled_at),
        started_at=moment(record.started_at),
        finished_at=moment(record.finished_at),
        seconds=_seconds(record.started_at, record.finished_at),
        parent=record.parent,
        retry_of=request.retry_of,
        batch=_batch(node, record),
        files=request.files,
        locked=locked,
        **(_details(node, record, ended or node.engine.active.get(record.id)) if steps else {}),
    )


def _batch(node: Node, record: RunRecord) -> RunBatch | None:
    if not (batch := record.request.batch):
        return None
    file, sequence = batch.file, node.store.batches.sequence_of(record.id)
    return RunBatch(name=file.name, size=file.size, digest=file.digest, sequence=sequence)


def _seconds(start: float | None, end: float | None) -> float | None:
    return None if start is None else round((end or time.time()) - start, 6)


def _details(node: Node, record: RunRecord, active: ActiveRun | None) -> dict[str, Any]:
    plan = node.store.runs.plan(record.plan_id)
    stages = active.stages if active else node.store.runs.stages(record.id)
    steps = {
        step.id: _step(step, stages.get(stage.id), active.progress.get(step.id) if active else None)
        or _not_begun(step, stage, stages, record)
        for stage in plan.stages
        for step in stage.steps
    }
    for step, stage in plan.steps.items():
        ended = stage in stages and stages[stage].outcome
        if worker := ended.worker if ended else active and active.workers.get(stage):
            steps[step]["worker"] = worker
    gives = record.status == "completed" and not record.request.dry_run
    files = (stage.outcome.files for stage in stages.values() if stage.outcome and gives)
    return {
        "uses": {f"{kind}/{name}": version for kind, name, version in plan.uses},
        "published": []
        if record.request.private
        else [p for s in stages.values() if s.outcome for p in s.outcome.published],
        "late": is_late(record, plan, record.finished_at or time.time()),
        "steps": [steps[name] for name in plan.steps],
        "outputs": {step: place.name for each in files for step, place in each.items()},
        "slowest_path": _slowest_path(plan, stages) if record.finished_at else [],
    }


def _not_begun(step: PlannedStep, stage: Stage, stages: dict[str, StageRecord], run: RunRecord) -> dict[str, Any]:
    if run.status not in ACTIVE:
        return {"id": step.id, "service": step.service, "status": "skipped", "reason": run.reason}
    awaited = next((name for name in stage.after if name not in stages or stages[name].status in ACTIVE), None)
    reason = run.reason if awaited is None else f"It waits for '{awaited}'."
    reason = "It runs when the deployment is stopped." if awaited == DEPLOYED or stage.undoes else reason
    return {"id": step.id, "service": step.service, "status": "queued", "reason": reason}


def _step(step: PlannedStep, stage: StageRecord | None, progress: Progress | None) -> dict[str, Any] | None:
    if stage is None:
        return None
    view: dict[str, Any] = {
        "id": step.id,
        "service": step.service,
        "status": stage.status,
        "reason": stage.reason,
        "attempts": stage.attempt,
        "warning": stage.warning,
        "started_at": stage.started_at,
        "finished_at": stage.finished_at,
    }
    if not (stage.outcome and (report := stage.outcome.steps.get(step.id))):
        if progress and stage.status == "running":
            view |= {"progress": progress.fraction, "rows_out": progress.rows or None}
        return view | {"seconds": _seconds(stage.started_at, stage.finished_at)}
    unreported = report.status == "failed" and not report.seconds
    return view | {
        "status": report.status,
        "reason": report.reason,
        "error": stage.outcome.error if report.status == "failed" else None,
        "rows_in": report.rows_in,
        "rows_out": report.rows_out,
        "rejected": report.rejected,
        "filtered": report.filtered,
        "ports": report.ports,
        "seconds": _seconds(stage.started_at, stage.finished_at) if unreported else round(report.seconds, 6),
        "reused": stage.outcome.reused,
        "attributes": report.attributes,
    }


def _slowest_path(plan: Plan, stages: dict[str, StageRecord]) -> list[str]:
    """From the stage that ended last, back through whichever predecessor each had to wait for longest."""
    by_id = {stage.id: stage for stage in plan.stages}
    ends = {name: stage.finished_at for name, stage in stages.items() if stage.finished_at and stage.attempt}
    path: list[str] = []
    candidates = list(ends)
    while candidates:
        stage = by_id[max(candidates, key=ends.__getitem__)]
        path += (step.id for step in reversed(stage.steps) if step.id in plan.steps)
        candidates = [name for name in stage.after if name in ends]
    return path[::-1]
