from towpath.client.calls import Calls
from towpath.views.groups import Cells, GroupDetails, GroupState, InstanceRows, InstanceTable, RowChanges
from towpath.views.references import ReferenceUse


class GroupCalls(Calls):
    def references(self) -> list[ReferenceUse]:
        return self._call("GET /references", list[ReferenceUse])

    def groups(self) -> list[GroupState]:
        """And instance tables."""
        return self._call("GET /groups", list[GroupState])

    def group(self, name: str) -> GroupDetails:
        return self._call("GET /groups/{name}", GroupDetails, name=name)

    def instances(self, table: str) -> InstanceTable:
        return self._call("GET /instances/{name}", InstanceTable, name=table)

    def change_instances(self, table: str, rows: list[Cells], *, replace: bool = False) -> RowChanges:
        body = InstanceRows(rows=rows, replace=replace)
        return self._call("PUT /instances/{name}/rows", RowChanges, name=table, body=body)

    def export_instances(self, table: str) -> str:
        return self._call("GET /instances/{name}/csv", str, name=table)

    def import_instances(self, table: str, csv: bytes, *, replace: bool = False, dry_run: bool = False) -> RowChanges:
        options = {"name": table, "replace": replace, "dry_run": dry_run}
        return self._call("POST /instances/{name}/csv", RowChanges, content=iter([csv]), **options)
