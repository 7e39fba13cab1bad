"""Where rows come from and go to, among resources, entities and workflows."""

from collections import defaultdict
from collections.abc import Iterator

from towpath.definitions.document import Document
from towpath.definitions.workflow import Step, Workflow
from towpath.planning.catalog import Catalog, builtin_services, documents_of
from towpath.planning.warehouse.chains import chains_of
from towpath.planning.warehouse.graph import LoadNode, Warehouse
from towpath.planning.warehouse.workflows import reason
from towpath.views.lineage import LineageKind, LineageNode, LoadInfo, Placement, Relative, Relatives

Edge = tuple[str, str]
"""The id of what is upstream, and of what is downstream."""


def lineage_of(catalog: Catalog) -> dict[str, LineageNode]:
    """By id."""
    kinds: tuple[LineageKind, ...] = ("resource", "entity", "workflow")
    nodes = {
        (key := f"{kind}/{each.name}"): LineageNode(
            id=key, kind=kind, name=each.name, description=each.model.description
        )
        for kind in kinds
        for each in documents_of(catalog, kind)
    }
    warehouse = Warehouse(catalog)
    _describe_entities(warehouse, nodes)
    edges = set(_of_entities(warehouse, catalog))
    for document in documents_of(catalog, "workflow"):
        assert isinstance(document.model, Workflow)
        nodes[f"workflow/{document.name}"].generated_from = document.model.generated_from
        edges.update(_of_workflow(document.model))
    for source, target in sorted(edges):
        if source != target and source in nodes and target in nodes:
            nodes[target].sources.append(source)
    return nodes


def _describe_entities(warehouse: Warehouse, nodes: dict[str, LineageNode]) -> None:
    placed: dict[LoadNode, list[Placement]] = defaultdict(list)
    for schedule, chain in sorted(chains_of(warehouse).items()):
        for load, source in chain.reasons.items() if chain.waits else ():
            placed[load].append(Placement(workflow=schedule, reason=reason(load, source)))
    for entity in warehouse.entities.values():
        node = nodes[f"entity/{entity.name}"]
        node.database = entity.model.database
        node.loads = [
            LoadInfo(name=one.name, disabled=one.model.disabled, workflows=placed[one]) for one in entity.loads
        ]


def _of_entities(warehouse: Warehouse, catalog: Catalog) -> Iterator[Edge]:
    for load in warehouse.loads.values():
        own = f"entity/{load.entity.name}"
        yield from ((f"entity/{source.name}", own) for source in load.reads)
        if load.model.resource:
            yield f"resource/{load.model.resource}", own
        if load.model.schedule:
            yield f"workflow/{load.model.schedule}", own
    for resource in documents_of(catalog, "resource"):
        yield from _of_table(warehouse, resource)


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
