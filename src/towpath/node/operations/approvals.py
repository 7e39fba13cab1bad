"""Seeing and deciding what `approve` steps ask."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from towpath.access.actor import TOWPATH
from towpath.definitions.document import AND_AUTHOR
from towpath.errors import Conflict, Forbidden, NotFound
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.node.operations.runs import find_run
from towpath.store.approvals import ApprovalRecord, Verdict
from towpath.store.runs import RunRecord
from towpath.views.access import Role
from towpath.views.approvals import Approval, Decision, StepFindings
from towpath.views.runs import Preview

_MOST_LISTED = 1000
_MOST_CALLS_REPORTED = 20


@operation("GET /approvals", Role.VIEWER)
async def list_approvals(call: Call) -> list[Approval]:
    """What awaits a decision, oldest first."""
    return [_view(call, record) for record in call.node.store.approvals.pending(_MOST_LISTED)]


@operation("GET /runs/{id}/approvals", Role.VIEWER)
async def list_approvals_of_run(call: Call, id: str) -> list[Approval]:
    """What the run and its sub-workflows have asked, decided or not."""
    return [_view(call, record) for record in _asked_within(call.node, find_run(call, id))]


@operation("GET /runs/{id}/approvals/{step}/sample", Role.DESIGNER)
async def get_approval_sample(call: Call, id: str, step: str) -> Preview:
    """The first rows of those that wait. It is gone once they are decided on."""
    node, run = call.node, find_run(call, id)
    record = node.store.approvals.get(run.id, step)
    sample = None
    if record and record.status == "pending" and record.question.sample:
        with suppress(FileNotFoundError):
            sample = await node.spool.ask(node.spool.get, record.question.sample)
    if not sample:
        raise NotFound(f"No rows wait at '{step}' in run {run.id}.")
    node.library.require_allowed(run.request.resources, [call.actor.unless_admin])
    call.audit("preview", f"workflow/{run.workflow}", f"{run.id} {step}")
    return Preview(step=step, sampled=False, **msgspec.json.decode(sample))


@operation("POST /runs/{id}/approve", Role.DESIGNER)
async def approve_run(call: Call, id: str, body: Decision | None = None) -> Approval:
    """Let the run go on. Whoever started it cannot."""
    return _decide(call, id, body or Decision(), "approved")


@operation("POST /runs/{id}/decline", Role.DESIGNER)
async def decline_run(call: Call, id: str, body: Decision | None = None) -> Approval:
    """Fail the step that waits, so that its rows go no further."""
    return _decide(call, id, body or Decision(), "declined")


def _decide(call: Call, run_id: str, decision: Decision, verdict: Verdict) -> Approval:
    node, run = call.node, find_run(call, run_id)
    asked = [each for each in _asked_within(node, run) if decision.step in (None, each.step)]
    if not (waiting := [each for each in asked if each.status == "pending"]):
        earlier = f" {asked[-1].decided_by} has {asked[-1].status} it." if asked and asked[-1].decided_by else ""
        raise Conflict(f"Run {run.id} awaits no such approval.{earlier}")
    if len(waiting) > 1:
        names = ", ".join(f"'{each.step}' of run {each.run_id}" for each in waiting[:10])
        raise Conflict(f"Several steps await a decision: {names}. Name one run and its step (--step).")
    record = waiting[0]
    asker = node.store.runs.get(record.run_id)
    if refusal := _refusal(call, record, asker):
        raise Forbidden(refusal)
    if not node.store.approvals.decide_if_pending(asker.id, record.step, verdict, call.actor.name, decision.comment):
        raise Conflict("Someone else has just decided it.")
    action = "approve" if verdict == "approved" else "decline"
    call.audit(action, f"workflow/{asker.workflow}", f"{asker.id} {record.step} {decision.comment}".strip())
    node.engine.changed(asker.id)
    return _view(call, node.store.approvals.get(asker.id, record.step) or record)


def _refusal(call: Call, record: ApprovalRecord, run: RunRecord) -> str | None:
    actor, approvers = call.actor, record.question.approvers
    starters = set(_starters(call.node, run))
    if actor.name in starters:
        return "You started this run, so someone else has to decide."
    if starters == {TOWPATH.name} and approvers is None and actor.name in _authors(call.node, run):
        return "A trigger started this run of a workflow that you saved, so someone else has to decide."
    if approvers is not None and actor.name not in approvers:
        return f"Only {', '.join(approvers)} may decide this."
    try:
        actor.require(Role.DESIGNER, "Deciding")
        call.node.library.require_allowed(run.request.resources, [actor.unless_admin])
    except Forbidden as error:
        return str(error)
    return None


def _starters(node: Node, run: RunRecord) -> Iterator[str]:
    *_, run = _with_callers(node, run)
    yield from (run.started_by, *run.request.set_off_by)
    if run.request.retry_of:
        yield from _starters(node, node.store.runs.get(run.request.retry_of))


def _authors(node: Node, run: RunRecord) -> Iterator[str]:
    """With nobody at the start of a run, those who saved its workflows are the first pair of eyes."""
    for each in _with_callers(node, run):
        if each.version and (version := node.store.definitions.version("workflow", each.workflow, each.version)):
            yield from version.author.split(AND_AUTHOR)


def _with_callers(node: Node, run: RunRecord) -> Iterator[RunRecord]:
    yield run
    if run.parent:
        yield from _with_callers(node, node.store.runs.get(run.parent))


def _asked_within(node: Node, run: RunRecord) -> list[ApprovalRecord]:
    return [
        record
        for record in node.store.approvals.of_lineage(run.request.lineage)
        if any(each.id == run.id for each in _with_callers(node, node.store.runs.get(record.run_id)))
    ]


def _findings(node: Node, run: RunRecord, *, with_calls: bool) -> Iterator[StepFindings]:
    for child in node.store.runs.children(run.id)[:_MOST_CALLS_REPORTED] if with_calls else ():
        yield from _findings(node, child, with_calls=True)
    stages = node.store.runs.stages(run.id)
    for stage in node.store.runs.plan(run.plan_id).stages:
        outcome = stages[stage.id].outcome if stage.id in stages else None
        for step in stage.steps:
            if outcome and (report := outcome.steps.get(step.id)) and report.attributes:
                yield StepFindings(step=step.id, service=step.service, attributes=report.attributes)


def _view(call: Call, record: ApprovalRecord) -> Approval:
    node, question = call.node, record.question
    run = node.store.runs.get(record.run_id)
    runs = reversed(list(_with_callers(node, run)))
    return Approval(
        run=run.id,
        step=record.step,
        workflow=run.workflow,
        version=run.version,
        started_by=run.started_by,
        audience=run.request.audience or None,
        message=question.message,
        approvers=question.approvers,
        rows=question.rows,
        reports=[found for each in runs for found in _findings(node, each, with_calls=each is run)],
        requested_at=moment(record.requested_at),
        status=record.status,
        decided_by=record.decided_by,
        decided_at=moment(record.decided_at),
        comment=record.comment,
        refusal=_refusal(call, record, run) if record.status == "pending" else None,
    )
