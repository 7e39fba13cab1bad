from towpath.client.calls import Calls
from towpath.views.approvals import Approval, Decision
from towpath.views.runs import Preview


class ApprovalCalls(Calls):
    def approvals(self, run: str | None = None) -> list[Approval]:
        """All that await a decision, or all of one run and its sub-workflows."""
        if run is None:
            return self._call("GET /approvals", list[Approval])
        return self._call("GET /runs/{id}/approvals", list[Approval], id=run)

    def approval_sample(self, run: str, step: str) -> Preview:
        return self._call("GET /runs/{id}/approvals/{step}/sample", Preview, id=run, step=step)

    def approve(self, run: str, *, step: str | None = None, comment: str = "") -> Approval:
        return self._call("POST /runs/{id}/approve", Approval, id=run, body=Decision(step=step, comment=comment))

    def decline(self, run: str, *, step: str | None = None, comment: str = "") -> Approval:
        return self._call("POST /runs/{id}/decline", Approval, id=run, body=Decision(step=step, comment=comment))
