"""Firing `change` triggers.

A worker looks at the files, so this works on network drives too, and after downtime. What counts is content that has
stopped changing. The content that a run was started for is committed with that run.
"""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from towpath.definitions.fields import seconds
from towpath.definitions.triggers import Trigger
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.jobs import Look, Sight
from towpath.triggers.firing import Firing, Starter
from towpath.triggers.registry import Armed, Library, Registry
from towpath.triggers.schedule import cursor_key

_REMEMBERED_PUBLICATIONS = 10_000
_GLANCE_SECONDS, _RETRY_SECONDS = 20, 300
_FILE_CLOCK_LAG = 0.02
"""The kernel stamps files from a coarse clock."""


@dataclass
class _Watch:
    surface: str
    since: float
    handled_for: set[str] = field(default_factory=set)


class Changes:
    def __init__(self, engine: Engine, library: Library, registry: Registry, starter: Starter) -> None:
        self._engine, self._library, self._registry, self._starter = engine, library, registry, starter
        self._watches: dict[str, _Watch] = {}
        self._published: dict[str, tuple[float, list[str]]] = {}
        self.faults: dict[str, str] = {}
        self._retry_at = 0.0
        engine.on_publish.append(self._note_publication)

    def reload(self) -> None:
        self.faults.clear()
        for watch in self._watches.values():
            watch.handled_for.clear()

    def _note_publication(self, run: ActiveRun, paths: list[str]) -> None:
        causes = [*run.record.request.causes, run.record.workflow] if run.record.version else []
        for path in paths:
            self._published.pop(path, None)
            self._published[path] = time.time(), causes
        while len(self._published) > _REMEMBERED_PUBLICATIONS:
            del self._published[next(iter(self._published))]

    async def look(self) -> None:
        resources = ((name, self._library.find("resource", name)) for name in self._registry.subjects("change"))
        paths = {name: os.path.join(r.base, os.path.expanduser(str(r.data["path"]))) for name, r in resources if r}
        sights = await self._surfaces(paths) if paths else {}
        known, self._watches, now = self._watches, {}, time.monotonic()
        for name, sight in sights.items():
            same = name in known and known[name].surface == sight.surface
            self._watches[name] = known[name] if same else _Watch(sight.surface, now)
        for name, watch in self._watches.items():
            for armed, trigger in self._registry.listeners("change", name):
                settled = now - watch.since >= seconds(trigger.settle)
                if settled and armed.name not in watch.handled_for and armed.name not in self._registry.paused:
                    await self._handle(armed, trigger, paths[name], watch)

    async def _surfaces(self, paths: dict[str, str]) -> dict[str, Sight]:
        """In one job. If that fails, as on a stalled drive, in one each, and the culprit is left alone for a while."""
        if time.monotonic() > self._retry_at:
            self.faults.clear()
        names = [name for name in paths if name not in self.faults]
        if sights := await self._glance([paths[name] for name in names]):
            return dict(zip(names, sights, strict=True))
        alone = dict(zip(names, await asyncio.gather(*(self._glance([paths[name]]) for name in names)), strict=True))
        for name in (name for name, found in alone.items() if not found):
            self.faults[name], self._retry_at = "Its files cannot be looked at.", time.monotonic() + _RETRY_SECONDS
        return {name: found[0] for name, found in alone.items() if found}

    async def _glance(self, paths: list[str]) -> list[Sight]:
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._look(Look(paths)), _GLANCE_SECONDS)
        return []

    async def _look(self, job: Look) -> list[Sight]:
        return msgspec.convert((await self._engine.executor.run(job)).value or [], list[Sight])

    async def _handle(self, armed: Armed, trigger: Trigger, path: str, watch: _Watch) -> None:
        store, key, started = self._engine.store, cursor_key(trigger) or "", time.time()
        cursor = handled_until, content = store.triggers.cursor(armed.name, key)
        sights = await self._look(Look([path], read=True, since=handled_until - _FILE_CLOCK_LAG * bool(content)))
        if [sight.surface for sight in sights] != [watch.surface]:
            return
        if self._registry.workflows.get(armed.name) is not armed or store.triggers.cursor(armed.name, key) != cursor:
            return  # It was edited or resumed meanwhile. The next look starts afresh.
        sight = sights[0]
        # With nothing to compare with, only what changed after the trigger was made is news.
        changed = sight.content not in ("", content) and (content is not None or bool(sight.touched))
        waiting = any(
            r.record.trigger == "change" and not r.record.started_at for r in self._starter.active(armed.name)
        )
        with store.atomic():
            if changed and not (waiting and len([each for each in armed.triggers if each.change]) == 1):
                self._starter.fire(Firing(armed, trigger, causes=self._causes(sight)))
            if sight.content != content:
                store.triggers.advance(armed.name, key, started, sight.content)
        watch.handled_for.add(armed.name)

    def _causes(self, sight: Sight) -> list[str]:
        """The workflows that led to the change, if runs published all of it."""
        published = [(self._published.get(path, (0.0, [])), when) for path, when in sight.touched.items()]
        if any(when > at for (at, _), when in published):
            return []
        return list(dict.fromkeys(name for (_, causes), _ in published for name in causes))
