"""The ticks of a `cron` or `at` trigger, and which of them still run after downtime. Pure."""

import json
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice, takewhile

from towpath.definitions.triggers import Trigger
from towpath.definitions.workflow import Workflow
from towpath.expressions import cron
from towpath.sensors import sensors

MAX_CAUGHT_UP = 1000
GRACE_SECONDS = 60.0
"""A tick that a running server reaches this late has not been missed."""
SILENCE = "silence"


def cursor_key(trigger: Trigger) -> str | None:
    if trigger.source == "change":
        return f"change {trigger.change}"
    if trigger.source in sensors():
        # Hashed, since the workflow may be encrypted. Triggers that differ in their parameters each have their own.
        asked = json.dumps([trigger.subject, trigger.params], sort_keys=True, default=str)
        return f"{trigger.source} {sha256(asked.encode()).hexdigest()}"
    return f"{trigger.source} {trigger.subject} {trigger.timezone}" if trigger.source in ("cron", "at") else None


def cursor_keys(workflow: Workflow) -> set[str]:
    return {*filter(None, map(cursor_key, workflow.triggers)), *([SILENCE] if workflow.expect_every else [])}


def ticks(trigger: Trigger, start: float, *, backwards: bool = False) -> Iterator[float]:
    if trigger.cron:
        return cron.ticks(trigger.cron, trigger.timezone, start, backwards=backwards)
    only = [cron.instant(trigger.at, trigger.timezone)] if trigger.at else []
    return (tick for tick in only if (tick < start if backwards else tick > start))


def due(trigger: Trigger, handled_until: float, now: float, up_since: float) -> tuple[list[float], bool]:
    """The ticks to run, oldest first, and whether older ones are left out."""
    if next(ticks(trigger, handled_until), now + 1) > now:
        return [], False
    newest_first = takewhile(lambda tick: tick > handled_until, ticks(trigger, int(now) + 0.999, backwards=True))
    passed = list(islice((tick for tick in newest_first if tick <= now), MAX_CAUGHT_UP + 1))
    on_time = sum(tick >= max(up_since, now - GRACE_SECONDS) for tick in passed)
    count = min({"none": on_time, "latest": on_time + 1, "all": len(passed)}[trigger.missed], MAX_CAUGHT_UP)
    return passed[:count][::-1], count < len(passed)
