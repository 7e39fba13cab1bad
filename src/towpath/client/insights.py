from typing import TYPE_CHECKING

from towpath.client.calls import Calls
from towpath.views.definitions import Source
from towpath.views.runs import Target

if TYPE_CHECKING:  # Most commands need none of these.
    from towpath.definitions.attributes import Attribute
    from towpath.views.batches import Batches
    from towpath.views.charts import Chart, Dashboard
    from towpath.views.kibana import DataView
    from towpath.views.lineage import LineageNode, Relatives


class InsightCalls(Calls):
    """What the node can tell about workflows and their results."""

    def attributes(self, workflow: str | None, sources: list[Source] | None = None) -> "list[Attribute]":
        from towpath.definitions.attributes import Attribute

        body = Target(workflow=workflow, sources=self._placed(sources or []))
        return self._call("POST /attributes", list[Attribute], body=body)

    def batches(self, workflow: str, *, before: str | None = None, limit: int = 50) -> "Batches":
        from towpath.views.batches import Batches

        return self._call("GET /workflows/{name}/batches", Batches, name=workflow, before=before, limit=limit)

    def charts(self, run: str) -> "list[Chart]":
        from towpath.views.charts import Chart

        return self._call("GET /runs/{id}/charts", list[Chart], id=run)

    def dashboards(self, workflow: str | None = None) -> "list[Dashboard]":
        from towpath.views.charts import Dashboard

        return self._call("GET /dashboards", list[Dashboard], workflow=workflow)

    def data_views(self) -> "list[DataView]":
        from towpath.views.kibana import DataView

        return self._call("GET /kibana", list[DataView])

    def lineage(self) -> "list[LineageNode]":
        from towpath.views.lineage import LineageNode

        return self._call("GET /lineage", list[LineageNode])

    def relatives(self, kind: str, name: str) -> "Relatives":
        from towpath.views.lineage import Relatives

        return self._call("GET /lineage/{kind}/{name}", Relatives, kind=kind, name=name)
