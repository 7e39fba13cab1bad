from typing import TYPE_CHECKING

from towpath.client.calls import Calls

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.kibana import DataView


class KibanaCalls(Calls):
    def data_views(self) -> "list[DataView]":
        from towpath.views.kibana import DataView

        return self._call("GET /kibana", list[DataView])
