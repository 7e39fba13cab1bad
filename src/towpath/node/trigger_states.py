"""When triggers fire next, and whatever keeps them from it."""

import time
from itertools import islice

from towpath.definitions.triggers import Trigger, Window
from towpath.expressions import cron
from towpath.node.operation import Call, moment
from towpath.store.run_locks import HIDDEN
from towpath.triggers import schedule
from towpath.triggers.windows import suspended_until
from towpath.views.triggers import TriggerState


class TriggerStates:
    """As of one moment, for one caller."""

    def __init__(self, call: Call) -> None:
        self._node, self._now = call.node, time.time()
        self._ticks: dict[tuple[object, ...], float | None] = {}
        call.node.registry.refresh()

    def of(self, workflow: str) -> list[TriggerState]:
        node, registry, states = self._node, self._node.registry, []
        if not ((armed := registry.workflows.get(workflow)) and armed.triggers):
            return []
        faults = node.automation.changes.faults if node.automation else {}
        blind = node.automation.sensing.faults if node.automation else {}
        pauser, until = registry.paused.get(workflow), suspended_until(armed.suspend, self._now)
        held = f"Paused by {pauser}." if pauser else until and f"Suspended until {cron.spelled(until, 'UTC')}."
        for trigger in armed.triggers:
            tick = None if pauser else self._next_tick(trigger, armed.suspend, until)
            watched = ("resource", trigger.change) if trigger.change else ("workflow", trigger.after or workflow)
            gone = not node.library.find(*watched) and f"The {watched[0]} '{watched[1]}' was deleted."
            place = registry.watched_by(armed, trigger)
            fault = faults.get(place.name) if place else blind.get((trigger.source, trigger.subject))
            passed = trigger.at and not tick and "Its time has passed."
            subject = trigger.subject + (f" ({trigger.timezone})" if trigger.timezone != "UTC" else "")
            if node.store.locks.withheld("workflow", workflow):
                subject = "(encrypted)"
            if fault and node.store.locks.withheld(*watched):
                fault = HIDDEN
            states.append(
                TriggerState(
                    workflow=workflow,
                    source=trigger.source,
                    subject=subject,
                    next_at=moment(tick),
                    paused=bool(pauser),
                    note=held or gone or fault or passed or None,
                )
            )
        return states

    def _next_tick(self, trigger: Trigger, suspend: list[Window], until: float | None) -> float | None:
        """Many workflows share a schedule, and the members of a group its windows."""
        if (key := (trigger.cron, trigger.at, trigger.timezone, *map(id, suspend))) not in self._ticks:
            upcoming = islice(schedule.ticks(trigger, until - 1 if until else self._now), 500)
            self._ticks[key] = next((tick for tick in upcoming if not suspended_until(suspend, tick)), None)
        return self._ticks[key]
