"""Firing the triggers in `towpath.sensors`. An answer is committed together with the run that it starts."""

import asyncio
import time
from contextlib import suppress

from towpath.errors import TowpathError
from towpath.sensors import Sensor, sensors
from towpath.store import Store, StoreError
from towpath.triggers.firing import Firing, Starter
from towpath.triggers.registry import Registry
from towpath.triggers.schedule import cursor_key

_PATIENCE_SECONDS = 60


class Sensing:
    def __init__(self, store: Store, registry: Registry, starter: Starter) -> None:
        self._store, self._registry, self._starter = store, registry, starter
        self._tasks: list[asyncio.Task[None]] = []
        self.faults: dict[tuple[str, str], str] = {}
        """By a trigger's source and subject, why its last look failed."""

    def stop(self) -> None:
        while self._tasks:
            self._tasks.pop().cancel()

    def reload(self) -> None:
        self.stop()
        self._tasks = [
            asyncio.create_task(self._watch(source, subject, sensor))
            for source, sensor in sensors().items()
            for subject in self._registry.subjects(source)
        ]

    async def _watch(self, source: str, subject: str, sensor: Sensor) -> None:
        with suppress(StoreError):  # The node recovers, and starts these afresh.
            while True:
                try:
                    answer = await asyncio.wait_for(sensor.look(subject), _PATIENCE_SECONDS)
                except Exception as error:
                    # A client's own words may hold an address with a password.
                    why = str(error) if isinstance(error, TowpathError) else f"It cannot look: {type(error).__name__}."
                    self.faults[source, subject] = why
                else:
                    self.faults.pop((source, subject), None)
                    self._conclude(source, subject, answer)
                await asyncio.sleep(sensor.seconds_between_looks)

    def _conclude(self, source: str, subject: str, answer: str | None) -> None:
        cursors = self._store.triggers
        for armed, trigger in self._registry.listeners(source, subject):
            key = cursor_key(trigger) or ""
            if armed.name not in self._registry.paused and answer != cursors.cursor(armed.name, key)[1]:
                with self._store.atomic():
                    if answer is not None:
                        self._starter.fire(Firing(armed, trigger))
                    cursors.advance(armed.name, key, time.time(), answer)
