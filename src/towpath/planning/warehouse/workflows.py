"""The generator: a workflow for each schedule that has loads to run."""

from collections import defaultdict
from functools import partial
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.warehouse import Schedule
from towpath.definitions.workflow import MAX_STEPS, Workflow
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem
from towpath.planning.catalog import Catalog, Key, Overlay, documents_of, missing
from towpath.planning.generators import GeneratedWorkflow, Generation, Origins
from towpath.planning.params import plan_param
from towpath.planning.plan import Plan
from towpath.planning.triggers import check_triggers, watched_by
from towpath.planning.warehouse.chains import Chain, chains_of
from towpath.planning.warehouse.graph import EntityNode, LoadNode, Warehouse

_OF_EACH_STEP = ("retries", "retry_delay")
_NOT_OF_THE_WORKFLOW = ("kind", "name", "cron", "timezone", "generation", *_OF_EACH_STEP)
_ONLY_STEP = "loads"


def generate(catalog: Catalog) -> Generation:
    warehouse = Warehouse(catalog)
    schedules = documents_of(catalog, "schedule")
    if problems := [*warehouse.problems, *(problem for each in schedules for problem in each.problems)]:
        raise Invalid(*problems)
    generation, chains = Generation(), chains_of(warehouse)
    idle = []
    for schedule in schedules:
        generation.uses["schedule", schedule.name] = set()
        if (chain := chains.get(schedule.name)) and chain.waits:
            generation.workflows.append(_workflow(schedule, chain))
        else:
            idle.append(schedule)
            why = "all its loads are disabled" if chain else "no load selects it"
            generation.notes["schedule", schedule.name].append(f"It has no workflow, since {why}.")
    for schedule in idle:
        generation.uses["schedule", schedule.name] = _check_idle(schedule, Overlay(generation.workflows, catalog))
    reached = defaultdict(set)
    for name, chain in chains.items():
        for load in chain.reasons:
            reached[load].add(name)
    for entity in warehouse.entities.values():
        generation.uses["entity", entity.name] = _uses(entity)
        if notes := _notes(entity, reached):
            generation.notes["entity", entity.name] = notes
    return generation


def _settings(schedule: Document) -> tuple[dict[str, Any], Origins]:
    """All of the workflow but its steps."""
    written = schedule.data
    body = {key: value for key, value in written.items() if key not in _NOT_OF_THE_WORKFLOW}
    origins: Origins = {(): (schedule, ())}
    if written.get("cron") is not None:
        short = {key: written[key] for key in ("cron", "timezone") if written.get(key) is not None}
        body["triggers"] = [*written.get("triggers", ()), short]
        origins["triggers", len(body["triggers"]) - 1] = schedule, ()
    return body, origins


def _workflow(schedule: Document, chain: Chain) -> GeneratedWorkflow:
    assert isinstance(schedule.model, Schedule)
    mode, (body, origins) = schedule.model.generation, _settings(schedule)
    step_of = {load: {"load": load.name, "entity": load.entity.name}.get(mode, _ONLY_STEP) for load in chain.waits}
    groups = defaultdict(list)
    for load in _in_a_stable_order(chain):
        groups[step_of[load]].append(load)
    if len(groups) > MAX_STEPS:
        raise Invalid(schedule.problem(("name",), f"A workflow has up to {MAX_STEPS:,} steps. Split this schedule."))
    shared = {key: schedule.data[key] for key in _OF_EACH_STEP if key in schedule.data}
    body["steps"] = []
    for number, (name, loads) in enumerate(groups.items()):
        after = sorted({step_of[earlier] for load in loads for earlier in chain.waits[load]} - {name})
        step = {"id": name, "uses": "load", "after": after, "with": {"loads": [_entry(load) for load in loads]}}
        body["steps"].append(step | shared)
        for position, load in enumerate(loads):
            at = "steps", number, "with", "loads", position
            origins[at] = load.entity.document, load.at
            origins.update({(*at, key): (load.entity.document, (key,)) for key in ("database", "schema", "table")})
    parts = list(dict.fromkeys(load.entity.document for load in chain.reasons))
    workflow = GeneratedWorkflow(schedule.name, body, schedule, parts=parts, origins=origins)
    workflow.details = [f"{load.name}: {reason(load, source)}" for load, source in chain.reasons.items()]
    return workflow


