from typing import TYPE_CHECKING

from towpath.client.calls import Calls

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.views.batches import Batches


class BatchCalls(Calls):
    def batches(self, workflow: str, *, before: str | None = None, limit: int = 50) -> "Batches":
        from towpath.views.batches import Batches

        return self._call("GET /workflows/{name}/batches", Batches, name=workflow, before=before, limit=limit)
