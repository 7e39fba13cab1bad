"""Deploying and stopping workflows that keep running."""

from contextlib import suppress
from itertools import groupby
from typing import Any

from towpath.engine.realtime import has_old_secrets
from towpath.errors import Conflict, Invalid, NotFound, Unavailable
from towpath.home import SERVER
from towpath.node.idempotency import request_digest, started_before, unique_key
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.runs import ended, stop_run
from towpath.node.requests import record_with_uploads
from towpath.node.run_view import run_view
from towpath.node.traffic_view import traffic_view
from towpath.store.runs import Request, RunRecord
from towpath.views.access import Role
from towpath.views.deployments import DeployedStep, Deployment, DeploymentRequest, Health
from towpath.views.runs import RunRequest

_WORST_FIRST: tuple[Health, ...] = ("restarting", "unhealthy", "starting")


def deployed_runs(node: Node, workflow: str | None = None) -> list[RunRecord]:
    """Oldest first. While one replaces another, a workflow has two."""
    runs = (run for run in node.store.runs.active() if workflow in (None, run.workflow) and not run.request.dry_run)
    with node.store.locks.as_node():
        return [run for run in runs if node.store.runs.plan(run.plan_id).is_deployment]


@operation("POST /workflows/{name}/deployment", Role.OPERATOR)
async def deploy(
    call: Call, name: str, body: DeploymentRequest | None = None, wait: bool = False, idempotency_key: str | None = None
) -> Deployment:
    """Start the current version in place of any other. `wait` is until it is up.

    Asking again changes nothing, unless it is outdated or `restart` is set.
    An idempotency key that has started a deployment gives that one again, even if it has ended.
    A real-time version takes over only once it works. Any other starts after the one before has stopped.
    """
    node, body = call.node, body or DeploymentRequest()
    key, digest = unique_key(call, f"deploy/{name}", idempotency_key), request_digest(body)
    if not (record := started_before(call, key, digest)):
        if not node.store.runs.plan(plan_id := node.library.plan_id(name)).is_deployment:
            raise Invalid(f"'{name}' itself does not keep running. Use `towpath run {name}`.")
        record = await new_deployment(call, plan_id, body.params)
        record.unique_key, record.request.digest = key, key and digest
    # Another request may have deployed it while an upload was moved.
    earlier = deployed_runs(node, name)
    record = started_before(call, key, digest) or start_deployment(call, record, earlier, restart=body.restart)
    return await view_when_up(node, record, earlier, wait=wait)


async def view_when_up(node: Node, record: RunRecord, earlier: list[RunRecord], *, wait: bool = True) -> Deployment:
    with node.engine.watching(record.id) as changed:
        while wait and (run := node.engine.active.get(record.id)) and not (run.is_deployed and not run.ending):
            changed.clear()
            await changed.wait()
    replaced = [node.store.runs.get(each.id) for each in earlier if each.id < record.id]
    # Until those have gone, they may still answer a request.
    replaced = [await ended(node, old.id) if wait and old.cancelled_by else old for old in replaced]
    view = _view(node, node.store.runs.get(record.id))
    for old in replaced:
        if view.error and not (old.cancelled_by or old.finished_at):
            view.warning = f"Version {old.version} is still serving."
        elif old.status == "failed":
            view.warning = f"The deployment that it replaced, run {old.id}, did not end well. {_error(node, old)}"
    return view


async def new_deployment(call: Call, plan_id: str, params: dict[str, Any]) -> RunRecord:
    if call.node.owner != SERVER:
        raise Unavailable("A deployment needs a server to keep it running. Start one with `towpath serve`.")
    record = await record_with_uploads(call, plan_id, RunRequest(params=params))
    call.node.require_open()
    record.trigger = "deploy"
    return record


def start_deployment(call: Call, record: RunRecord, earlier: list[RunRecord], *, restart: bool = False) -> RunRecord:
    """Or return the one that stands, if that is what was asked for."""
    node, plan = call.node, call.node.store.runs.plan(record.plan_id)
    standing = [run for run in earlier if not run.cancelled_by]
    if standing and not restart and _serves(standing[-1], record.request) and not _is_outdated(node, standing[-1]):
        return standing[-1]
    with node.store.locks.as_node():
        overlaps = plan.realtime and all(node.store.runs.plan(run.plan_id).realtime for run in earlier)
    if overlaps:
        record.request.lane = None
    else:
        _stop(call, standing)
    node.engine.start(record)
    call.audit("deploy", f"workflow/{record.workflow}", record.id)
    return record


