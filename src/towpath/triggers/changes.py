"""Firing `change` triggers.

A worker looks at the files, so this works on network drives too, and after downtime. What counts is content that has
stopped changing. The content that a run was started for is committed with that run.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from towpath.definitions.fields import seconds
from towpath.definitions.triggers import Trigger
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.errors import TowpathError
from towpath.jobs import Look, Sight
from towpath.triggers.firing import Firing, Starter
from towpath.triggers.polling import Poller
from towpath.triggers.registry import Armed, Registry
from towpath.triggers.schedule import cursor_key
from towpath.triggers.watched import Watched

_REMEMBERED_PUBLICATIONS = 10_000
_GLANCE_SECONDS, _RETRY_SECONDS = 20, 300
_REMOTE_CLOCK_LAG = 300
_FILE_CLOCK_LAG = 0.02
"""The kernel stamps files from a coarse clock."""


@dataclass
class _Watch:
    surface: str
    since: float
    handled_for: set[str] = field(default_factory=set)


class Changes:
    def __init__(self, engine: Engine, registry: Registry, starter: Starter) -> None:
        self._engine, self._registry, self._starter = engine, registry, starter
        self._watches: dict[str, _Watch] = {}
        self._published: dict[str, tuple[float, list[str]]] = {}
        self._stalled: dict[str, str] = {}
        self._unresolved: dict[str, str] = {}
        self._pollers: dict[str, Poller] = {}
        self._retry_at = 0.0
        engine.before_publish.append(self._look_before)
        engine.on_publish.append(self._note_publication)

    @property
    def faults(self) -> dict[str, str]:
        """By the name of what is watched, why it cannot be watched just now."""
        remote = {name: poller.fault for name, poller in self._pollers.items() if poller.fault}
        return self._stalled | self._unresolved | remote

    def stop(self) -> None:
        while self._pollers:
            self._pollers.popitem()[1].stop()

    def reload(self) -> None:
        self.stop()
        self._stalled.clear()
        for watch in self._watches.values():
            watch.handled_for.clear()

    def _note_publication(self, run: ActiveRun, paths: list[str]) -> None:
        causes = [*run.record.request.causes, run.record.workflow] if run.record.version else []
        for path in paths:
            self._published.pop(path, None)
            self._published[path] = time.time(), causes
        while len(self._published) > _REMEMBERED_PUBLICATIONS:
            del self._published[next(iter(self._published))]
        # What this look finds is the run's doing, and whatever differs from it later is not.
        for name, poller in self._covering(paths):
            poller.hurry()
            self._poll_again(name)

    async def _look_before(self, paths: list[str]) -> None:
        """In a table, an outside change since the last look could not be told from the rows that a run adds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GLANCE_SECONDS):
                for name, poller in self._covering(paths):
                    if poller.sight and not poller.sight.settles:
                        await poller.idle()
                        poller.hurry()
                        self._poll_again(name)
                        await poller.idle()
                        self._poll_again(name)

    def _covering(self, paths: list[str]) -> list[tuple[str, Poller]]:
        return [(name, poller) for name, poller in self._pollers.items() if any(map(poller.covers, paths))]

    def _poll_again(self, name: str) -> None:
        if name in self._pollers and (watched := self._registry.watched.get(name)):
            self._poll(watched)

    async def look(self) -> None:
        paths, self._unresolved = {}, {}
        for name, watched in self._registry.watched.items():
            if not watched.is_local:
                self._poll(watched)
                continue
            try:
                paths[name] = watched.path(self._engine)
            except TowpathError as error:
                self._unresolved[name] = str(error)
        sights = await self._surfaces(paths) if paths else {}
        known, self._watches, now = self._watches, {}, time.monotonic()
        for name, sight in sights.items():
            same = name in known and known[name].surface == sight.surface
            self._watches[name] = known[name] if same else _Watch(sight.surface, now)
        for name, watch in self._watches.items():
            for armed, trigger in self._registry.listeners("change", name):
                if armed.name in watch.handled_for or armed.name in self._registry.paused:
                    continue
                if armed.collects:
                    self._start_collecting(armed, trigger, sights[name], watch.handled_for)
                elif now - watch.since >= seconds(trigger.settle):
                    await self._handle(armed, trigger, paths[name], watch)

    def _start_collecting(self, armed: Armed, trigger: Trigger, sight: Sight, handled_for: set[str]) -> None:
        """A busy folder is never quiet. The run tells which files are new and whole, and vanishes if none is."""
        if not self._starter.active(armed.name) and self._registry.workflows.get(armed.name) is armed:
            if sight.found:
                with self._engine.store.atomic():
                    self._starter.fire(Firing(armed, trigger))
            handled_for.add(armed.name)

    def _poll(self, watched: Watched) -> None:
        if (name := watched.name) not in self._pollers:
            self._pollers[name] = Poller(self._engine, watched)
        poller, listeners = self._pollers[name], self._registry.listeners("change", name)
        active = [(armed, trigger) for armed, trigger in listeners if armed.name not in self._registry.paused]
        if not active:
            return
        for armed, trigger in active:
            if not poller.sight or armed.name in poller.handled_for:
                continue
            if armed.collects:
                self._start_collecting(armed, trigger, poller.sight, poller.handled_for)
            elif poller.has_settled(seconds(trigger.settle)):
                until, content = self._cursor(armed, trigger)
                if poller.seen_at < until:
                    continue  # It was resumed after this look.
                touched = {place: when for place, when in poller.sight.touched.items() if not when or when > until}
                # Another system's clock is not ours, so a publication since the last quiet look counts as the cause.
                quiet = max(until, poller.quiet_until)
                own = [place for place in poller.sight.touched if self._published.get(place, (0.0,))[0] > quiet]
                causes = self._causes(dict.fromkeys([*touched, *own], quiet))
                self._conclude(armed, trigger, replace(poller.sight, touched=touched), content, poller.seen_at, causes)
                poller.handled_for.add(armed.name)
        poller.look_if_due(
            [seconds(trigger.settle) for _, trigger in active],
            lambda: min(self._cursor(*each)[0] for each in active) - _REMOTE_CLOCK_LAG,
        )

    def _cursor(self, armed: Armed, trigger: Trigger) -> tuple[float, str | None]:
        return self._engine.store.triggers.cursor(armed.name, cursor_key(trigger) or "")

    async def _surfaces(self, paths: dict[str, str]) -> dict[str, Sight]:
        """In one job. If that fails, as on a stalled drive, in one each, and the culprit is left alone for a while."""
        if time.monotonic() > self._retry_at:
            self._stalled.clear()
        names = [name for name in paths if name not in self._stalled]
        if sights := await self._glance([paths[name] for name in names]):
            return dict(zip(names, sights, strict=True))
        alone = dict(zip(names, await asyncio.gather(*(self._glance([paths[name]]) for name in names)), strict=True))
        for name in (name for name, found in alone.items() if not found):
            self._stalled[name] = "Its files cannot be looked at."
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        return {name: found[0] for name, found in alone.items() if found}

    async def _glance(self, paths: list[str]) -> list[Sight]:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._look(Look(paths)), _GLANCE_SECONDS)
        return []

    async def _look(self, job: Look) -> list[Sight]:
        return msgspec.convert((await self._engine.executor.run(job)).value or [], list[Sight])

    async def _handle(self, armed: Armed, trigger: Trigger, path: str, watch: _Watch) -> None:
        started = time.time()
        cursor = handled_until, content = self._cursor(armed, trigger)
        sights = await self._look(Look([path], read=True, since=handled_until - _FILE_CLOCK_LAG * bool(content)))
        if [sight.surface for sight in sights] != [watch.surface]:
            return
        if self._registry.workflows.get(armed.name) is not armed or self._cursor(armed, trigger) != cursor:
            return  # It was edited or resumed meanwhile. The next look starts afresh.
        self._conclude(armed, trigger, sights[0], content, started, self._causes(sights[0].touched))
        watch.handled_for.add(armed.name)

    def _conclude(
        self, armed: Armed, trigger: Trigger, sight: Sight, content: str | None, seen_at: float, causes: list[str]
    ) -> None:
        store = self._engine.store
        # With nothing to compare with, only what changed after the trigger was made is news.
        changed = sight.content not in ("", content) and (content is not None or any(sight.touched.values()))
        waiting = any(
            r.record.trigger == "change" and not r.record.started_at for r in self._starter.active(armed.name)
        )
        with store.atomic():
            if changed and not (waiting and len([each for each in armed.triggers if each.change]) == 1):
                self._starter.fire(Firing(armed, trigger, causes=causes))
            if sight.content != content:
                store.triggers.advance(armed.name, cursor_key(trigger) or "", seen_at, sight.content)

    def _causes(self, touched: dict[str, float]) -> list[str]:
        """The workflows that led to the change, if runs published all of it."""
        published = [(self._published.get(path, (0.0, [])), when) for path, when in touched.items()]
        if any(when > at for (at, _), when in published):
            return []
        return list(dict.fromkeys(name for (_, causes), _ in published for name in causes))
