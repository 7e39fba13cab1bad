"""Triggers: their state, pausing them, backfills, events and webhooks."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from itertools import islice, takewhile
from typing import Annotated, Any

from pydantic import Field

from towpath.definitions.triggers import EVENT_NAME, Trigger
from towpath.errors import Conflict, Forbidden, Invalid, NotFound
from towpath.expressions import cron
from towpath.jobs import Place
from towpath.node.idempotency import unique_key
from towpath.node.operation import HOOK_ROUTE, Call, operation
from towpath.node.operations.rows import take_in
from towpath.node.operations.runs import answer
from towpath.node.run_view import run_view
from towpath.node.trigger_states import TriggerStates
from towpath.planning.params import bind_params
from towpath.planning.triggers import is_reserved
from towpath.spool import work_key
from towpath.store.runs import ACTIVE, new_run_id
from towpath.triggers import schedule
from towpath.triggers.automation import Automation
from towpath.triggers.firing import Firing, digest_of
from towpath.triggers.registry import Armed
from towpath.views.access import Role
from towpath.views.runs import Run
from towpath.views.triggers import BackfillRequest, Tick, TriggerState

MAX_BACKFILL = 10_000
_ENDINGS = {
    "ndjson": "jsonl",
    "jsonl": "jsonl",
    "json": "json",
    "csv": "csv",
    "tab-sep": "tsv",
    "parquet": "parquet",
    "arrow": "arrow",
    "spreadsheetml": "xlsx",
    "xml": "xml",
    "text/": "txt",
}


def _armed(call: Call, name: str) -> Armed:
    call.node.library.get("workflow", name)
    call.node.registry.refresh()
    return call.node.registry.workflows[name]


def _require_pausable(call: Call, name: str) -> None:
    call.node.registry.refresh()
    if not call.node.library.find("instances", name):
        _armed(call, name)


def _automation(call: Call) -> Automation:
    if call.node.automation is None:
        raise Conflict("Only a server fires triggers. Start one with `towpath serve`.")
    call.node.require_open()
    with call.node.store.locks.as_node():
        call.node.automation.refresh()
    return call.node.automation


@operation("GET /triggers", Role.VIEWER)
async def list_triggers(call: Call, workflow: str | None = None) -> list[TriggerState]:
    """Every trigger, with its next time and whatever keeps it from firing."""
    states = TriggerStates(call)
    names = [_armed(call, workflow).name] if workflow else call.node.registry.workflows
    return [state for name in names for state in states.of(name)]


@operation("POST /workflows/{name}/pause", Role.OPERATOR, status=204)
async def pause(call: Call, name: str) -> None:
    """Stop its triggers, and those of a group's members. Active runs go on, and it can still be run by hand."""
    _require_pausable(call, name)
    call.node.store.triggers.pause(name, call.actor.name)
    call.audit("pause", f"workflow/{name}")
    call.node.definitions_changed()


@operation("POST /workflows/{name}/resume", Role.OPERATOR, status=204)
async def resume(call: Call, name: str) -> None:
    """Let its triggers fire again. Nothing that was due meanwhile is started."""
    registry, triggers = call.node.registry, call.node.store.triggers
    _require_pausable(call, name)
    before, own = registry.paused, triggers.paused()
    if name not in own and (group := next((each for each in own if name in registry.members_of(each)), None)):
        raise Conflict(f"'{name}' is paused with all of '{group}'. Resume that.")
    with call.node.store.atomic():
        triggers.resume(name)
        registry.refresh()
        for member in before.keys() - registry.paused.keys() - {name}:
            triggers.skip_to_now(member)
        call.audit("resume", f"workflow/{name}")
    call.node.definitions_changed()


