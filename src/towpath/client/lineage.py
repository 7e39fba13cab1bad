from typing import TYPE_CHECKING

from towpath.client.calls import Calls

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.lineage import LineageNode, Relatives


class LineageCalls(Calls):
    def lineage(self) -> "list[LineageNode]":
        from towpath.views.lineage import LineageNode

        return self._call("GET /lineage", list[LineageNode])

    def relatives(self, kind: str, name: str) -> "Relatives":
        from towpath.views.lineage import Relatives

        return self._call("GET /lineage/{kind}/{name}", Relatives, kind=kind, name=name)
