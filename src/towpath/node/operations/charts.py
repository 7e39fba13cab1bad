"""Charts hold cell values, so they are guarded and audited as rows are."""

import msgspec

from towpath.errors import Forbidden, Locked, NotFound
from towpath.node.charts import chart_keys, dashboard_runs
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.runs import find_run
from towpath.store.runs import RunRecord
from towpath.views.access import Role
from towpath.views.charts import Chart, Dashboard


@operation("GET /runs/{id}/charts", Role.DESIGNER)
async def get_charts(call: Call, id: str) -> list[Chart]:
    """The charts of a run's completed steps. Those of a sub-workflow are with its own run."""
    return await _read(call, find_run(call, id))


@operation("GET /dashboards", Role.DESIGNER)
async def get_dashboards(call: Call, workflow: str | None = None) -> list[Dashboard]:
    """The charts of each stored workflow's latest completed run. Drafts, dry runs and transfers do not count."""
    dashboards = []
    for run in dashboard_runs(call.node, workflow):
        dashboard = Dashboard(workflow=run.workflow, run=run.id, finished_at=moment(run.finished_at))
        try:
            dashboard.charts = await _read(call, run)
        except (Forbidden, Locked, NotFound) as error:
            dashboard.refusal = str(error)
        dashboards.append(dashboard)
    return dashboards


async def _read(call: Call, run: RunRecord) -> list[Chart]:
    if not (keys := await chart_keys(call.node, run)):
        return []
    call.require_allowed(run)
    if None in keys.values():
        raise NotFound(f"The charts of run {run.id} have expired. Run the workflow again.")
    call.audit("charts", f"workflow/{run.workflow}", run.id)
    spool = call.node.spool
    return [
        Chart(
            run=run.id, workflow=run.workflow, step=step, **msgspec.json.decode(await spool.ask(spool.get, key or ""))
        )
        for step, key in keys.items()
    ]
