"""The graph of resources, entities and workflows."""

from towpath.node.operation import Call, operation
from towpath.views.access import Role
from towpath.views.lineage import LineageKind, LineageNode, Relatives


@operation("GET /lineage", Role.VIEWER)
async def get_lineage(call: Call) -> list[LineageNode]:
    """Every resource, entity and workflow, with what is directly upstream of it."""
    return list(_nodes(call).values())


@operation("GET /lineage/{kind}/{name}", Role.VIEWER)
async def get_relatives(call: Call, kind: LineageKind, name: str) -> Relatives:
    """All that is upstream and downstream of one of them, nearest first."""
    from towpath.node.lineage import relatives_of

    call.node.library.get(kind, name)
    return relatives_of(_nodes(call), f"{kind}/{name}")


def _nodes(call: Call) -> dict[str, LineageNode]:
    from towpath.node.lineage import lineage_of  # Most commands that load all operations need none of this.

    library, locks = call.node.library, call.node.store.locks
    library.refresh()
    locked = {each for each in locks.guarded() if locks.still_locked(locks.guards(each))}
    with locks.blindly():
        return lineage_of(library, locked)
