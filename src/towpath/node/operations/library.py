"""What the library's tables show, each in one answer."""

from collections import defaultdict
from typing import Any

from towpath.definitions.sharing import Offering
from towpath.errors import Invalid, Locked, NotFound
from towpath.node.library import known_kind
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.definitions import list_definitions
from towpath.node.operations.partners import get_pin
from towpath.node.operations.triggers import list_triggers
from towpath.planning.catalog import interface_schemas
from towpath.planning.deployments import may_be_deployed
from towpath.store.definitions import Version
from towpath.views.access import Role
from towpath.views.definitions import Dependant
from towpath.views.library import Deleted, LastRun, OfferingState, ResourceState, Used, WorkflowState
from towpath.views.triggers import TriggerState

_PLACE_KEYS = ("host", "bucket", "database", "table", "index", "topic", "url", "path")


@operation("GET /library/workflows", Role.VIEWER)
async def list_workflow_states(call: Call) -> list[WorkflowState]:
    """Every workflow, with its triggers, its last and next run, and what uses it."""
    triggers: dict[str, list[TriggerState]] = defaultdict(list)
    for trigger in await list_triggers(call):
        triggers[trigger.workflow].append(trigger)
    states = []
    for each in await _with_dependants(call, "workflow"):
        run = call.node.store.runs.last_started(each.name)
        states.append(
            WorkflowState(
                **vars(each),
                paused=each.name in call.node.registry.paused,
                has_code=not each.locked and any(call.node.library.get("workflow", each.name).python_references()),
                is_deployment=_is_deployment(call, each.name),
                triggers=triggers[each.name],
                next_at=min((trigger.next_at for trigger in triggers[each.name] if trigger.next_at), default=None),
                last_run=LastRun(id=run.id, status=run.status, created_at=moment(run.created_at)) if run else None,
            )
        )
    return states


def _is_deployment(call: Call, workflow: str) -> bool:
    try:
        with call.node.store.locks.as_node():  # It takes no password to deploy it, or to run it.
            library = call.node.library
            return (
                may_be_deployed(library.get("workflow", workflow), library)
                and call.node.store.runs.plan(library.plan_id(workflow)).is_deployment
            )
    except (Invalid, NotFound):
        return False  # Running it will say what is wrong.


@operation("GET /library/resources", Role.VIEWER)
async def list_resource_states(call: Call) -> list[ResourceState]:
    """Every resource, with its place and what uses it."""
    states = []
    for each in await _with_dependants(call, "resource"):
        data = {"interface": ""} if each.locked else call.node.library.get("resource", each.name).data
        path = " · ".join(str(data[key]) for key in _PLACE_KEYS if data.get(key)) or None
        restricted = data.get("allow") is not None
        states.append(ResourceState(**dict(each), interface=data["interface"], path=path, restricted=restricted))
    return states


@operation("GET /library/offerings", Role.VIEWER)
async def list_offering_states(call: Call) -> list[OfferingState]:
    """Every offering of this node, with its contracts and whether its pin is behind."""
    states = []
    for each in await _with_dependants(call, "offering"):
        try:
            offering, pin = call.node.library.get("offering", each.name).model, await get_pin(call, each.name)
        except Locked as error:
            about = dict(each) | {"locked": error.locked}
            states.append(OfferingState(**about, sort=None, resource=None, workflow=None, behind=False, problem=None))
            continue
        assert isinstance(offering, Offering)
        states.append(
            OfferingState(
                **dict(each),
                sort="infrastructure" if offering.infrastructure else "latest" if offering.latest else "snapshot",
                resource=offering.resource,
                workflow=offering.workflow,
                behind=pin.current != pin.pinned,
                problem=pin.problem,
            )
        )
    return states


@operation("GET /library/services", Role.VIEWER)
async def list_service_uses(call: Call) -> list[Used]:
    """Every service, the built-in ones too, with what uses it."""
    # The store tracks no dependencies on built-ins, which cannot be deleted.
    callers: dict[str, list[Dependant]] = defaultdict(list)
    for version in call.node.store.definitions.all_current("workflow"):
        if call.node.store.locks.withheld("workflow", version.name):
            continue
        for service in {step["uses"] for step in version.content.document["steps"]} if version.content else ():
            callers[service].append(Dependant(kind="workflow", name=version.name))
    services = await _with_dependants(call, "service")
    return [each if each.version else each.model_copy(update={"used_by": callers[each.name]}) for each in services]


@operation("GET /library/deleted/{kind}", Role.VIEWER)
async def list_deleted(call: Call, kind: str) -> list[Deleted]:
    """The deleted definitions of a kind, newest first. A generated workflow comes back only with its source."""
    store = call.node.store

    def was_generated(deletion: Version) -> bool:
        with store.locks.as_node():
            last = store.definitions.version(kind, deletion.name, deletion.version - 1)
            return bool(last and last.content and last.content.document.get("generated_from"))

    return [
        Deleted(kind=kind, name=v.name, version=v.version - 1, deleted_by=v.author, deleted_at=moment(v.created_at))
        for v in store.definitions.deletions(known_kind(kind))
        if not (kind == "workflow" and was_generated(v))
    ]


@operation("GET /interfaces", Role.VIEWER)
async def list_interfaces(call: Call) -> dict[str, dict[str, Any]]:
    """By a resource's `interface`, the JSON Schema of its settings."""
    return interface_schemas()


async def _with_dependants(call: Call, kind: str) -> list[Used]:
    dependants = call.node.store.definitions.all_dependants(kind)
    return [
        Used(**vars(each), used_by=[Dependant(kind=its, name=name) for its, name in dependants.get(each.name, ())])
        for each in await list_definitions(call, kind)
    ]
