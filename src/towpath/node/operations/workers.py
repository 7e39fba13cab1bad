"""Seeing and draining workers."""

import asyncio
from collections import defaultdict

from towpath.definitions.placement import LOCAL
from towpath.errors import Conflict, NotFound, suggest
from towpath.executors.cluster.executor import ClusterExecutor
from towpath.executors.cluster.member import Member
from towpath.executors.machine import machine_load
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.views.access import Role
from towpath.views.workers import Cluster, Work, Worker

_LOOK_SECONDS = 0.1


@operation("GET /workers", Role.VIEWER)
async def list_workers(call: Call) -> Cluster:
    """Each worker's load, and what it runs."""
    node = call.node
    cluster = node.executor if isinstance(node.executor, ClusterExecutor) else None
    return Cluster(
        scheduler=cluster and cluster.scheduler,
        problem=(cluster and cluster.problem) or None,
        default_worker=node.engine.default_worker,
        workers=list(_workers(node).values()),
    )


@operation("PUT /workers/{name}/drain", Role.OPERATOR)
async def drain_worker(call: Call, name: str, wait: bool = False) -> Worker:
    """It takes no new stage, and its deployments move once another worker can take them. `wait` is until it is idle."""
    node = call.node
    _require_worker(node, name)
    if node.store.drained_workers.add(name, call.actor.name):
        call.audit("drain", f"worker/{name}")
    await _tell_executor(node)
    while (worker := _workers(node).get(name)) and wait and worker.state == "draining" and not node.closing:  # noqa: ASYNC110
        await asyncio.sleep(_LOOK_SECONDS)
    return worker or Worker(name=name, state="unavailable")


@operation("DELETE /workers/{name}/drain", Role.OPERATOR, status=204)
async def resume_worker(call: Call, name: str) -> None:
    """It takes work again."""
    _require_worker(call.node, name)
    if call.node.store.drained_workers.remove(name):
        call.audit("resume", f"worker/{name}")
    await _tell_executor(call.node)


def _require_worker(node: Node, name: str) -> None:
    if name == LOCAL:
        raise Conflict("`local` is the server itself, which publishes for all workers. It cannot be drained.")
    if not isinstance(node.executor, ClusterExecutor):
        raise Conflict("This node has no cluster. Start its server with `towpath serve --scheduler ADDRESS`.")
    if name not in (workers := _workers(node)):
        raise NotFound(f"There is no worker '{name}'.{suggest(name, workers, noun='workers')}")


async def _tell_executor(node: Node) -> None:
    assert isinstance(node.executor, ClusterExecutor)
    await node.store.durable()
    node.executor.drain(node.store.drained_workers.all())


def _workers(node: Node) -> dict[str, Worker]:
    work, drained = _work(node), node.store.drained_workers.all()
    cores, cpu, memory = machine_load()
    local = Worker(name=LOCAL, state="ready", cores=cores, cpu=cpu, memory=memory, stages=len(work[LOCAL]))
    found = {name: Worker(name=name, state="drained", problem="It is not connected.") for name in drained}
    # A worker that has come back stands after its former self.
    for member in node.executor.members if isinstance(node.executor, ClusterExecutor) else ():
        found[member.name] = _view(member, member.name in drained)
    found = {LOCAL: local} | {name: found[name] for name in sorted(found) if name != LOCAL}
    for name, worker in found.items():
        worker.running, worker.drained_by = work[name], drained.get(name)
    return found


def _view(member: Member, is_drained: bool) -> Worker:
    worker = Worker(name=member.name, state="ready", address=member.address, labels=member.labels, slots=member.slots)
    worker.stages, worker.problem = len(member.tasks), member.problem or None
    if (pulse := member.pulse) and not member.problem:
        worker.shared, worker.cores, worker.cpu, worker.memory = pulse.shared, pulse.cores, pulse.cpu, pulse.memory
    if is_drained:
        worker.state = "draining" if member.tasks else "drained"
    elif member.problem or not pulse:
        worker.state = "unavailable"
    elif pulse.is_leaving:
        worker.state = "stopping"
    return worker


def _work(node: Node) -> defaultdict[str, list[Work]]:
    work = defaultdict[str, list[Work]](list)
    for run in node.engine.active.values():
        running = [each for each in run.stages.values() if each.status == "running" and each.id in run.plan.steps]
        is_withheld = running and node.store.run_locks.withheld(run.record.id)
        for stage in running:
            step, since = None if is_withheld else stage.id, moment(stage.started_at)
            item = Work(workflow=run.record.workflow, run=run.record.id, step=step, since=since)
            work[run.workers.get(stage.id, LOCAL)].append(item)
    return work
