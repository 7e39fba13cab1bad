"""A workflow with a step that keeps running, or that has to be undone, is deployed and stopped."""

from copy import deepcopy

from msgspec.structs import replace

from towpath.definitions.document import Document
from towpath.planning.catalog import Catalog
from towpath.planning.plan import DEPLOYED, Plan, PlannedStep, Stage
from towpath.planning.realtime import SOURCES
from towpath.planning.services import find_service
from towpath.planning.wiring import Complain, Vertex


def is_deployed(vertex: Vertex) -> bool:
    return vertex.builtin in SOURCES or bool(vertex.spec and (vertex.spec.keeps_running or vertex.spec.tears_down))


def may_be_deployed(workflow: Document, catalog: Catalog) -> bool:
    """Going by its services alone, which takes far less than planning it."""
    specs = (found.spec for uses in workflow.services() if (found := find_service(uses, workflow, catalog)))
    return any(spec.name in SOURCES or spec.keeps_running or spec.tears_down for spec in specs)


def add_deployment(plan: Plan, ordered: list[Vertex], complain: Complain) -> None:
    """After all ordinary stages comes one that lasts until the stop, then teardowns in reverse, then the handlers."""
    deployed = [each for each in ordered if is_deployed(each)]
    if not deployed:
        return
    by_id = {stage.id: stage for stage in plan.stages}
    ordinary = {stage.id for stage in plan.stages if stage.on == "success"}
    for stage in reversed(plan.stages):
        ordinary.update(stage.after if stage.id in ordinary else ())
    closing = [stage for stage in plan.stages if stage.id not in ordinary]
    ending = [Stage(DEPLOYED, after=sorted(ordinary), on="always")]
    for vertex in reversed(deployed):
        assert vertex.spec
        stage = by_id[vertex.id]
        stage.endless = vertex.spec.keeps_running or vertex.id == plan.realtime
        if stage.on != "success":
            complain((*vertex.at, "when"), "A step that is deployed cannot be a handler.")
        if vertex.ports and vertex.id != plan.realtime:
            complain((*vertex.at, "uses"), "A step that keeps running never has all its rows, so it can give none.")
        if stage.endless and stage.timeout:
            complain((*vertex.at, "timeout"), "It keeps running, so it has no `timeout`. See `start_within`.")
        if stage.endless and stage.pool:
            complain(vertex.at, f"It keeps running, and would never give back its slot of the pool '{stage.pool}'.")
        if vertex.spec.tears_down:
            step = _undoing(stage.steps[0], plan)
            ending.append(Stage(step.id, [step], after=[ending[-1].id], on="always", undoes=stage.id))
            ending[-1].retries, ending[-1].retry_delay = stage.retries, stage.retry_delay
            plan.steps[step.id] = step.id
    for stage in closing:
        stage.after = [*stage.after, ending[-1].id]
    plan.stages = [*(stage for stage in plan.stages if stage.id in ordinary), *ending, *closing]
    plan.is_deployment = True


def _undoing(step: PlannedStep, plan: Plan) -> PlannedStep:
    name, settings = f"{step.id}_teardown", deepcopy(step.settings)
    while name in plan.steps:
        name += "_"
    settings.values["undo"] = True
    return replace(step, id=name, settings=settings, when=None)
