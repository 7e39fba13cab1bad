"""The data views in Kibana, as runs have reported them. Kibana itself is not asked."""

from contextlib import suppress

from towpath.errors import Locked
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.store.runs import RunRecord
from towpath.views.access import Role
from towpath.views.kibana import DataView

_SERVICE = "kibana"
_RUNS_SEARCHED = 200


@operation("GET /kibana", Role.VIEWER)
async def list_data_views(call: Call) -> list[DataView]:
    """Of each stored workflow with a `kibana` step, the data views of its latest run that made any."""
    library = call.node.library
    library.refresh()
    views = []
    for name in library.names("workflow"):
        with suppress(Locked):
            views += _latest(call.node, name) if _SERVICE in library.get("workflow", name).services() else []
    return views


def _latest(node: Node, workflow: str) -> list[DataView]:
    """A run of any status counts: a deployment's lasts, and a later failure does not undo a data view."""
    stored = (run for run in node.store.runs.newest(_RUNS_SEARCHED, workflow=workflow) if run.version is not None)
    return next((views for run in stored if (views := _made_by(node, run))), [])


def _made_by(node: Node, run: RunRecord) -> list[DataView]:
    plan, stages = node.store.runs.plan(run.plan_id), node.store.runs.stages(run.id)
    making = {step.id for stage in plan.stages for step in stage.steps if step.service == _SERVICE and not step.code}
    reports = {name: each for stage in stages.values() if stage.outcome for name, each in stage.outcome.steps.items()}
    return [
        DataView(workflow=run.workflow, step=name, run=run.id, run_at=moment(run.created_at), **report.attributes)
        for name in plan.steps
        if name in making and (report := reports.get(name)) and report.status == "completed"
    ]
