"""Where rows come from and go to, among resources, entities and workflows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from towpath.definitions.document import Document
from towpath.definitions.workflow import Step, Workflow
from towpath.planning.catalog import Catalog, builtin_services, documents_of
from towpath.planning.warehouse.chains import chains_of
from towpath.planning.warehouse.graph import LoadNode, Warehouse
from towpath.planning.warehouse.workflows import reason
from towpath.views.lineage import LineageKind, LineageNode, LoadInfo, Placement, Relative, Relatives

Edge = tuple[str, str]
"""The id of what is upstream, and of what is downstream."""


def lineage_of(catalog: Catalog, locked: set[str]) -> dict[str, LineageNode]:
    """By id. Of those whose ids are `locked`, only the name is told."""
    warehouse, nodes, edges = Warehouse(catalog), {}, set[Edge]()
    placed = _placements(warehouse)
    for kind in get_args(LineageKind):
        for document in documents_of(catalog, kind):
            key, model = f"{kind}/{document.name}", document.model
            nodes[key] = node = LineageNode(id=key, kind=kind, name=model.name, withheld=key in locked)
            if node.withheld:
                continue
            node.description = model.description
            if isinstance(model, Workflow):
                node.generated_from = model.generated_from
                edges.update(_of_workflow(model))
            elif kind == "entity":
                entity = warehouse.entities[model.name]
                node.database = entity.model.database
                node.loads = [_described(load, placed[load], locked) for load in entity.loads]
                edges.update(edge for load in entity.loads for edge in _of_load(load))
            else:
                edges.update(edge for edge in _of_table(warehouse, document) if locked.isdisjoint(edge))
    for source, target in sorted(edges):
        if source != target and source in nodes and target in nodes:
            nodes[target].sources.append(source)
    return nodes


def _placements(warehouse: Warehouse) -> dict[LoadNode, list[Placement]]:
    placed = defaultdict(list)
    for schedule, chain in sorted(chains_of(warehouse).items()):
        for load, source in chain.reasons.items() if chain.waits else ():
            placed[load].append(Placement(workflow=schedule, reason=reason(load, source)))
    return placed


def _described(load: LoadNode, placements: list[Placement], locked: set[str]) -> LoadInfo:
    shown = [each for each in placements if f"workflow/{each.workflow}" not in locked]
    return LoadInfo(name=load.name, disabled=load.model.disabled, workflows=shown, hidden=shown != placements)


def _of_load(load: LoadNode) -> Iterator[Edge]:
    own = f"entity/{load.entity.name}"
    yield from ((f"entity/{source.name}", own) for source in load.reads)
    if load.model.resource:
        yield f"resource/{load.model.resource}", own
    if load.model.schedule:
        yield f"workflow/{load.model.schedule}", own


def _of_table(warehouse: Warehouse, resource: Document) -> Iterator[Edge]:
    """A resource that is an entity's table gets its rows from the loads, or else gives the entity its own."""
    if entity := warehouse.entity_at(resource):
        ends = f"entity/{entity.name}", f"resource/{resource.name}"
        yield ends if entity.loads else (ends[1], ends[0])


def _of_workflow(workflow: Workflow) -> Iterator[Edge]:
    own = f"workflow/{workflow.name}"
    for trigger in workflow.triggers:
        if trigger.change or trigger.after:
            yield f"resource/{trigger.change}" if trigger.change else f"workflow/{trigger.after}", own
    for step in workflow.steps:
        yield from ((f"resource/{name}", own) for name in _bound(step, "inputs"))
        yield from ((own, f"resource/{name}") for name in _bound(step, "outputs"))
        if step.uses == "workflow":
            yield own, f"workflow/{step.settings.get('name')}"
        if isinstance(name := step.settings.get("resource"), str):
            spec = builtin_services().get(step.uses)
            writes = spec and (spec.publishes or not spec.outputs)
            yield (own, f"resource/{name}") if writes else (f"resource/{name}", own)


def _bound(step: Step, direction: str) -> list[object]:
    bound = getattr(step, direction) or step.settings.get(direction) or []
    return [
        each.get("resource") if isinstance(each, dict) else each
        for each in (bound if isinstance(bound, list) else [bound])
    ]


def relatives_of(nodes: dict[str, LineageNode], start: str) -> Relatives:
    targets = defaultdict(list)
    for node in nodes.values():
        for source in node.sources:
            targets[source].append(node.id)

    def reach(neighbours: dict[str, list[str]]) -> list[Relative]:
        distances, queue = {start: 0}, [start]
        for here in queue:
            for there in neighbours[here]:
                if there not in distances:
                    distances[there] = distances[here] + 1
                    queue.append(there)
        nearest_first = sorted(queue[1:], key=lambda each: (distances[each], each))
        return [
            Relative(kind=nodes[each].kind, name=nodes[each].name, distance=distances[each]) for each in nearest_first
        ]

    sources = {node.id: node.sources for node in nodes.values()}
    return Relatives(node=nodes[start], upstream=reach(sources), downstream=reach(targets))
