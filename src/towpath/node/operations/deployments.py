"""Deploying and stopping workflows that keep running."""

from towpath.engine.realtime import has_old_secrets
from towpath.errors import Conflict, Invalid, NotFound, Unavailable
from towpath.home import SERVER
from towpath.node.idempotency import request_digest, started_before, unique_key
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.runs import ended, stop_run
from towpath.node.requests import new_record
from towpath.node.run_view import run_view
from towpath.node.traffic_view import traffic_view
from towpath.store.runs import RunRecord
from towpath.views.access import Role
from towpath.views.deployments import DeployedStep, Deployment, DeploymentRequest, Health
from towpath.views.runs import RunRequest

_WORST_FIRST: tuple[Health, ...] = ("restarting", "unhealthy", "starting")


def _deployed(node: Node, workflow: str | None = None) -> list[RunRecord]:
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
    key, earlier = unique_key(call, f"deploy/{name}", idempotency_key), _deployed(node, name)
    record = started_before(call, key, request_digest(body)) or _start(call, name, body, key, earlier)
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


def _start(call: Call, name: str, asked: DeploymentRequest, key: str | None, earlier: list[RunRecord]) -> RunRecord:
    node = call.node
    if not (plan := node.store.runs.plan(plan_id := node.library.plan_id(name))).is_deployment:
        raise Invalid(f"Nothing in '{name}' keeps running. Use `towpath run {name}`.")
    if node.owner != SERVER:
        raise Unavailable("A deployment needs a server to keep it running. Start one with `towpath serve`.")
    node.require_open()
    record = new_record(call, plan_id, RunRequest(params=asked.params))
    record.trigger, record.unique_key, record.request.digest = "deploy", key, key and request_digest(asked)
    standing = [run for run in earlier if not run.cancelled_by]
    is_same = standing and standing[-1].request.params == record.request.params and not _is_outdated(node, standing[-1])
    if is_same and not asked.restart:
        return standing[-1]
    with node.store.locks.as_node():
        overlaps = plan.realtime and all(node.store.runs.plan(run.plan_id).realtime for run in earlier)
    if overlaps:
        record.request.lane = None
    else:
        _stop(call, standing)
    node.engine.start(record)
    call.audit("deploy", f"workflow/{name}", record.id)
    return record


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

    With `run`, only that deployment is meant, and it may have ended: asking again stops no later one.
    """
    node = call.node
    if not (runs := [each for each in _deployed(node, name) if run in (None, each.id)]):
        if run and (record := node.store.runs.get(run)).workflow == name and record.finished_at:
            return _view(node, record)
        raise NotFound(f"'{name}' is not deployed. `towpath deployments` lists what is.")
    _stop(call, runs)
    return [_view(node, await ended(node, each.id) if wait else each) for each in runs][-1]


@operation("GET /deployments", Role.VIEWER)
async def list_deployments(call: Call, workflow: str | None = None) -> list[Deployment]:
    """What is deployed, and how healthy it is."""
    return [_view(call.node, run) for run in _deployed(call.node, workflow)]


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
