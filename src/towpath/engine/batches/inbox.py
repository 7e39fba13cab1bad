"""Which files wait, and which of them are whole."""

import time
from collections import deque
from typing import Any

import msgspec

from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import resolved_settings
from towpath.errors import StepError
from towpath.jobs import Arrival, InboxJob, Listing, Rules, Survey, Take

_FILES_AT_ONCE, _BYTES_AT_ONCE = 64, 32 << 20


class Inbox:
    rules: Rules

    def __init__(self, run: ActiveRun) -> None:
        self._run, self._batches, self._workflow = run, run.engine.store.batches, run.record.workflow
        self._first_seen: dict[str, float] = {}
        self._looked_at = 0.0

    async def ask(self, kind: type[InboxJob], *arguments: Any, as_in: ActiveRun | None = None) -> Any:
        run = as_in or self._run
        settings = resolved_settings(run, run.plan.step(run.plan.collects or ""))
        job: Any = kind(settings.values, settings.paths, run.record.request.lineage, *arguments)
        job.closed = run.engine.closed_files.patterns(settings.paths)
        if error := (outcome := await run.engine.executor.run(job)).error:
            raise StepError(run.mask(error), retryable=outcome.retryable or outcome.killed)
        return outcome.value

    async def is_at(self, address: str) -> bool:
        """A batch that an earlier collection has left may come from elsewhere, as with other parameters."""
        if not hasattr(self, "rules"):
            await self.survey()
        return address == self.rules.address

    async def survey(self) -> list[Arrival]:
        """The files that have not been collected as they are now."""
        self._looked_at = time.monotonic()
        listing = msgspec.convert(await self.ask(Survey), Listing)
        self.rules, now = listing.rules, time.monotonic()
        self._first_seen = {file.surface: self._first_seen.get(file.surface, now) for file in listing.files}
        known, waiting = self._batches.left_in_place(self._workflow, self.rules.address), []
        for file in listing.files:
            surface, size, digest = known.pop(file.path, ("", 0, ""))
            if surface != file.surface:
                file.before = (size, digest) if digest else None
                waiting.append(file)
        # A drive that is not mounted looks empty too.
        for path in known if listing.files and not self._run.record.request.dry_run else ():
            self._batches.note_gone(self._workflow, self.rules.address, path)
        return waiting

    def seconds_until_whole(self, file: Arrival) -> float:
        """As of the last survey."""
        if file.quiet < 0:
            return max(self.rules.settle, 0.2)
        return self.rules.settle - max(file.quiet, self._looked_at - self._first_seen[file.surface], 0)

    async def take(self, waiting: deque[Arrival]) -> list[Arrival]:
        """Some files from the front, hashed. If one has changed, it and all behind it leave `waiting`."""
        files = [waiting.popleft()]
        while waiting and len(files) < _FILES_AT_ONCE and sum(f.size for f in (*files, waiting[0])) < _BYTES_AT_ONCE:
            files.append(waiting.popleft())
        if len(taken := msgspec.convert(await self.ask(Take, files), list[Arrival])) < len(files):
            waiting.clear()
        return taken

    async def keep(self, file: Arrival, folder: str) -> str | None:
        """The key of a lasting copy, unless the file has changed."""
        spool = self._run.engine.spool
        if file.key:
            await spool.ask(spool.move, file.key, key := f"{folder}/{file.name}")
            return key
        return next((each.key for each in msgspec.convert(await self.ask(Take, [file], folder), list[Arrival])), None)
