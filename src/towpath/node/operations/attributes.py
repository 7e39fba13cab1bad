"""What a workflow can look up."""

from towpath.definitions.attributes import Attribute
from towpath.node.drafts import plan_target
from towpath.node.operation import Call, operation
from towpath.planning.attributes import attributes_of
from towpath.views.access import Role
from towpath.views.runs import Target


@operation("POST /attributes", Role.VIEWER)
async def list_attributes(call: Call, body: Target) -> list[Attribute]:
    """The attributes of a workflow, its runs, its batches and its steps."""
    plan = await plan_target(call, body)
    return list(attributes_of([plan.step(name) for name in plan.steps]))