def _in_a_stable_order(chain: Chain) -> list[LoadNode]:
    """It depends on the chain alone, so that a change elsewhere in the warehouse makes no new version."""
    depth: dict[LoadNode, int] = {}
    for load, earlier in chain.waits.items():
        depth[load] = 1 + max((depth[each] for each in earlier), default=0)
    return sorted(depth, key=lambda load: (depth[load], load.name))


def _entry(load: LoadNode) -> dict[str, Any]:
    entity = load.entity.model
    place = {"name": load.name, "database": entity.database, "table": entity.table or entity.name}
    entry = place | ({"schema": entity.schema_name} if entity.schema_name else {}) | load.model.as_settings()
    return entry | ({"only_load": True} if load.model.incremental and len(entity.loads) == 1 else {})


def reason(load: LoadNode, source: EntityNode | None) -> str:
    why = f"reads {source.name}" if source else "selects this schedule"
    return f"{why}, but is disabled" if load.model.disabled else why


def _check_idle(schedule: Document, catalog: Catalog) -> set[Key]:
    """No plan will find its mistakes. Return what it refers to."""
    model, problems = schedule.model, list[Problem]()
    assert isinstance(model, Schedule)
    body, origins = _settings(schedule)
    draft = GeneratedWorkflow(model.name, body | {"steps": [{"uses": "load"}]}, schedule, origins=origins)
    workflow = draft.model
    assert isinstance(workflow, Workflow)
    # Schedules may be written before their loads, and so follow one that has no workflow yet either.
    early = {n for n, each in enumerate(workflow.triggers) if each.after and catalog.find("schedule", each.after)}

    def complain(at: Location, message: str) -> None:
        if not (at[-1:] == ("after",) and at[1] in early):
            problems.append(draft.problem(at, message))

    def complain_below(prefix: Location, at: Location, message: str) -> None:
        complain((*prefix, *at), message)

    plan = Plan(model.name, [], {}, None)
    for name, param in model.params.items():
        plan.params[name] = plan_param(param, schedule.base, partial(complain_below, ("params", name)))
    check_triggers(workflow, plan, catalog, complain)
    if model.pool and (problem := missing(catalog, "pool", model.pool)):
        complain(("pool",), problem)
    if problems:
        raise Invalid(*problems)
    return {key for key in watched_by(workflow) | {("pool", model.pool or "")} if catalog.find(*key)}


def _uses(entity: EntityNode) -> set[Key]:
    uses = {("resource", entity.model.database)}
    for load in entity.loads:
        uses.update(("entity", source.name) for source in load.reads)
        named = ("schedule", load.model.schedule), ("resource", load.model.resource)
        uses.update((kind, name) for kind, name in named if name)
    return uses


def _notes(entity: EntityNode, reached: dict[LoadNode, set[str]]) -> list[str]:
    """`reached` has the schedules that hold each load."""
    notes, emptied_in = [], set[str]()
    for load in entity.loads:
        if load not in reached and not load.model.disabled:
            notes.append(f"Nothing runs the load '{load.name}'. Give it a `schedule`, or give one to a load upstream.")
        if load in reached and not load.model.disabled:
            if load.model.mode == "replace":
                emptied_in = reached[load]
            elif apart := sorted(emptied_in - reached[load]):
                notes.append(f"The workflow '{apart[0]}' replaces its rows without running the load '{load.name}'.")
        if load.other_tables and not entity.document.version:
            tables = ", ".join(load.other_tables)
            notes.append(f"The load '{load.name}' does not wait for tables that are no entity: {tables}.")
    return notes
