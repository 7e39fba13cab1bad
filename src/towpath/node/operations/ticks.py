"""The ticks of a scheduler outside Towpath."""

from towpath.definitions.triggers import Trigger
from towpath.errors import Conflict, Invalid
from towpath.expressions import cron
from towpath.node.operation import Call, operation
from towpath.node.operations.runs import answer, refuse_deployment
from towpath.planning.params import bind_params
from towpath.triggers.firing import Firing
from towpath.views.access import Role
from towpath.views.runs import Run, RunRequest, TickRequest

ONE_SCHEDULER = (
    "Towpath schedules '{}' itself, so it would run twice. Remove its `cron` trigger, or the other schedule."
)


def has_own_cron(call: Call, name: str) -> bool:
    call.node.library.get("workflow", name)
    call.node.registry.refresh()
    return any(trigger.cron for trigger in call.node.registry.workflows[name].triggers)


@operation("POST /workflows/{name}/ticks", Role.OPERATOR, status=201)
async def tick(call: Call, name: str, body: TickRequest, wait: bool = False) -> Run:
    """Run a tick of your own scheduler. One that has a run already, whoever fired it, gives that run.

    Pauses and suspension windows skip it, as they do a `cron` trigger's. A workflow that has one refuses it.
    """
    node, at = call.node, body.scheduled_at.timestamp()
    prefix = f"tick/{name}/{at}/"  # The clock's own keys start like this.
    same_time = node.store.runs.scheduled_between(name, at, at)
    if not (record := next((run for run in same_time if (run.unique_key or "").startswith(prefix)), None)):
        if has_own_cron(call, name):
            raise Conflict(ONE_SCHEDULER.format(name))
        node.require_open()
        cron.zone(body.timezone)
        plan = node.store.runs.plan(node.library.plan_id(name))
        refuse_deployment(plan, RunRequest())
        if any(plan.params[key].type == "file" for key in plan.params.keys() & body.params):
            raise Invalid("A tick cannot choose a `file` parameter. Give it a default.")
        bind_params(plan.params, body.params)
        trigger = Trigger(cron="", timezone=body.timezone)
        firing = Firing(
            node.registry.workflows[name], trigger, key=prefix, scheduled_at=at, payload=body.params, actor=call.actor
        )
        with node.store.atomic():
            record = node.starter.fire(firing, strict=True)
    return await answer(node, record, wait)
