"""Pools and alerts."""

import json

from towpath.definitions.alert import Alert
from towpath.errors import Conflict
from towpath.node.operation import Call, moment, operation
from towpath.triggers.alerts import Alerts, channels
from towpath.views.access import Role
from towpath.views.triggers import AlertDelivery, PoolUse


@operation("GET /pools", Role.VIEWER)
async def list_pools(call: Call) -> list[PoolUse]:
    """How full each pool is."""
    pools = ((name, call.node.engine.pool(name)) for name in call.node.library.readable("pool"))
    return [PoolUse(name=name, slots=pool.size, taken=pool.taken, waiting=pool.waiting) for name, pool in pools]


@operation("GET /deliveries", Role.VIEWER)
async def list_deliveries(call: Call) -> list[AlertDelivery]:
    """The latest 200 alerts, and whether each was delivered."""
    return [
        AlertDelivery(
            alert=each.alert,
            channel=each.channel,
            text=json.loads(each.message)["text"],
            created_at=moment(each.created_at),
            attempts=each.attempts,
            due_at=moment(each.due_at),
            state="pending" if each.due_at else "given up" if each.error else "sent",
            error=each.error,
        )
        for each in call.node.store.alerts.newest(200)
        if not call.node.store.locks.withheld("alert", each.alert)
    ]


@operation("POST /alerts/{name}/test", Role.ADMIN, status=204)
async def test_alert(call: Call, name: str) -> None:
    """Send a test message now, once."""
    node, alert = call.node, call.node.library.get("alert", name).model
    assert isinstance(alert, Alert)
    message = {
        "event": "alert.test",
        "workflow": name,
        "run": None,
        "error": None,
        "text": "This is a test.",
        "batch": None,
        "alert": name,
    }
    call.audit("test", f"alert/{name}")
    for channel in channels(alert):
        if failed := await Alerts(node.store, node.registry, node.secrets).send(alert, channel, message):
            raise Conflict(f"It was not delivered by {channel}. {failed.why}")