@operation("POST /workflows/{name}/backfills", Role.OPERATOR)
async def backfill(call: Call, name: str, body: BackfillRequest) -> list[Tick]:
    """Run the past ticks of its schedule, oldest first, each with its own scheduled time."""
    node, armed = call.node, _armed(call, name)
    node.require_open()
    ticks, plan = _past_ticks(armed, body), node.store.runs.plan(node.library.plan_id(name))
    node.library.permitted_resources(plan, call.actor.unless_admin)
    if any(name in plan.params and plan.params[name].type == "file" for name in body.params):
        raise Invalid("A backfill cannot choose a `file` parameter. Set it in the trigger.")
    for trigger in {id(trigger): trigger for _, trigger in ticks}.values():
        bind_params(plan.params, trigger.params | body.params)
    earlier = node.store.runs.scheduled_between(name, ticks[0][0], ticks[-1][0]) if ticks else []
    # A run that counts as done, or else the newest, speaks for its tick.
    earlier.sort(key=lambda run: (run.status in (*ACTIVE, "completed"), run.id))
    had = {(run.scheduled_at, run.request.digest): run for run in earlier}
    shared = Counter(at for at, _ in ticks)
    had |= {(run.scheduled_at, None): run for run in earlier}
    lane, result = (f"backfill/{new_run_id()}", body.parallel), []
    with node.store.atomic():
        for at, trigger in ticks:
            run = had.get((at, digest_of(trigger) if shared[at] > 1 else None))
            chosen = not run or (run.status not in ACTIVE and (body.again or run.status != "completed"))
            if chosen and not body.preview:
                asked = trigger.model_copy(update={"params": trigger.params | body.params})
                firing = Firing(
                    armed, asked, scheduled_at=at, actor=call.actor, backfill=lane, digest=digest_of(trigger)
                )
                run = node.starter.fire(firing, strict=True)
            spelled = cron.spelled(at, trigger.timezone)
            result.append(Tick(at=spelled, chosen=chosen, run=run and run.id, status=run and run.status))
    return result


def _past_ticks(armed: Armed, asked: BackfillRequest) -> list[tuple[float, Trigger]]:
    if not (schedules := [trigger for trigger in armed.triggers if trigger.cron]):
        raise Conflict(f"'{armed.name}' has no `cron` trigger, so it has no ticks.")
    ticks: dict[tuple[float, str], Trigger] = {}
    for trigger in schedules:
        start, end = (cron.instant(text, trigger.timezone) for text in (asked.start, asked.until))
        if start >= end:
            raise Invalid("A backfill must end after it starts.")
        within = takewhile(min(end, time.time()).__gt__, schedule.ticks(trigger, start - 0.001))
        ticks |= {(tick, str(trigger.params)): trigger for tick in islice(within, MAX_BACKFILL + 1)}
        if len(ticks) > MAX_BACKFILL:
            raise Invalid(f"A backfill may have {MAX_BACKFILL:,} ticks. Do it in parts.")
    return [(key[0], ticks[key]) for key in sorted(ticks)]


@operation("POST /events/{name}", Role.OPERATOR, status=202)
async def emit(
    call: Call,
    name: Annotated[str, Field(pattern=EVENT_NAME)],
    body: dict[str, Any] | None = None,
    idempotency_key: str | None = None,
) -> list[Run]:
    """Start every workflow with this event as a trigger. The body's values go to parameters of the same names."""
    if is_reserved(name):
        raise Forbidden("Only the system sends events whose names start with `run.` or `workflow.`.")
    events, key = _automation(call).events, unique_key(call, f"event/{name}", idempotency_key)
    with call.node.store.atomic():
        started = events.emit(name, body or {}, actor=call.actor, key=key)
        call.audit("emit", f"event/{name}")
    return [run_view(call.node, record) for record in started]


@operation(HOOK_ROUTE, Role.OPERATOR, status=202)
async def receive_webhook(
    call: Call,
    name: str,
    content: AsyncIterator[bytes],
    query: dict[str, str],
    content_type: str | None = None,
    idempotency_key: str | None = None,
    wait: bool = False,
) -> Run:
    """Any body. It goes to a `file` parameter named `body`, or else to the input; the query gives parameters."""
    node, key = call.node, unique_key(call, f"hook/{name}", idempotency_key)
    if call.actor.hook not in (None, name):
        raise Forbidden(f"This token is only for the webhook '{call.actor.hook}'.")
    _listener(call, name)
    ending = next((each for part, each in _ENDINGS.items() if part in (content_type or "").lower()), "bin")
    run_id, body, is_taken = new_run_id(), None, False
    try:
        if start := await anext((chunk async for chunk in content if chunk), b""):
            body = Place(f"body.{ending}", key=(body_key := work_key(run_id, "hook", f"body.{ending}")))
            await take_in(node, body_key, content, start)
        if not (key and (record := node.store.runs.with_unique_key(key))):
            firing = Firing(*_listener(call, name), run_id, key, payload=query, body=body, actor=call.actor)
            is_taken = (record := node.starter.fire(firing, strict=True)).status in ACTIVE
    finally:
        if body and not is_taken:
            node.spool.eventually(node.spool.remove, f"runs/{run_id}")
    return await answer(node, record, wait)


def _listener(call: Call, name: str) -> tuple[Armed, Trigger]:
    registry = _automation(call).registry
    if not (found := registry.listeners("webhook", name)):
        raise NotFound(f"No workflow has the trigger `webhook: {name}`.")
    if found[0][0].name in registry.paused:
        raise Conflict("The webhook's workflow is paused. Send this again when it is resumed.")
    return found[0]
