from typing import TYPE_CHECKING, Any

from towpath.client.calls import Calls
from towpath.definitions.spec import ServiceSpec
from towpath.views.definitions import (
    Application,
    Change,
    Dependant,
    Interface,
    Listed,
    Rollback,
    Source,
    VersionInfo,
    Written,
)
from towpath.views.encryption import Encrypted, NewPassword, Password, Ticket

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.airflow import DagFile
from towpath.views.library import Deleted, ResourceState, WorkflowState
from towpath.views.overview import Overview, RunGraph
from towpath.views.runs import Target


class DefinitionCalls(Calls):
    def apply(self, sources: list[Source], message: str = "", *, dry_run: bool = False) -> list[Change]:
        body = Application(sources=self._placed(sources), message=message, dry_run=dry_run)
        return self._call("POST /apply", list[Change], body=body)

    def definitions(self, kind: str) -> list[Listed]:
        return self._call("GET /definitions/{kind}", list[Listed], kind=kind)

    def get(self, kind: str, name: str, version: int | None = None) -> dict[str, Any]:
        return self._call("GET /definitions/{kind}/{name}", dict[str, Any], kind=kind, name=name, version=version)

    def text(self, kind: str, name: str, version: int | None = None) -> Written:
        """The YAML as it was written, comments and all."""
        return self._call("GET /definitions/{kind}/{name}/text", Written, kind=kind, name=name, version=version)

    def put(self, document: dict[str, Any], message: str = "") -> dict[str, Any]:
        """A document that came from `get` carries its version, and is refused if that is stale."""
        key = {"kind": document["kind"], "name": document["name"]}
        return self._call("PUT /definitions/{kind}/{name}", dict[str, Any], **key, body=document, message=message)

    def delete(self, kind: str, name: str, *, force: bool = False) -> None:
        self._call("DELETE /definitions/{kind}/{name}", object, kind=kind, name=name, force=force)

    def dependants(self, kind: str, name: str) -> list[Dependant]:
        return self._call("GET /definitions/{kind}/{name}/dependants", list[Dependant], kind=kind, name=name)

    def history(self, kind: str, name: str) -> list[VersionInfo]:
        return self._call("GET /definitions/{kind}/{name}/versions", list[VersionInfo], kind=kind, name=name)

    def diff(self, kind: str, name: str, old: int, new: int) -> str:
        return self._call("GET /definitions/{kind}/{name}/diff", str, kind=kind, name=name, old=old, new=new)

    def rollback(self, kind: str, name: str, version: int, message: str = "") -> Change:
        body = Rollback(version=version, message=message)
        return self._call("POST /definitions/{kind}/{name}/rollback", Change, kind=kind, name=name, body=body)

    def export(self, kind: str | None = None, name: str | None = None, *, skip_locked: bool = False) -> list[Source]:
        return self._call("GET /export", list[Source], kind=kind, name=name, skip_locked=skip_locked)

    def export_airflow(
        self, workflow: str, *, cron: str | None = None, timezone: str = "UTC", connection: str = "towpath"
    ) -> "DagFile":
        from towpath.views.airflow import DagFile, DagOptions

        body = DagOptions(cron=cron, timezone=timezone, connection=connection)
        return self._call("POST /workflows/{name}/airflow", DagFile, name=workflow, body=body)

    def encrypted(self) -> list[Encrypted]:
        return self._call("GET /encrypted", list[Encrypted])

    def unlock(self, kind: str, name: str, password: str) -> None:
        """For this client's calls, for an hour. Without it, those that need the password raise `Locked`."""
        self._keep_ticket("POST /definitions/{kind}/{name}/unlock", kind, name, Password(password=password))

    def encrypt(self, kind: str, name: str, password: str) -> None:
        """Or, after `unlock`, change its password. It stays unlocked for this client."""
        self._keep_ticket("PUT /definitions/{kind}/{name}/password", kind, name, NewPassword(password=password))

    def decrypt(self, kind: str, name: str) -> None:
        self._call("DELETE /definitions/{kind}/{name}/password", object, kind=kind, name=name)

    def lock(self) -> None:
        """Forget all that this client has unlocked."""
        self.transport.tickets.clear()

    def _keep_ticket(self, route: str, kind: str, name: str, body: Password) -> None:
        self.transport.tickets[f"{kind}/{name}"] = self._call(route, Ticket, kind=kind, name=name, body=body).ticket

    def deleted(self, kind: str) -> list[Deleted]:
        """What `rollback` can bring back."""
        return self._call("GET /library/deleted/{kind}", list[Deleted], kind=kind)

    def workflow_states(self) -> list[WorkflowState]:
        return self._call("GET /library/workflows", list[WorkflowState])

    def resource_states(self) -> list[ResourceState]:
        return self._call("GET /library/resources", list[ResourceState])

    def overview(self) -> Overview:
        return self._call("GET /overview", Overview)

    def graph(self, run: str) -> RunGraph:
        return self._call("GET /runs/{id}/graph", RunGraph, id=run)

    def services(self) -> list[ServiceSpec]:
        return self._call("GET /services", list[ServiceSpec])

    def service(self, name: str) -> ServiceSpec:
        return self._call("GET /services/{name}", ServiceSpec, name=name)

    def schema(self) -> dict[str, Any]:
        return self._call("GET /schema", dict[str, Any])

    def interface(self, workflow: str | None, sources: list[Source] | None = None) -> Interface:
        body = Target(workflow=workflow, sources=self._placed(sources or []))
        return self._call("POST /interfaces", Interface, body=body)
