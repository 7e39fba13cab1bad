"""From an offering to an ordinary plan: its workflow, between a snapshot and the list of what may leave."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.sharing import Offering
from towpath.definitions.workflow import Workflow
from towpath.errors import Invalid
from towpath.planning.catalog import Catalog, builtin_services, format_of, missing
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan, PlannedParam, PlannedStep
from towpath.planning.planner import Planner

_AUTOMATION = ("triggers", "suspend", "expect_every")
_CHOSEN_BY_THE_ORDER = ("path", "resource", "format", "compression", "encoding", "delimiter", "decimal", "header")


@dataclass(frozen=True)
class ReleasePlan:
    plan: Plan
    input: str
    output: str
    uses: dict[str, int | None]
    """The version of each `kind/name` behind it."""
    natural: str
    """The format of the result when nobody asks for one."""
    config: dict[str, PlannedParam]
    source: Plan | None = None
    """With `latest`: the workflow whose results it serves."""

    @property
    def refs(self) -> list[str]:
        return sorted({*self.plan.refs, *(self.source.refs if self.source else ())})


def plan_offering(document: Document, catalog: Catalog) -> ReleasePlan:
    offering = document.model
    assert isinstance(offering, Offering)
    for kind, name in (("resource", offering.resource), ("workflow", offering.workflow)):
        if name and (problem := missing(catalog, kind, name)):
            raise Invalid(document.problem((kind,), problem))
    try:
        return _plan(offering, document.base, catalog)
    except Invalid as error:
        raise Invalid(*(document.problem((), each.message) for each in error.problems)) from None


def _plan(offering: Offering, base: str, catalog: Catalog) -> ReleasePlan:
    planner = Planner(catalog)
    workflow = catalog.find("workflow", offering.workflow) if offering.workflow else None
    source = planner.plan(workflow) if workflow else None
    if source and len(source.outputs) != 1:
        raise Invalid(f"'{source.workflow}' needs exactly one `output` step, to give what is released.")
    if source and offering.latest and not all(source.inputs.values()):
        raise Invalid(f"With `latest`, '{source.workflow}' reads its own source: what others hand it is not pinned.")
    if source and source.is_deployment:
        raise Invalid(f"'{source.workflow}' keeps running, so it never has a result.")
    if workflow is None or offering.latest:
        rekeyed = _rekeying(offering, source) if source else []
        steps = [{"uses": "input"}, *rekeyed, {"uses": "output"}]
        workflow = Document({"kind": "workflow", "name": offering.name, "steps": steps}, base)
    plain = planner.plan(workflow)
    taker, giver = _taker(offering, plain), next(iter(plain.outputs))
    wrapped = _wrapped(workflow, plain, offering, taker, giver)
    plan = (
        planner.plan(wrapped)
        if offering.infrastructure or offering.latest
        else _snapshotting(wrapped, taker, giver, planner)
    )
    config = {name: p for name, p in plan.params.items() if name not in offering.params and p.type != "file"}
    fixed = {name: p for name, p in plan.params.items() if not (offering.infrastructure and name in config)}
    bind_params(fixed, offering.params)
    plans = [*plan.family(), *(source.family() if source else ())]
    uses = {f"{kind}/{name}": version for each in plans for kind, name, version in each.uses if kind != "pool"}
    uses |= {f"workflow/{source.workflow}": source.version} if source else {}
    natural = _natural_format(source if offering.latest and source else plan, source)
    return ReleasePlan(
        plan,
        taker,
        giver,
        uses,
        natural,
        config if offering.infrastructure else {},
        source if offering.latest else None,
    )


def _snapshotting(workflow: Document, taker: str, giver: str, planner: Planner) -> Plan:
    """The stage that reads the source runs at once, and an order is acknowledged when it has ended.

    It keeps steps that take no longer than reading does. Before any other, the rows go to the spool.
    """
    plan = planner.plan(workflow)
    stage = next(stage for stage in plan.stages if stage.id == plan.steps[taker])
    specs = (builtin_services().get(step.service) for step in stage.steps if step.id not in (taker, giver))
    if (
        plan.concurrency
        or plan.timeout
        or stage.pool
        or stage.after
        or not all(spec and spec.rowwise for spec in specs)
        or any(step.code for step in stage.steps)
    ):
        steps = [each | {"worker": "local"} if each["id"] == taker else each for each in workflow.data["steps"]]
        plan = planner.plan(dataclasses.replace(workflow, data=workflow.data | {"steps": steps}))
        stage = next(stage for stage in plan.stages if stage.id == plan.steps[taker])
    if stage.after:
        raise Invalid(f"'{taker}' takes the snapshot before all else, so it cannot look up another step.")
    stage.first, stage.pool = True, None
    if not stage.retries:  # These outlast a source that is being replaced.
        stage.retries, stage.retry_delay = 2, 0.2
    return plan


def _steps(plan: Plan) -> list[PlannedStep]:
    return [step for stage in plan.stages for step in stage.steps]


def _taker(offering: Offering, plan: Plan) -> str:
    needy = [name for name, has_place in plan.inputs.items() if not has_place]
    if len(takers := needy or list(plan.inputs)) != 1:
        raise Invalid(f"'{plan.workflow}' needs exactly one `input` step without a place of its own, to take the rows.")
    if needy and not (offering.resource or offering.infrastructure or offering.latest):
        raise Invalid(f"Name the `resource` that '{plan.workflow}' runs on.")
    return takers[0]


def _rekeying(offering: Offering, source: Plan) -> list[dict[str, Any]]:
    """A stored result was made for no contract, and only its author knows where its pseudonyms ended up."""
    hashing = [step for plan in source.family() for step in _steps(plan) if step.service == "pseudonymise"]
    if hashing and offering.pseudonyms is None and not offering.linkable:
        likely = ", ".join(str(name) for step in hashing for name in step.settings.values.get("columns", ()))
        raise Invalid(
            f"Each contract must get its own pseudonyms. List the columns that hold them,"
            f" as in `pseudonyms: [{likely}]`, or say `linkable: true`."
        )
    wanted = offering.pseudonyms and not offering.linkable
    return [{"uses": "pseudonymise", "with": {"columns": offering.pseudonyms}}] if wanted else []


def _wrapped(workflow: Document, plain: Plan, offering: Offering, taker: str, giver: str) -> Document:
    assert isinstance(workflow.model, Workflow)
    watched = next((trigger.change for trigger in workflow.model.triggers if trigger.change), None)
    steps: list[dict[str, Any]] = []
    for name, written in zip(plain.steps, workflow.data["steps"], strict=True):
        step = written | {"id": name, "with": dict(written.get("with") or {})}
        if name in plain.inputs and watched and not step["with"].keys() & {"path", "resource"}:
            step["with"]["resource"] = watched
        if name == taker:
            step = _taking(step, offering)
        steps += _giving(step, offering, plain) if name == giver else [step]
    data = {key: value for key, value in workflow.data.items() if key not in _AUTOMATION} | {"steps": steps}
    return dataclasses.replace(workflow, data=data, lines={})


def _taking(step: dict[str, Any], offering: Offering) -> dict[str, Any]:
    settings = step["with"]
    if offering.infrastructure or offering.latest:
        return step | {"with": _typed({"types": settings.get("types")}, offering.input)}
    if offering.resource:
        settings = {key: value for key, value in settings.items() if key != "path"} | {"resource": offering.resource}
    return step | {"with": settings, "after": []}


def _giving(step: dict[str, Any], offering: Offering, plain: Plan) -> list[dict[str, Any]]:
    settings = {key: value for key, value in step["with"].items() if key not in _CHOSEN_BY_THE_ORDER}
    if not isinstance(offering.columns, list):
        return [step | {"with": _typed(settings, offering.output)}]
    leaving = {name.strip().casefold() for name in offering.columns}
    if isinstance(settings.get("types"), dict):
        settings["types"] = {k: v for k, v in settings["types"].items() if k.strip().casefold() in leaving}
    name = "release"
    while name in plain.steps:
        name += "_"
    rows = plain.step(step["id"]).inputs
    select = {"id": name, "uses": "select", "with": {"columns": offering.columns}, "from": rows}
    return [select, step | {"with": _typed(settings, offering.output), "from": [name]}]


def _typed(settings: dict[str, Any], schema: dict[str, str]) -> dict[str, Any]:
    own = settings.get("types")
    types = (own if isinstance(own, dict) else {}) | schema if schema else own
    return {key: value for key, value in (settings | {"types": types or None}).items() if value is not None}


def _natural_format(plan: Plan, workflow: Plan | None) -> str:
    """That of the workflow's output, or else of its source."""
    outputs = [step for step in _steps(workflow) if step.id in workflow.outputs] if workflow else []
    for step in (*outputs, *(step for step in _steps(plan) if step.service in ("input", "read"))):
        for place in (step.settings.values, step.settings.values.get("resource") or {}):
            if found := format_of(f".{place.get('format')}") or format_of(str(place.get("path"))):
                return found
    return "csv"
