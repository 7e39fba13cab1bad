"""Removing what has expired. Run records, rejected rows and the audit trail never do."""

import asyncio
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from towpath.errors import Invalid, NotFound
from towpath.node.charts import preserve_dashboard
from towpath.spool import work_key
from towpath.store.runs import id_at

if TYPE_CHECKING:
    from towpath.node.node import Node

INTERVAL_SECONDS = 3600
_DAY = 86400


async def when_due(node: "Node") -> None:
    marker = node.home.path / "last-upkeep"
    if not marker.exists() or time.time() - marker.stat().st_mtime > INTERVAL_SECONDS:
        marker.touch()
        await expire(node, time.time())


async def expire(node: "Node", now: float) -> None:
    log_days, spool_days = retention_days()
    node.store.logs.delete_before(id_at(now - log_days * _DAY))
    node.store.alerts.delete_before(now - log_days * _DAY)
    node.store.triggers.forget_occurrences_before(now - 365 * _DAY)
    node.store.accounts.forget_ended_sessions()
    node.store.sharing.forget_nonces_expired_by(now)
    node.store.prometheus.forget_cleared_before(id_at(now - max(365, spool_days) * _DAY))
    active = node.store.runs.active()
    keys = (part.key for run in active for place in run.request.inputs.values() for part in place.table or ())
    in_use = {run.request.lineage for run in active} | {key.split("/")[1] for key in keys}
    in_use |= node.store.batches.unfinished_lineages()
    in_use |= {leg.lineage for leg in node.store.legs.active()}
    in_use |= {exchange.lineage for exchange in node.store.prometheus.active()}
    in_use |= {node.store.runs.get(run).request.lineage for run in node.store.sharing.latest_runs().values()}
    preserve_dashboard(node)
    for area, days in (("runs", spool_days), ("uploads", 1)):
        for name in set(node.spool.names(area)) - in_use:
            if node.spool.last_change(f"{area}/{name}") < now - days * _DAY:
                await asyncio.to_thread(node.spool.remove, f"{area}/{name}")
    for lock in (node.home.path / "locks").glob("command-*"):
        if lock.stat().st_mtime < now - _DAY and not node.home.is_locked(lock.name):
            lock.unlink(missing_ok=True)


def remove_finished_work(node: "Node") -> None:
    """A process that was killed just after a run completed has left that run's rows in the spool."""
    for lineage in (name for name in node.spool.names("runs") if node.spool.exists(work_key(name))):
        with suppress(NotFound):
            run = node.store.runs.get(lineage)
            while later := node.store.runs.with_unique_key(f"retry/{run.id}"):
                run = later
            if run.status == "completed" and lineage not in node.store.batches.unfinished_lineages():
                node.spool.remove(work_key(lineage))


def retention_days() -> tuple[float, float]:
    return _days("TOWPATH_KEEP_LOG_DAYS", 30), _days("TOWPATH_KEEP_SPOOL_DAYS", 7)


def _days(variable: str, default: float) -> float:
    try:
        return float(os.environ.get(variable, default))
    except ValueError:
        raise Invalid(f"{variable} must be a number of days.") from None
