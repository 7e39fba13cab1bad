import os
from typing import Self

from towpath.client.access import AccessCalls
from towpath.client.approvals import ApprovalCalls
from towpath.client.catalogue import CatalogueCalls
from towpath.client.definitions import DefinitionCalls
from towpath.client.deployments import DeploymentCalls
from towpath.client.errors import ErrorCalls
from towpath.client.groups import GroupCalls
from towpath.client.insights import InsightCalls
from towpath.client.maintenance import MaintenanceCalls
from towpath.client.sharing import SharingCalls
from towpath.client.testing import TestCalls
from towpath.client.transport import Transport
from towpath.client.triggers import TriggerCalls
from towpath.client.workers import WorkerCalls
from towpath.errors import Invalid


class Client(
    ErrorCalls,
    InsightCalls,
    DefinitionCalls,
    CatalogueCalls,
    TestCalls,
    ApprovalCalls,
    DeploymentCalls,
    GroupCalls,
    MaintenanceCalls,
    SharingCalls,
    TriggerCalls,
    WorkerCalls,
    AccessCalls,
):
    """Failures are raised as the errors of `towpath.errors`."""

    def __init__(self, url: str | None = None, token: str | None = None, *, transport: Transport | None = None) -> None:
        """The defaults are TOWPATH_URL and TOWPATH_TOKEN."""
        if transport is None:
            from towpath.client.http import HttpTransport

            if not (url := url or os.environ.get("TOWPATH_URL")):
                raise Invalid("Give the node's address, or set TOWPATH_URL.")
            transport = HttpTransport(url, token or os.environ.get("TOWPATH_TOKEN", ""))
        super().__init__(transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()
