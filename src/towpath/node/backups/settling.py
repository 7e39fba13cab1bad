"""A restored store is from the past. Whatever was under way may have happened since, so none of it goes on unasked."""

import time
from datetime import datetime

from towpath.home import SERVER
from towpath.node.backups.holds import hold_back
from towpath.store import Store, restoring
from towpath.store.logs import LogRecord
from towpath.store.runs import ACTIVE, RunRecord


def settle(store: Store, made_at: datetime) -> list[str]:
    """Return the ids of the runs that it has ended."""
    why = f"It was under way in the restored backup of {made_at:%Y-%m-%d %H:%M} UTC, and may have gone on after that."
    restoring.drop_what_was_due(store.database)
    hold_back(store)
    _end_transfers(store, why)
    _assume_published(store)
    ended = [run for run in store.runs.active() if not run.parent and not _only_awaits_people(store, run)]
    for run in ended:
        _end(store, run, f"{why} See what it has published before you start it again.")
    for run in store.runs.active():
        warning = f"{why} Before you approve it, see that this has not been done already."
        line = store.logs.last_line(run.id) + 1
        store.logs.add(run.id, LogRecord(line, time.time(), None, "warning", warning, printed=False))
    return [run.id for run in ended]


def _only_awaits_people(store: Store, run: RunRecord) -> bool:
    """Then its approval is the question. A time-out would answer that by itself, and run the handlers."""
    plan = store.runs.plan(run.plan_id)
    if run.status != "waiting" or run.owner != SERVER or run.request.audience or plan.collects or plan.is_deployment:
        return False
    if any(each.on != "success" for each in plan.stages) and (plan.timeout or any(s.timeout for s in plan.stages)):
        return False
    children = [child for child in store.runs.children(run.id) if child.status in ACTIVE]
    called, records = {child.workflow for child in children}, store.runs.stages(run.id)
    for stage in (stage for stage in plan.stages if stage.id in records and records[stage.id].status in ACTIVE):
        if not (step := next(iter(stage.steps), None)):
            return False
        approval = store.approvals.get(run.id, step.id)
        if not (approval.status == "pending" if approval else step.calls and step.calls.name in called):
            return False
    return all(_only_awaits_people(store, child) for child in children)


def _end(store: Store, run: RunRecord, why: str) -> None:
    for child in (child for child in store.runs.children(run.id) if child.status in ACTIVE):
        _end(store, child, why)
    run.status, run.reason, run.error, run.finished_at = "failed", None, why, time.time()
    for stage in (stage for stage in store.runs.stages(run.id).values() if stage.status in ACTIVE):
        stage.status, stage.reason, stage.finished_at = "cancelled", None, run.finished_at
        store.runs.save_stage_if_owned(run, stage)
    store.approvals.lapse_all_of(run.id)
    store.runs.update_if_owned(run)


def _assume_published(store: Store) -> None:
    """An output that waited then and is missing now is not lost, and must not be made a second time."""
    for workflow in restoring.queue_names(store.database):
        for remainder in store.batches.unfinished(workflow):
            remainder.tried = [each.temporary for each in remainder.staged]
            store.batches.update(remainder)


def _end_transfers(store: Store, why: str) -> None:
    for leg in store.legs.active():
        leg.state, leg.reason, leg.error, leg.ended_at = "failed", None, why, time.time()
        store.legs.save(leg)
    for exchange in (each for each in store.prometheus.active() if not each.has_ended):
        exchange.state, exchange.error = "failed", why
        store.prometheus.save(exchange)