def _serves(standing: RunRecord, asked: Request) -> bool:
    return standing.request.params == asked.params and asked.worker in (None, standing.request.worker)


def _is_outdated(node: Node, record: RunRecord) -> bool:
    run, refs = node.engine.active.get(record.id), record.request.refs
    try:
        return (
            node.library.plan_id(record.workflow) != record.plan_id
            or node.engine.references.values(refs) != refs
            or bool(run and has_old_secrets(run))
        )
    except (NotFound, Invalid, Conflict):
        return True


def _stop(call: Call, runs: list[RunRecord]) -> None:
    for record in runs:
        stop_run(call, record, f"Stopped by {call.actor.name}.")
        call.audit("stop", f"workflow/{record.workflow}", record.id)


@operation("DELETE /workflows/{name}/deployment", Role.OPERATOR)
async def stop(call: Call, name: str, run: str | None = None, wait: bool = True) -> Deployment:
    """End its programs and run its teardown. `wait` is until that is done.

    For a group or an instance table, it stops the deployed members, the last first, and gives the worst outcome.
    With `run`, only that deployment is meant, and it may have ended: asking again stops no later one.
    """
    node = call.node
    if not (runs := [each for each in runs_to_stop(node, name) if run in (None, each.id)]):
        if run and (record := node.store.runs.get(run)).workflow == name and record.finished_at:
            return _view(node, record)
        raise NotFound(f"'{name}' is not deployed. `towpath deployments` lists what is.")
    if wait:
        runs = await stop_in_turn(call, runs)
    else:
        _stop(call, runs)
    failed = (each for each in runs if each.workflow != name and each.status == "failed")
    return _view(node, next(failed, runs[-1]))


def runs_to_stop(node: Node, name: str) -> list[RunRecord]:
    """Its own deployments, and those of the workflows that it deploys, with the last of these first."""
    names = [name]
    with suppress(NotFound, Invalid), node.store.locks.as_node():  # A deployment may outlast its definition.
        names += node.store.runs.plan(node.library.plan_id(name)).deployments()
    order = {each: -index for index, each in enumerate(names)}
    return sorted((run for run in deployed_runs(node) if run.workflow in order), key=lambda run: order[run.workflow])


async def stop_in_turn(call: Call, runs: list[RunRecord]) -> list[RunRecord]:
    """One workflow after another, since each may need those that were deployed before it."""
    stopped = []
    for _, of_one in groupby(runs, key=lambda run: run.workflow):
        _stop(call, together := list(of_one))
        stopped += [await ended(call.node, each.id) for each in together]
    return stopped


@operation("GET /deployments", Role.VIEWER)
async def list_deployments(call: Call, workflow: str | None = None) -> list[Deployment]:
    """What is deployed, and how healthy it is."""
    return [_view(call.node, run) for run in deployed_runs(call.node, workflow)]


def _error(node: Node, record: RunRecord) -> str | None:
    return record.error and run_view(node, record, steps=False).error


def _view(node: Node, record: RunRecord) -> Deployment:
    with node.store.locks.as_node():
        view = _whole_view(node, record)
    if node.store.run_locks.withheld(record.id):
        view.steps, view.params, view.error = [], {}, view.error and _error(node, record)
        view.traffic = None
    return view


def _whole_view(node: Node, record: RunRecord) -> Deployment:
    plan, run = node.store.runs.plan(record.plan_id), node.engine.active.get(record.id)
    stages, overall = run.stages if run else node.store.runs.stages(record.id), None
    if record.finished_at or not run:
        overall = "down"
    elif run.ending:
        overall = "stopping"
    steps = [
        DeployedStep.model_validate(
            {
                "id": stage.id,
                "service": stage.steps[0].service,
                "health": overall or (run and run.health.get(stage.id)) or "starting",
                "restarts": stages[stage.id].failures if stage.id in stages else 0,
            }
        )
        for stage in plan.stages
        if stage.endless and not (stage.id in stages and stages[stage.id].status == "skipped")
    ]
    worst = next((each for each in _WORST_FIRST if any(step.health == each for step in steps)), None)
    return Deployment.model_validate(
        {
            "workflow": record.workflow,
            "run": record.id,
            "version": record.version,
            "outdated": _is_outdated(node, record),
            "health": overall or worst or ("healthy" if run and run.is_deployed else "starting"),
            "error": record.error if record.status == "failed" else None,
            "steps": steps,
            "params": record.request.params,
            "deployed_by": record.started_by,
            "since": moment(record.created_at),
            "traffic": traffic_view(run) if run and plan.realtime else None,
        }
    )
