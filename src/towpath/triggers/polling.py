"""Looking at a resource on another system now and then, without holding up any other."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Any

import msgspec

from towpath.definitions.fields import seconds
from towpath.engine.engine import Engine
from towpath.engine.probing import probe
from towpath.errors import TowpathError
from towpath.jobs import Poll, Sight
from towpath.planning.catalog import interface_schemas
from towpath.triggers.watched import Watched


class Poller:
    def __init__(self, engine: Engine, watched: Watched) -> None:
        self._engine, self._watched, resource = engine, watched, watched.resource
        usual = interface_schemas()[resource.data["interface"]]["properties"]["poll"]["default"]
        self._interval = seconds(str(resource.data.get("poll"))) or seconds(usual)
        self._task: asyncio.Task[None] | None = None
        self._last_try = self._first_seen = self._last_seen = float("-inf")
        self._hurried = False
        self.sight: Sight | None = None
        self.seen_at = 0.0
        """When the look that gave `sight` began."""
        self.quiet_until = 0.0
        """When the last look began that found something else than `sight`."""
        self.fault = ""
        self.handled_for: set[str] = set()

    def has_settled(self, settle: float) -> bool:
        return bool(self.sight and (not self.sight.settles or self._last_seen - self._first_seen >= settle))

    def covers(self, place: str) -> bool:
        """Whether a write there may change what it sees."""
        if not self.sight:
            return False
        fixed, *wild = re.split(r"[*?\[]", self.sight.address) if self.sight.settles else [self.sight.address]
        return place.startswith(fixed) if wild else place == fixed

    def hurry(self) -> None:
        """The next look is due now. One that is under way began too early to count."""
        self._hurried = True

    async def idle(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    def look_if_due(self, settles: list[float], since: Callable[[], float]) -> None:
        """Something new is looked at again once it may have settled, rather than a whole interval later."""
        waits = [each for each in settles if self.sight and not self.fault and not self.has_settled(each)]
        due = min([self._last_try + self._interval, *(self._first_seen + each for each in waits)])
        if (self._hurried or time.monotonic() >= due) and (self._task is None or self._task.done()):
            self._hurried = False
            self._task = asyncio.create_task(self._look(since()))

    async def _look(self, since: float) -> None:
        began = time.time()

        def job(settings: dict[str, Any]) -> Poll:
            self._interval = seconds(str(settings["resource"].get("poll"))) or self._interval  # It may be a reference.
            return Poll(settings, since)

        try:
            found = await probe(self._engine, self._watched.resource, job, self._watched.params)
            sight = msgspec.convert(found, Sight)
        except TowpathError as error:
            self.fault = str(error)
            return
        finally:
            self._last_try = time.monotonic()
        if not self.sight or sight.surface != self.sight.surface:
            self._first_seen, self.quiet_until = self._last_try, self.seen_at
            self.handled_for.clear()
        self.sight, self.seen_at, self.fault, self._last_seen = sight, began, "", self._last_try

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
