"""What the monitor shows: the state of the whole node, a run's graph and its first rejected rows."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from towpath.engine.pace import is_late
from towpath.errors import NotFound
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.rows import download_rejects
from towpath.node.operations.runs import find_run
from towpath.node.run_view import run_view
from towpath.planning.plan import Plan, Stage
from towpath.spool import SpooledFile
from towpath.store.runs import RunRecord, id_at
from towpath.triggers.monitor import expected, silence
from towpath.views.access import Role
from towpath.views.overview import GraphEdge, GraphStep, Overview, RejectedRow, RunGraph, Silence, Totals
from towpath.views.runs import Run

_LISTED = 20
_MOST_COUNTED = 10_000
_DAY = 86_400


@operation("GET /overview", Role.VIEWER)
async def get_overview(call: Call) -> Overview:
    """What is running, failing and late. A sub-workflow's caller speaks for it while it runs."""
    node, runs, now = call.node, call.node.store.runs, time.time()
    node.registry.refresh()
    active = [run for run in runs.active() if not run.parent and run.trigger != "preview"]
    with node.store.locks.as_node():
        late = [run for run in active if is_late(run, runs.plan(run.plan_id), now)]
    failing, silent = runs.unresolved_failures(list(node.registry.workflows)), list(_silences(node, now))

    def listed(records: list[RunRecord]) -> list[Run]:
        return [run_view(node, record, steps=False) for record in records[:_LISTED]]

    return Overview(
        totals=Totals(
            active=len(active),
            failing=len(failing),
            late=len(late) + len(silent),
            completed=runs.count("completed", after=id_at(now - _DAY), limit=_MOST_COUNTED),
            failed=runs.count("failed", after=id_at(now - _DAY), limit=_MOST_COUNTED),
            limit=_MOST_COUNTED,
        ),
        active=listed(sorted(active, key=lambda run: run.status == "queued")),
        failing=listed([runs.get(run_id) for run_id in failing[:_LISTED]]),
        late=listed(late),
        silent=silent[:_LISTED],
    )


def _silences(node: Node, now: float) -> Iterator[Silence]:
    for armed in expected(node.store, node.registry):
        since, is_silent = silence(node.store, armed, now)
        if is_silent:
            yield Silence(workflow=armed.name, expect_every=armed.expect_every or "", since=moment(since))


@operation("GET /runs/{id}/transfer", Role.VIEWER)
async def get_run_transfer(call: Call, id: str) -> str | None:
    """The id of the transfer that the run is a part of, if any."""
    # A leg's run has the leg's lineage: the transfer's id, a dash and the position.
    transfer = find_run(call, id).request.lineage.rpartition("-")[0]
    return transfer if call.node.store.legs.of_transfer(transfer) else None


@operation("GET /runs/{id}/graph", Role.VIEWER)
async def get_run_graph(call: Call, id: str) -> RunGraph:
    """The run's steps and edges as it pinned them, whatever has become of the workflow since."""
    plan = call.node.store.runs.plan(find_run(call, id).plan_id)
    steps = {
        step.id: GraphStep(id=step.id, stage=stage.id, calls=step.calls.name if step.calls else None)
        for stage in plan.stages
        for step in stage.steps
    }
    stages = {stage.id: stage for stage in plan.stages}
    shown = (stage for stage in plan.stages if stage.steps and stage.steps[0].id in plan.steps)
    edges = [edge for stage in shown for edge in _edges_into(stage, plan, stages)]
    return RunGraph(steps=[steps[name] for name in plan.steps], edges=edges)


def _edges_into(stage: Stage, plan: Plan, stages: dict[str, Stage]) -> Iterator[GraphEdge]:
    linked = set()
    for step in stage.steps:
        ports = [port.partition(".") for port in dict.fromkeys(step.inputs)]
        sources = {source for source, _, _ in ports}
        yield from (GraphEdge(source=source, target=step.id, port=port) for source, _, port in ports)
        yield from (GraphEdge(source=name, target=step.id, port=None) for name in step.looks_up if name not in sources)
        linked |= {plan.steps[name] for name in (*sources, *step.looks_up)}
    # A plan keeps waits between stages only.
    awaited = {name for each in stage.after for name in _drawn_for(stages[each], stages)}
    for name in sorted(awaited - linked):
        yield GraphEdge(source=stages[name].steps[-1].id, target=stage.steps[0].id, port=None)


def _drawn_for(stage: Stage, stages: dict[str, Stage]) -> list[str]:
    """A stage without steps is not drawn. Its writers stand for it, or else the last of those that it waits for."""
    if stage.steps or stage.publishes:
        return stage.publishes or [stage.id]
    earlier = {name for each in stage.after for name in stages[each].after}
    return [name for each in stage.after if each not in earlier for name in _drawn_for(stages[each], stages)]


@operation("GET /runs/{id}/first/rejects", Role.DESIGNER)
async def read_first_rejects(
    call: Call, id: str, step: str | None = None, limit: Annotated[int, Field(ge=1, le=1000)] = 100
) -> list[RejectedRow]:
    """The first rejected rows, sub-workflows' too."""
    paths = (await download_rejects(call, id, step)).paths
    try:
        return await asyncio.to_thread(lambda: list(islice(_rejected_rows(paths), limit)))
    except FileNotFoundError:
        raise NotFound("These rejected rows have expired.") from None


def _rejected_rows(paths: Sequence[Path | SpooledFile]) -> Iterator[RejectedRow]:
    for path in paths:
        with path.open("rb") as file:
            yield from (RejectedRow(**json.loads(line)) for line in file)
