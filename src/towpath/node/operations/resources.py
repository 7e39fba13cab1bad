"""Trying a resource."""

from towpath.engine.probing import probe
from towpath.jobs import Ping
from towpath.node.operation import Call, operation
from towpath.views.access import Role
from towpath.views.resources import Reached


@operation("POST /resources/{name}/test", Role.DESIGNER)
async def test_resource(call: Call, name: str) -> Reached:
    """Connect from a worker, and change nothing. If that fails, the answer is 409 with the reason."""
    library = call.node.library
    library.refresh()
    resource = library.get("resource", name)
    library.require_allowed([name], [call.actor.unless_admin])
    call.audit("test", f"resource/{name}")
    return Reached(found=await probe(call.node.engine, resource, Ping))
