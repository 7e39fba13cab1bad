from collections.abc import Mapping
from typing import Any, BinaryIO

from towpath.client.runs import RunCalls
from towpath.views.definitions import Source
from towpath.views.errors import (
    Affected,
    Correction,
    Discarding,
    OpenRejects,
    RejectFilter,
    RejectPage,
    RejectSearch,
    ReplayRequest,
    Task,
)
from towpath.views.runs import Run, Upload


class ErrorCalls(RunCalls):
    """`which` stands for the keys of a `RejectFilter`."""

    def errors(self) -> list[OpenRejects]:
        return self._call("GET /errors", list[OpenRejects])

    def search_errors(self, **search: Any) -> RejectPage:
        return self._call("POST /errors/search", RejectPage, body=RejectSearch(**search))

    def rejected_file(self, id: str, file: BinaryIO) -> None:
        self.transport.download("GET /errors/{id}/file", file, id=id)

    def correct_errors(
        self,
        values: Mapping[str, str | None] | None = None,
        *,
        file: Upload | None = None,
        expect: int | None = None,
        **which: Any,
    ) -> int:
        body = Correction(which=RejectFilter(**which), expect=expect, values=dict(values or {}), file=file)
        return self._call("POST /errors/correct", Affected, body=body).count

    def discard_errors(self, comment: str = "", *, expect: int | None = None, **which: Any) -> int:
        body = Discarding(which=RejectFilter(**which), expect=expect, comment=comment)
        return self._call("POST /errors/discard", Affected, body=body).count

    def replay_errors(
        self,
        *,
        sources: list[Source] | None = None,
        anyway: bool = False,
        expect: int | None = None,
        wait: bool = False,
        **which: Any,
    ) -> list[Run]:
        body = ReplayRequest(which=RejectFilter(**which), expect=expect, anyway=anyway)
        body.sources, body.secrets = self._placed(sources or []), self._own_secrets()
        return self._call("POST /errors/replay", list[Run], body=body, wait=wait)

    def tasks(self) -> list[Task]:
        return self._call("GET /tasks", list[Task])
