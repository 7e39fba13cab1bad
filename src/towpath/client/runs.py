import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from towpath.client.calls import Calls
from towpath.errors import Invalid
from towpath.views.definitions import Source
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
    Update,
    Upload,
)

_CHUNK = 2**20


class RunCalls(Calls):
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
        own = {k: v for k, v in os.environ.items() if lends and k.startswith(("TOWPATH_SECRET_", "TOWPATH_REF"))}
        if files := own.get("TOWPATH_REFS"):
            paths = (os.path.abspath(os.path.expanduser(each)) for each in files.split(os.pathsep) if each)
            own["TOWPATH_REFS"] = os.pathsep.join(paths)
        return own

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


def _sendable(params: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        name: value.path if isinstance(value, FilePlace) else value.model_dump() if isinstance(value, Upload) else value
        for name, value in (params or {}).items()
    }
