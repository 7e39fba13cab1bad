"""Which loads a schedule runs, and what each waits for."""

from collections import defaultdict
from dataclasses import dataclass, field

from towpath.planning.warehouse.graph import EntityNode, LoadNode, Warehouse


@dataclass
class Chain:
    reasons: dict[LoadNode, EntityNode | None]
    """Its loads, disabled ones too, in an order in which they can run. With each, the entity that brought it in."""
    waits: dict[LoadNode, set[LoadNode]] = field(default_factory=dict)
    """Those that run, in the same order, and which of them each comes after."""


def chains_of(warehouse: Warehouse) -> dict[str, Chain]:
    """By the name of each schedule that a load selects."""
    selecting = defaultdict(list)
    for load in warehouse.loads.values():
        if load.model.schedule:
            selecting[load.model.schedule].append(load)
    chains = {schedule: Chain(_downstream(loads)) for schedule, loads in selecting.items()}
    for chain in chains.values():
        chain.waits = _order([load for load in chain.reasons if not load.model.disabled])
    return chains


def _downstream(selecting: list[LoadNode]) -> dict[LoadNode, EntityNode | None]:
    reasons: dict[LoadNode, EntityNode | None] = dict.fromkeys(selecting)
    queue, followed = list(selecting), set[EntityNode]()
    for load in queue:
        if load.entity not in followed:
            followed.add(load.entity)
            for reader in load.entity.readers:
                if not reader.model.schedule and reader not in reasons:
                    reasons[reader] = load.entity
                    queue.append(reader)
    return dict(sorted(reasons.items(), key=lambda item: (item[0].entity.rank, item[0].index)))


def _order(running: list[LoadNode]) -> dict[LoadNode, set[LoadNode]]:
    """A load that is disabled, or runs elsewhere, hands on what it would have waited for."""
    waits: dict[LoadNode, set[LoadNode]] = {load: set() for load in running}
    fills: dict[EntityNode, set[LoadNode]] = {}
    for entity in _between(running):
        fills[entity], previous = set(), set[LoadNode]()
        for load in entity.loads:
            upstream = set[LoadNode]().union(*(fills.get(source, ()) for source in load.reads))
            if load in waits:
                waits[load], previous = upstream | previous, {load}
            else:
                fills[entity] |= upstream
        fills[entity] |= previous
    return waits


def _between(loads: list[LoadNode]) -> list[EntityNode]:
    """Their entities, and at least those on a path from one to another, upstream first."""
    queue = list(dict.fromkeys(load.entity for load in loads))
    found = set(queue)
    for entity in queue:
        for source in (source for load in entity.loads for source in load.reads):
            if source not in found and source.rank > queue[0].rank:
                found.add(source)
                queue.append(source)
    return sorted(found, key=lambda entity: entity.rank)
