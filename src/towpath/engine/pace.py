"""Whether a run is late, and whether a step is slow."""

import time
from weakref import WeakKeyDictionary

from towpath.engine.context import ActiveRun
from towpath.jobs import Log
from towpath.planning.plan import Plan
from towpath.store.runs import RunRecord

NEVER_SLOW_SECONDS = 10.0
_TIMES_USUAL = 3
_RUNS_COMPARED = 5
_usual: WeakKeyDictionary[ActiveRun, dict[str, float]] = WeakKeyDictionary()


def is_late(run: RunRecord, plan: Plan, now: float) -> bool:
    due = run.scheduled_at if run.trigger in ("cron", "at") and run.scheduled_at else run.created_at
    return plan.deadline is not None and run.trigger != "backfill" and now > due + plan.deadline


def warn_of_slow_steps(run: ActiveRun) -> None:
    now = time.time()
    for stage in run.plan.stages if run.record.status == "running" else ():
        record = run.stages.get(stage.id)
        if not (record and record.status == "running" and record.started_at) or record.warning or stage.publishes:
            continue
        if stage.endless:
            continue
        taken = now - record.started_at
        if stage.warn_after and taken > stage.warn_after:
            record.warning = f"It has run for longer than its `warn_after` of {stage.warn_after:g} s."
        elif not stage.warn_after and taken > NEVER_SLOW_SECONDS:
            usual = _usual_seconds(run).get(stage.id)
            if usual is not None and taken > _TIMES_USUAL * usual:
                record.warning = f"It has run for {taken:.0f} s, and usually takes {usual:.1f} s."
        if record.warning:
            run.save(record, "running")
            run.log(Log(record.warning, stage.id, "warning"))


def _usual_seconds(run: ActiveRun) -> dict[str, float]:
    if run not in _usual:
        runs, times = run.engine.store.runs, dict[str, list[float]]()
        for earlier in runs.newest(_RUNS_COMPARED, workflow=run.record.workflow, status="completed"):
            for stage in runs.stages(earlier.id).values():
                if stage.status == "completed" and stage.started_at and stage.finished_at:
                    times.setdefault(stage.id, []).append(stage.finished_at - stage.started_at)
        _usual[run] = {name: sorted(values)[len(values) // 2] for name, values in times.items()}
    return _usual[run]
