from collections.abc import Mapping
from typing import Any

from towpath.client.calls import Calls
from towpath.views.resources import Reached
from towpath.views.runs import Run
from towpath.views.triggers import AlertDelivery, BackfillRequest, PoolUse, Tick, TriggerState


class TriggerCalls(Calls):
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

    def ping(self, resource: str) -> Reached:
        return self._call("POST /resources/{name}/test", Reached, name=resource)

    def test_alert(self, name: str) -> None:
        self._call("POST /alerts/{name}/test", object, name=name)
