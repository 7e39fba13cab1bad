import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Self

from towpath.client.transport import Transport
from towpath.definitions.spec import ServiceSpec
from towpath.errors import Invalid
from towpath.views import access
from towpath.views.definitions import Application, Change, Dependant, Interface, Listed, Rollback, Source, VersionInfo
from towpath.views.runs import (
    DraftRunRequest,
    FilePlace,
    Kept,
    LogLine,
    Preview,
    PreviewRequest,
    RetryRequest,
    Run,
    RunRequest,
    Status,
    Target,
    Update,
    Upload,
)
from towpath.views.triggers import AlertDelivery, BackfillRequest, PoolUse, Tick, TriggerState

_CHUNK = 2**20


class Client:
    """Failures are raised as the errors of `towpath.errors`."""

    def __init__(self, url: str | None = None, token: str | None = None, *, transport: Transport | None = None) -> None:
        """The defaults are TOWPATH_URL and TOWPATH_TOKEN."""
        if transport is None:
            from towpath.client.http import HttpTransport

            if not (url := url or os.environ.get("TOWPATH_URL")):
                raise Invalid("Give the node's address, or set TOWPATH_URL.")
            transport = HttpTransport(url, token or os.environ.get("TOWPATH_TOKEN", ""))
        self.transport = transport
        self._call = transport.call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    # Definitions

    def apply(self, sources: list[Source], message: str = "", *, dry_run: bool = False) -> list[Change]:
        body = Application(sources=self._placed(sources), message=message, dry_run=dry_run)
        return self._call("POST /apply", list[Change], body=body)

    def definitions(self, kind: str) -> list[Listed]:
        return self._call("GET /definitions/{kind}", list[Listed], kind=kind)

    def get(self, kind: str, name: str, version: int | None = None) -> dict[str, Any]:
        return self._call("GET /definitions/{kind}/{name}", dict[str, Any], kind=kind, name=name, version=version)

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

    def export(self, kind: str | None = None, name: str | None = None) -> list[Source]:
        return self._call("GET /export", list[Source], kind=kind, name=name)

    def services(self) -> list[ServiceSpec]:
        return self._call("GET /services", list[ServiceSpec])

    def service(self, name: str) -> ServiceSpec:
        return self._call("GET /services/{name}", ServiceSpec, name=name)

    def schema(self) -> dict[str, Any]:
        return self._call("GET /schema", dict[str, Any])

    def interface(self, workflow: str | None, sources: list[Source] | None = None) -> Interface:
        body = Target(workflow=workflow, sources=self._placed(sources or []))
        return self._call("POST /interfaces", Interface, body=body)

    def _placed(self, sources: list[Source]) -> list[Source]:
        return sources if self.transport.shares_files else [each.model_copy(update={"base": None}) for each in sources]

    # Runs

    def run(
        self,
        workflow: str | None,
        params: Mapping[str, Any] | None = None,
        *,
        inputs: Mapping[str, Upload | FilePlace] | None = None,
        outputs: Mapping[str, Kept | FilePlace] | None = None,
        sources: list[Source] | None = None,
        dry_run: bool = False,
        priority: int | None = None,
        idempotency_key: str | None = None,
        wait: bool = False,
    ) -> Run:
        """Start a stored workflow, or one among `sources` without installing them. `file` makes an input."""
        asked: dict[str, Any] = {"params": _sendable(params), "inputs": inputs or {}, "outputs": outputs or {}}
        asked |= {"dry_run": dry_run, "priority": priority, "secrets": self._own_secrets()}
        if sources:
            body = DraftRunRequest(workflow=workflow, sources=self._placed(sources), **asked)
            return self._call("POST /runs", Run, body=body, wait=wait)
        options = {"name": workflow, "wait": wait, "idempotency_key": idempotency_key}
        return self._call("POST /workflows/{name}/runs", Run, body=RunRequest(**asked), **options)

    def _own_secrets(self) -> dict[str, str]:
        """A local server has another environment than this process, and a run must not depend on which does it."""
        lends = self.transport.shares_files and self.transport.outlives_command
        return {name: value for name, value in os.environ.items() if lends and name.startswith("TOWPATH_SECRET_")}

    def file(self, path: str | os.PathLike[str], name: str | None = None) -> Upload | FilePlace:
        """A file of this machine as a run's input or parameter. It is uploaded unless the node can read it itself."""
        path = Path(path)
        if self.transport.shares_files and (path.is_file() or not path.exists()):
            return FilePlace(path=str(path.absolute()), name=name)
        try:
            with path.open("rb") as file:
                return self.upload(name or path.name, file)
        except OSError as error:
            raise Invalid(f"{path}: {error.strerror}.") from None

    def upload(self, name: str, file: BinaryIO) -> Upload:
        return self._call("POST /uploads", Upload, name=name, content=iter(partial(file.read, _CHUNK), b""))

    def preview(
        self,
        workflow: str | None,
        params: Mapping[str, Any] | None = None,
        *,
        inputs: Mapping[str, Upload | FilePlace] | None = None,
        sources: list[Source] | None = None,
        step: str | None = None,
        rows: int = 20,
        sample: int = 10_000,
    ) -> Preview:
        body = PreviewRequest(workflow=workflow, params=_sendable(params), step=step, rows=rows, sample=sample)
        body.secrets = self._own_secrets()
        body.sources, body.inputs = self._placed(sources or []), dict(inputs or {})
        return self._call("POST /previews", Preview, body=body)

    def runs(
        self,
        workflow: str | None = None,
        *,
        status: Status | None = None,
        trigger: str | None = None,
        parent: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: str | None = None,
        limit: int = 50,
        steps: bool = True,
    ) -> list[Run]:
        filters = {"workflow": workflow, "status": status, "trigger": trigger, "parent": parent, "since": since}
        return self._call("GET /runs", list[Run], **filters, until=until, before=before, limit=limit, steps=steps)

    def status(self, run: str, *, wait: bool = False) -> Run:
        return self._call("GET /runs/{id}", Run, id=run, wait=wait)

    def logs(self, run: str, *, step: str | None = None, search: str | None = None) -> Iterator[LogLine]:
        after = 0
        while page := self._call("GET /runs/{id}/logs", list[LogLine], id=run, step=step, search=search, after=after):
            yield from page
            after = page[-1].line

    def follow(self, run: str, *, step: str | None = None, after: int = 0) -> Iterator[Update]:
        """The run and its new log lines, whenever something changes."""
        return self.transport.stream("GET /runs/{id}/events", Update, id=run, step=step, after=after)

    def cancel(self, run: str, *, backfill: bool = False) -> Run:
        return self._call("POST /runs/{id}/cancel", Run, id=run, backfill=backfill)

    def retry(
        self,
        run: str,
        sources: list[Source] | None = None,
        *,
        outputs: Mapping[str, Kept | FilePlace] | None = None,
        wait: bool = False,
    ) -> Run:
        body = RetryRequest(
            sources=self._placed(sources or []), outputs=dict(outputs or {}), secrets=self._own_secrets()
        )
        return self._call("POST /runs/{id}/retry", Run, id=run, body=body, wait=wait)

    def download(self, run: str, step: str, file: BinaryIO) -> None:
        self.transport.download("GET /runs/{id}/outputs/{step}", file, id=run, step=step)

    def delete_output(self, run: str, step: str) -> None:
        self._call("DELETE /runs/{id}/outputs/{step}", object, id=run, step=step)

    def rejects(self, run: str, file: BinaryIO, *, step: str | None = None) -> None:
        self.transport.download("GET /runs/{id}/rejects", file, id=run, step=step)

    # Triggers

    def triggers(self, workflow: str | None = None) -> list[TriggerState]:
        return self._call("GET /triggers", list[TriggerState], workflow=workflow)

    def pause(self, workflow: str) -> None:
        self._call("POST /workflows/{name}/pause", object, name=workflow)

    def resume(self, workflow: str) -> None:
        self._call("POST /workflows/{name}/resume", object, name=workflow)

    def backfill(self, workflow: str, request: BackfillRequest) -> list[Tick]:
        return self._call("POST /workflows/{name}/backfills", list[Tick], name=workflow, body=request)

    def emit(
        self, event: str, payload: Mapping[str, Any] | None = None, *, idempotency_key: str | None = None
    ) -> list[Run]:
        options = {"name": event, "idempotency_key": idempotency_key}
        return self._call("POST /events/{name}", list[Run], body=dict(payload or {}), **options)

    def pools(self) -> list[PoolUse]:
        return self._call("GET /pools", list[PoolUse])

    def deliveries(self) -> list[AlertDelivery]:
        return self._call("GET /deliveries", list[AlertDelivery])

    def test_alert(self, name: str) -> None:
        self._call("POST /alerts/{name}/test", object, name=name)

    # Access

    def whoami(self) -> access.Identity:
        return self._call("GET /me", access.Identity)

    def users(self) -> list[access.User]:
        return self._call("GET /users", list[access.User])

    def create_user(self, name: str, role: access.Role, password: str | None = None) -> access.User:
        return self._call("POST /users", access.User, body=access.NewUser(name=name, role=role, password=password))

    def set_role(self, name: str, role: access.Role) -> access.User:
        return self._call("PUT /users/{name}/role", access.User, name=name, body=access.RoleChange(role=role))

    def new_link(self, name: str) -> access.User:
        return self._call("POST /users/{name}/link", access.User, name=name)

    def delete_user(self, name: str) -> None:
        self._call("DELETE /users/{name}", object, name=name)

    def tokens(self) -> list[access.Token]:
        return self._call("GET /tokens", list[access.Token])

    def create_token(self, name: str, role: access.Role, expires: str | None = "90d", hook: str | None = None) -> str:
        body = access.NewToken(name=name, role=role, expires=expires, hook=hook)
        return self._call("POST /tokens", access.Token, body=body).token or ""

    def revoke_token(self, name: str) -> None:
        self._call("DELETE /tokens/{name}", object, name=name)

    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[access.AuditEntry]:
        filters = {"actor": actor, "action": action, "subject": subject, "before": before}
        return self._call("GET /audit", list[access.AuditEntry], **filters, limit=limit)

    def secrets(self) -> list[access.SecretInfo]:
        return self._call("GET /secrets", list[access.SecretInfo])

    def set_secret(self, name: str, value: str) -> None:
        self._call("PUT /secrets/{name}", object, name=name, body=access.SecretValue(value=value))

    def delete_secret(self, name: str, *, force: bool = False) -> None:
        self._call("DELETE /secrets/{name}", object, name=name, force=force)


def _sendable(params: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        name: value.path if isinstance(value, FilePlace) else value.model_dump() if isinstance(value, Upload) else value
        for name, value in (params or {}).items()
    }
