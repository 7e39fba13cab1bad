from towpath.client.calls import Calls
from towpath.views.workers import Cluster, Worker


class WorkerCalls(Calls):
    def workers(self) -> Cluster:
        return self._call("GET /workers", Cluster)

    def drain_worker(self, name: str, *, wait: bool = False) -> Worker:
        return self._call("PUT /workers/{name}/drain", Worker, name=name, wait=wait)

    def resume_worker(self, name: str) -> None:
        self._call("DELETE /workers/{name}/drain", type(None), name=name)
