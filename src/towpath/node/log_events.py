"""What a server's log in JSON tells of runs and logins. A run's error may come from users' code, so it is left out."""

import logging

from towpath import logs
from towpath.engine.context import ActiveRun
from towpath.node.node import Node
from towpath.store.runs import RunRecord


def report(node: Node) -> None:
    if logs.is_json():
        node.engine.on_start.append(_started)
        node.engine.on_finish.append(_ended)
        node.store.access.on_audit = _audited


def _about(run: RunRecord) -> dict[str, str | int | None]:
    return {
        "run": run.id,
        "workflow": run.workflow,
        "version": run.version,
        "trigger": run.trigger,
        "parent": run.parent,
    }


def _started(run: RunRecord) -> None:
    logs.event("run.started", f"Run {run.id} of '{run.workflow}' has started.", logging.INFO, **_about(run))


def _ended(active: ActiveRun) -> None:
    run = active.record
    logs.event(
        "run.ended",
        f"Run {run.id} of '{run.workflow}' has ended: {run.status}.",
        logging.WARNING if run.status == "failed" else logging.INFO,
        **_about(run),
        status=run.status,
        seconds=round(run.finished_at - run.started_at, 3) if run.finished_at and run.started_at else None,
    )


def _audited(actor: str, action: str, subject: str, detail: str) -> None:
    if action == "failed-login":
        logs.event("login.failed", f"A login as {actor} has failed.", logging.WARNING, user=actor, detail=detail)
    else:
        logs.event("audit", f"{actor}: {action} {subject}", actor=actor, action=action, subject=subject)
