"""The steps that deploy and stop. They act for whoever started their run, and are audited under that name."""

import time
from typing import TYPE_CHECKING

from towpath.access.actor import TOWPATH, Actor
from towpath.engine.context import ActiveRun
from towpath.errors import Conflict, Invalid, StepError, Unavailable
from towpath.jobs import Log, Outcome, RunStage
from towpath.store import StoreError
from towpath.store.runs import Request
from towpath.views.access import Role

if TYPE_CHECKING:
    from towpath.node.node import Node
    from towpath.node.operation import Call

_STOP = "towpath.services.stop:stop"


def _call_for(node: "Node", run: ActiveRun) -> "Call":
    """What the run may use was checked as it started, for all the workflows that it calls."""
    from towpath.node.operation import Call

    return Call(node, Actor(run.record.started_by or TOWPATH.name, Role.ADMIN))


async def deploy_called(node: "Node", run: ActiveRun, step: str, plan_id: str, asked: Request) -> None:
    """Return once it is healthy. A repeated attempt finds the deployment of the one before."""
    from towpath.node.operations.deployments import deployed_runs, new_deployment, start_deployment, view_when_up

    call = _call_for(node, run)
    with node.store.locks.as_node():
        try:
            record = await new_deployment(call, plan_id, asked.params)
        except StoreError:
            raise
        except (Conflict, Invalid, Unavailable) as error:
            raise StepError(str(error)) from None
        record.request.by_admin, record.request.worker = asked.by_admin, asked.worker
        earlier = deployed_runs(node, record.workflow)
        record = start_deployment(call, record, earlier)
        run.log(Log(f"Run {record.id} is the deployment of '{record.workflow}'.", step))
        view = await view_when_up(node, record, earlier)
    if view.warning:
        run.log(Log(view.warning, step, "warning"))
    if view.health in ("down", "stopping"):
        raise StepError(f"Run {record.id} of '{record.workflow}': {view.error or 'It was stopped before it was up.'}")


async def finish_stop(node: "Node", run: ActiveRun, job: RunStage, outcome: Outcome) -> None:
    step = job.steps[0]
    if step.function != _STOP or step.code or outcome.error or (report := outcome.steps[step.id]).status != "completed":
        return
    if job.dry_run or run.plan.under_test:
        report.status, report.reason = "skipped", "A dry run stops nothing."
        return
    from towpath.node.operations.deployments import runs_to_stop, stop_in_turn

    since = time.time()
    with node.store.locks.as_node():
        stopped = await stop_in_turn(_call_for(node, run), runs_to_stop(node, step.settings["name"]))
    report.seconds, report.attributes = time.time() - since, {"stopped": len(stopped)}
    for record in stopped:
        run.log(Log(f"Stopped run {record.id} of '{record.workflow}'.", step.id))
    if failed := next((each for each in stopped if each.status == "failed"), None):
        # Its error is not repeated, since that workflow may be encrypted where this one is not.
        raise StepError(f"The deployment of '{failed.workflow}' did not end well. See `towpath status {failed.id}`.")
