from collections.abc import Mapping
from typing import Any

from towpath.client.calls import Calls
from towpath.views.deployments import Deployment, DeploymentRequest


class DeploymentCalls(Calls):
    def deploy(
        self, workflow: str, params: Mapping[str, Any] | None = None, *, wait: bool = False, restart: bool = False
    ) -> Deployment:
        body = DeploymentRequest(params=dict(params or {}), restart=restart)
        return self._call("POST /workflows/{name}/deployment", Deployment, name=workflow, body=body, wait=wait)

    def stop(self, workflow: str) -> Deployment:
        return self._call("DELETE /workflows/{name}/deployment", Deployment, name=workflow)

    def deployments(self, workflow: str | None = None) -> list[Deployment]:
        return self._call("GET /deployments", list[Deployment], workflow=workflow)
