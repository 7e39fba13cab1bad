"""Groups and instance tables: how their members are doing, and a table's rows."""

from collections.abc import AsyncIterator
from typing import Any

from towpath.definitions import instance_csv
from towpath.definitions.document import Document
from towpath.definitions.instance_cells import Column, as_text
from towpath.definitions.many import Group, Instances
from towpath.errors import Stale, TooLarge
from towpath.node.instance_tables import StoredTable
from towpath.node.operation import Call, moment, operation
from towpath.node.trigger_states import TriggerStates
from towpath.planning.groups import key_of
from towpath.store.run_locks import HIDDEN
from towpath.views.access import Role
from towpath.views.groups import (
    GroupDetails,
    GroupState,
    InstanceColumn,
    InstanceRows,
    InstanceState,
    InstanceTable,
    MemberState,
    RowChanges,
)
from towpath.views.library import LastRun

MAX_CSV_BYTES = 8 * 2**20


class _States:
    def __init__(self, call: Call) -> None:
        self._node, self._triggers = call.node, TriggerStates(call)

    def of_member(self, kind: str, name: str) -> dict[str, Any]:
        run = self._node.store.runs.last_started(name)
        last_run = run and LastRun(id=run.id, status=run.status, created_at=moment(run.created_at))
        paused, triggers = name in self._node.registry.paused, self._triggers.of(name)
        if kind == "instances" and not self._node.store.locks.withheld(kind, name):
            # Its instances mostly run by themselves, so they speak for it.
            instances = self.of_members(self._node.library.get(kind, name))
            runs = filter(None, (each["last_run"] for each in instances))
            last_run = max(runs, key=lambda each: each.created_at, default=None)
            triggers = list({(t.source, t.subject, t.note): t for each in instances for t in each["triggers"]}.values())
        return {"name": name, "kind": kind, "paused": paused, "last_run": last_run, "triggers": triggers}

    def of_members(self, document: Document) -> list[dict[str, Any]]:
        if isinstance(model := document.model, Instances):
            return [self.of_member("workflow", model.instance(row)) for row in model.rows]
        assert isinstance(model, Group)
        return [
            self.of_member(*key_of(each.name, self._node.library)) | {"after": each.after} for each in model.members
        ]

    def of_group(self, document: Document, members: list[dict[str, Any]]) -> dict[str, Any]:
        return self.of_member(document.kind, document.name) | {
            "description": document.model.description,
            "version": document.version,
            "can_run": self._node.store.generated.source_of(document.name) == (document.kind, document.name),
            "size": len(members),
            "failing": sum(bool(each["last_run"] and each["last_run"].status == "failed") for each in members),
        }


@operation("GET /groups", Role.VIEWER)
async def list_groups(call: Call) -> list[GroupState]:
    """Every group and instance table."""
    states, library = _States(call), call.node.library
    keys = ((kind, name) for kind in ("group", "instances") for name in library.names(kind))
    locks, found = call.node.store.locks, []
    for key in keys:
        veil = {"description": HIDDEN} if locks.withheld(*key) else {}
        with locks.as_node():  # What it uses and how that has run is no secret.
            document = library.get(*key)
            found.append(GroupState(**states.of_group(document, states.of_members(document)) | veil))
    return sorted(found, key=lambda each: each.name)


@operation("GET /groups/{name}", Role.VIEWER)
async def get_group(call: Call, name: str) -> GroupDetails:
    """A group, with the state of each member."""
    document, states = call.node.library.get("group", name), _States(call)
    members = states.of_members(document)
    with call.node.store.locks.as_node():  # What it uses is no secret.
        deployments = call.node.store.runs.plan(call.node.library.plan_id(name)).deployments()
    return GroupDetails(
        **states.of_group(document, members), members=[MemberState(**each) for each in members], deployments=deployments
    )


@operation("GET /instances/{name}", Role.VIEWER)
async def get_instances(call: Call, name: str) -> InstanceTable:
    """An instance table as cells of text, with the state of each instance."""
    table, states = StoredTable(call, name), _States(call)
    members, node = states.of_members(table.document), call.node
    return InstanceTable(
        **states.of_group(table.document, members),
        workflow=table.model.workflow,
        is_deployment=node.store.runs.plan(node.library.plan_id(table.model.workflow)).is_deployment,
        columns=[_column(each) for each in table.columns],
        rows=[InstanceState(**state, cells=cells) for state, cells in zip(members, table.cells(), strict=True)],
    )


def _column(column: Column) -> InstanceColumn:
    param = column.param
    return InstanceColumn(
        title=column.title,
        type="resource" if column.part == "resources" else param.type,
        required=param.required,
        default=as_text(param.default),
        description=param.description,
        choices=param.choices,
    )


@operation("PUT /instances/{name}/rows", Role.DESIGNER)
async def change_instances(call: Call, name: str, body: InstanceRows) -> RowChanges:
    """Add and change rows, all or none."""
    table = StoredTable(call, name)
    if body.version not in (None, table.document.version):
        raise Stale(f"{table.document.author} has saved version {table.document.version} of '{name}' in the meantime.")
    return await table.change(body.rows, replace=body.replace)


@operation("GET /instances/{name}/csv", Role.VIEWER)
async def export_instances(call: Call, name: str) -> str:
    """The rows as CSV. An apostrophe guards each cell that a spreadsheet would run or change."""
    table = StoredTable(call, name)
    return instance_csv.write(table.titles, table.cells())


@operation("POST /instances/{name}/csv", Role.DESIGNER)
async def import_instances(
    call: Call, name: str, content: AsyncIterator[bytes], replace: bool = False, dry_run: bool = False
) -> RowChanges:
    """Add and change the rows in the body, all or none. With `replace`, remove the others."""
    received = bytearray()
    async for chunk in content:
        if len(received := received + chunk) > MAX_CSV_BYTES:
            raise TooLarge(f"A file of instances may be up to {MAX_CSV_BYTES >> 20} MB.")
    table = StoredTable(call, name)
    rows = instance_csv.read(bytes(received), table.titles)
    lines = [line for line, _ in rows]
    return await table.change([cells for _, cells in rows], replace=replace, dry_run=dry_run, lines=lines)
