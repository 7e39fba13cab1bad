from typing import TYPE_CHECKING

from towpath.client.calls import Calls

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.charts import Chart, Dashboard


class ChartCalls(Calls):
    def charts(self, run: str) -> "list[Chart]":
        from towpath.views.charts import Chart

        return self._call("GET /runs/{id}/charts", list[Chart], id=run)

    def dashboards(self, workflow: str | None = None) -> "list[Dashboard]":
        from towpath.views.charts import Dashboard

        return self._call("GET /dashboards", list[Dashboard], workflow=workflow)
