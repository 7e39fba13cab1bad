"""All triggers of a node, and the loops that drive them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from towpath.engine.engine import Engine
from towpath.store import StoreError
from towpath.triggers.alerts import Alerts
from towpath.triggers.changes import Changes
from towpath.triggers.clock import Clock
from towpath.triggers.events import Events
from towpath.triggers.firing import Starter
from towpath.triggers.monitor import Monitor
from towpath.triggers.registry import Library, Registry
from towpath.triggers.sensing import Sensing

ROUND_SECONDS = 0.5

log = logging.getLogger(__name__)


class Automation:
    def __init__(self, engine: Engine, library: Library, registry: Registry, starter: Starter) -> None:
        self._engine, self.registry, self.starter = engine, registry, starter
        self.alerts = Alerts(engine.store, self.registry, engine.secrets)
        self.events = Events(engine, self.registry, self.starter, self.alerts)
        self._clock = Clock(engine.store, self.registry, self.starter)
        self.changes = Changes(engine, self.registry, self.starter)
        self.sensing = Sensing(engine.store, self.registry, self.starter)
        self._monitor = Monitor(engine, self.registry, self.events)
        self._loaded: object = None
        self._loops: list[asyncio.Task[None]] = []

    def refresh(self) -> None:
        self.registry.refresh()
        if self._loaded is not self.registry.workflows:
            self._loaded = self.registry.workflows
            for part in (self._clock, self.changes, self.sensing, self._monitor):
                part.reload()
            self._engine.reconsider_holds()

    def start(self) -> None:
        self.registry.forget()
        self.refresh()
        self._loops = [asyncio.create_task(self._repeat(each)) for each in (self._keep_time, self._watch_files)]

    def stop(self) -> None:
        self.alerts.stop()
        self.changes.stop()
        self.sensing.stop()
        for loop in self._loops:
            loop.cancel()

    async def _repeat(self, work: Callable[[], Awaitable[float]]) -> None:
        while True:
            pause = ROUND_SECONDS
            try:
                with suppress(StoreError):  # The node recovers, and starts these loops afresh.
                    pause = await work()
            except Exception:
                log.exception("A trigger met a fault in Towpath")
            await asyncio.sleep(pause)

    async def _keep_time(self) -> float:
        self.refresh()
        self._clock.fire_due(time.time())
        self._monitor.check(time.time())
        self.alerts.send_due()
        return min(max(self._clock.next_tick - time.time(), 0.001), ROUND_SECONDS)

    async def _watch_files(self) -> float:
        since = time.monotonic()
        await self.changes.look()
        # Many files take long to look at, and that must not keep a core busy.
        return (
            min(max(ROUND_SECONDS, 20 * (time.monotonic() - since)), 5)
            if self.registry.subjects("change")
            else ROUND_SECONDS
        )
