"""What the steps `clean_up` and `maintain_store` do. Each returns what it reports."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from towpath.access.actor import TOWPATH
from towpath.definitions.fields import seconds
from towpath.errors import NotFound
from towpath.node.charts import dashboard_runs, preserve_dashboard
from towpath.spool import Spool, typed_key
from towpath.store.runs import id_at

if TYPE_CHECKING:
    from towpath.node.node import Node

_HOUR, _DAY = 3600, 86400
_RUNS_AT_ONCE = 200


async def do_chore(node: "Node", service: str, settings: dict[str, Any], now: float) -> dict[str, int]:
    if service == "maintain_store":
        return await _maintain_store(node, settings, now)
    what, age = settings["what"], settings["older_than"]
    clean = {"spool": _spool, "logs": _logs, "rejects": _rejects, "runs": _runs, "audit": _audit}[what]
    if (removed := await clean(node, now - seconds(age), now)) and what in ("rejects", "runs", "audit"):
        node.store.access.audit(TOWPATH.name, "clean-up", what, f"{removed} older than {age}")
    return {"removed": removed}


def _lineages_in_use(node: "Node") -> set[str]:
    store = node.store
    active = store.runs.active()
    keys = (part.key for run in active for place in run.request.inputs.values() for part in place.table or ())
    in_use = {run.request.lineage for run in active} | {key.split("/")[1] for key in keys}
    in_use |= store.batches.unfinished_lineages()
    in_use |= {leg.lineage for leg in store.legs.active()}
    in_use |= {exchange.lineage for exchange in store.prometheus.active()}
    return in_use | {store.runs.get(run).request.lineage for run in store.sharing.latest_runs().values()}


async def _spool(node: "Node", before: float, now: float) -> int:
    await preserve_dashboard(node)
    spool, removed, in_use = node.spool, 0, _lineages_in_use(node)
    spool.eventually(spool.sweep)
    # Some folders are filled just before their run is recorded.
    for area, limit in (("runs", min(before, now - _HOUR)), ("uploads", now - _DAY)):
        for name in set(await spool.ask(spool.names, area)) - in_use:
            with suppress(FileNotFoundError):  # Its run has just removed it.
                if await spool.ask(spool.last_change, f"{area}/{name}") < limit and name not in _lineages_in_use(node):
                    await asyncio.to_thread(spool.remove, f"{area}/{name}")
                    removed += 1
    for lock in (node.home.path / "locks").glob("command-*"):
        with suppress(FileNotFoundError):
            if lock.stat().st_mtime < now - _DAY and not node.home.is_locked(lock.name):
                lock.unlink()
    return removed


async def _logs(node: "Node", before: float, now: float) -> int:
    node.store.alerts.delete_before(before)
    return node.store.logs.delete_before(before)


async def _rejects(node: "Node", before: float, now: float) -> int:
    """Files that the error store does not list are those of runs that published nothing, or of killed attempts."""
    store = node.store
    store.rejects.delete_settled_before(before)
    await store.durable()
    names = await node.spool.ask(node.spool.names, "rejects")
    busy, in_use = set(), _lineages_in_use(node)
    for name in names:
        with suppress(NotFound):
            busy |= {name} if store.runs.get(name).request.lineage in in_use else set()
    kept = {each for key in store.rejects.keys() for each in (key, typed_key(key))}  # noqa: SIM118
    folders = [f"rejects/{name}" for name in names if name not in busy]
    return await asyncio.to_thread(_remove_unlisted, node.spool, folders, kept, min(before, now - _HOUR))


def _remove_unlisted(spool: Spool, folders: list[str], kept: set[str], before: float) -> int:
    removed = 0
    for folder in folders:
        old = [each.key for each in spool.entries(folder) if each.key not in kept and each.changed < before]
        spool.delete(*old)
        spool.prune(folder)
        removed += sum(not key.endswith(".typed") for key in old)
    return removed


async def _runs(node: "Node", before: float, now: float) -> int:
    store, removed, after = node.store, 0, ""
    kept = {run.id for run in dashboard_runs(node)} | store.upkeep.latest_successes()
    kept = store.upkeep.with_callers(kept | store.rejects.runs())
    while page := store.upkeep.ended_runs(after, id_at(before), before, _RUNS_AT_ONCE):
        in_use = _lineages_in_use(node)
        released = {run.request.source_run for run in store.runs.active()}
        for run in map(store.runs.get, page):
            if not (run.id in kept or run.id in released or run.request.audience or run.request.lineage in in_use):
                store.runs.delete(run.id)
                removed += 1
        after = page[-1]
        await store.durable()
    return removed


async def _audit(node: "Node", before: float, now: float) -> int:
    return node.store.upkeep.delete_audit_before(before)


async def _maintain_store(node: "Node", settings: dict[str, Any], now: float) -> dict[str, int]:
    store = node.store
    store.triggers.forget_occurrences_before(now - 365 * _DAY)
    store.accounts.forget_ended_sessions()
    store.sharing.forget_nonces_expired_by(time.time())
    store.prometheus.forget_cleared_before(id_at(now - 365 * _DAY))
    await store.durable()
    before, after = await store.upkeep.maintain(
        check=settings.get("check", True), compact=settings.get("compact", True)
    )
    return {"bytes": after, "freed_bytes": max(before - after, 0)}
