"""Where runs' charts are, and which of them the dashboard shows."""

from typing import TYPE_CHECKING

from towpath.store.runs import RunRecord

if TYPE_CHECKING:
    from towpath.node.node import Node

_DASHBOARD = "dashboard"
_PAGE = 50


async def chart_keys(node: "Node", run: RunRecord) -> dict[str, str | None]:
    """By step, in the workflow's order, where its chart is in the spool. None if it has expired."""
    plan, stages = node.store.runs.plan(run.plan_id), node.store.runs.stages(run.id)
    drawing = {step.id for stage in plan.stages for step in stage.steps if step.service == "chart" and not step.code}
    reports = {name: each for stage in stages.values() if stage.outcome for name, each in stage.outcome.steps.items()}
    places = {
        name: (reports[name].kept["chart"], _lasting_key(run, name))
        for name in plan.steps
        if name in drawing and name in reports and reports[name].status == "completed"
    }

    def find() -> dict[str, str | None]:
        return {name: next(filter(node.spool.exists, keys), None) for name, keys in places.items()}

    return await node.spool.ask(find)


def dashboard_runs(node: "Node", only: str | None = None) -> list[RunRecord]:
    """The latest completed run of each stored workflow that has a chart."""
    node.library.refresh()
    names = [only] if only else node.library.readable("workflow")
    charted = (name for name in names if "chart" in node.library.get("workflow", name).services())
    return [run for name in charted if (run := _latest(node, name))]


async def preserve_dashboard(node: "Node") -> None:
    """Call it before the spool expires. The latest charts outlive their runs' rows, until others take their place."""
    latest, spool = dashboard_runs(node), node.spool
    for run in latest:
        for step, key in (await chart_keys(node, run)).items():
            if key and key != _lasting_key(run, step):
                await spool.ask(spool.put, _lasting_key(run, step), await spool.ask(spool.get, key))
    for superseded in set(await spool.ask(spool.names, _DASHBOARD)) - {run.id for run in latest}:
        await spool.ask(spool.remove, f"{_DASHBOARD}/{superseded}")


def _lasting_key(run: RunRecord, step: str) -> str:
    return f"{_DASHBOARD}/{run.id}/{step}"


def _latest(node: "Node", workflow: str) -> RunRecord | None:
    before = None
    while page := node.store.runs.newest(_PAGE, workflow=workflow, status="completed", before=before):
        for run in page:
            if run.version is not None and not (run.request.dry_run or run.request.audience or run.request.replay):
                return run
        before = page[-1].id
    return None
