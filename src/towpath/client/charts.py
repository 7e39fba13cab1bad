from towpath.client.calls import Calls
from towpath.views.charts import Chart, Dashboard


class ChartCalls(Calls):
    def charts(self, run: str) -> list[Chart]:
        return self._call("GET /runs/{id}/charts", list[Chart], id=run)

    def dashboards(self, workflow: str | None = None) -> list[Dashboard]:
        return self._call("GET /dashboards", list[Dashboard], workflow=workflow)
