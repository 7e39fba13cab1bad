"""Giving a server a cluster."""

from pathlib import Path
from typing import TYPE_CHECKING

from towpath.definitions.placement import ANY_WORKER, LOCAL, checked_placement
from towpath.errors import Invalid
from towpath.executors.cluster.executor import ClusterExecutor
from towpath.executors.cluster.settings import ClusterSettings

if TYPE_CHECKING:
    from towpath.node.node import Node


class ClusterChoice:
    """The options of `towpath serve`. Their mistakes are raised before anything starts."""

    def __init__(self, scheduler: str | None, certificates: Path | None, worker: str) -> None:
        try:
            self._worker = checked_placement(worker)
        except ValueError as error:
            raise Invalid(f"--worker: {error}.") from None
        self._settings = ClusterSettings(scheduler, certificates) if scheduler else None
        if self._settings:
            self._settings.security("server")
        elif self._worker not in (LOCAL, *ANY_WORKER):
            raise Invalid(f"--worker {worker} needs a cluster. Name its --scheduler.")

    def apply_to(self, node: "Node") -> None:
        """Before the node is opened."""
        if self._settings:
            node.executor = node.engine.executor = cluster = ClusterExecutor(node.home.path, node.spool, self._settings)
            node.engine.default_worker = self._worker
            cluster.drain(node.store.drained_workers.all())
