"""Firing `cron` and `at` triggers. A tick and the cursor that passes it are committed together."""

import time

from towpath.definitions.triggers import Trigger
from towpath.store import Store
from towpath.triggers import schedule
from towpath.triggers.firing import Firing, Starter, digest_of
from towpath.triggers.registry import Armed, Registry


class Clock:
    def __init__(self, store: Store, registry: Registry, starter: Starter) -> None:
        self._store, self._registry, self._starter = store, registry, starter
        self.up_since = time.time()
        self._next: dict[str, tuple[Armed, float]] = {}
        self.next_tick = float("inf")

    def reload(self) -> None:
        known, paused = self._next, self._registry.paused
        self._next = {
            name: known[name] if name in known and known[name][0] is armed else (armed, self._first_tick(armed))
            for name, armed in self._registry.workflows.items()
            if name not in paused and armed.triggers
        }
        self.next_tick = min((tick for _, tick in self._next.values()), default=float("inf"))

    def fire_due(self, now: float) -> None:
        if now < self.next_tick:
            return
        for name, (armed, tick) in self._next.items():
            if tick <= now:
                with self._store.atomic():
                    self._fire(armed, now)
                self._next[name] = armed, self._first_tick(armed)
        self.next_tick = min(tick for _, tick in self._next.values())

    def _timed(self, armed: Armed) -> list[tuple[Trigger, str, float]]:
        keys = ((each, schedule.cursor_key(each) or "") for each in armed.triggers if each.source in ("cron", "at"))
        return [(trigger, key, self._store.triggers.cursor(armed.name, key)[0]) for trigger, key in keys]

    def _first_tick(self, armed: Armed) -> float:
        upcoming = (next(schedule.ticks(trigger, cursor), None) for trigger, _, cursor in self._timed(armed))
        return min(filter(None, upcoming), default=float("inf"))

    def _fire(self, armed: Armed, now: float) -> None:
        for trigger, key, cursor in self._timed(armed):
            ticks, left_out = schedule.due(trigger, cursor, now, self.up_since)
            if left_out:
                note = f"This and later ticks passed while the server was down, and `missed` is {trigger.missed}."
                self._tick(armed, trigger, next(schedule.ticks(trigger, cursor)), note)
            for tick in ticks:
                self._tick(armed, trigger, tick, None)
            self._store.triggers.advance(armed.name, key, now)

    def _tick(self, armed: Armed, trigger: Trigger, tick: float, note: str | None) -> None:
        asked = digest_of(trigger)
        key = f"tick/{armed.name}/{tick}/{asked}"
        self._starter.fire(Firing(armed, trigger, key=key, digest=asked, scheduled_at=tick, note=note))
