"""External references."""

from collections import defaultdict

from towpath.node.operation import Call, operation
from towpath.node.references import USING_KINDS, names_in
from towpath.views.access import Role
from towpath.views.definitions import Dependant
from towpath.views.references import ReferenceUse


@operation("GET /references", Role.VIEWER)
async def list_references(call: Call) -> list[ReferenceUse]:
    """The references that stored definitions look up, with their values just now."""
    node, users = call.node, defaultdict(list)
    node.library.refresh()
    sources = node.store.generated.sources()
    for kind in USING_KINDS:
        for name in node.library.names(kind):
            if not node.store.locks.withheld(kind, name) and (document := node.library.find(kind, name)):
                for reference in names_in(document):
                    users[reference].append(sources.get(name, (kind, name)) if kind == "workflow" else (kind, name))
    found = node.engine.references.find(users)
    return [
        ReferenceUse(
            name=name,
            value=found[name].value if name in found else None,
            source=found[name].source if name in found else None,
            problem=None if name in found else node.engine.references.describe_missing(name),
            used_by=[Dependant(kind=kind, name=user) for kind, user in dict.fromkeys(users[name])],
        )
        for name in sorted(users)
    ]
