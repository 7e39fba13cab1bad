"""Carrying out what batches have committed: outputs first, then the source, and batch after batch."""

import asyncio
import os
import re
from collections import deque
from itertools import takewhile

from msgspec.structs import replace

from towpath.engine.batches.flight import Flight
from towpath.engine.batches.inbox import Inbox
from towpath.engine.context import ActiveRun
from towpath.engine.publishing import deliver
from towpath.engine.stage_jobs import UnusableSettings
from towpath.errors import OUTPUT_GONE, StepError, absent_folder
from towpath.jobs import Log, Outcome, Remainder, Settle, Staged
from towpath.store.runs import LostRun

_GATHERING_SECONDS = 0.02
"""While more batches are coming, they share a commit, a job and the syncs of their folders."""
_STAGED_IS_GONE = re.compile("removed what was staged for|is gone from the spool")


class LostOutputs(StepError):
    """They have committed, were never published, and are no longer where they were staged."""

    def __init__(self, remainder: Remainder, staged: list[Staged]) -> None:
        super().__init__(f"{staged[0].path}: {OUTPUT_GONE}", retryable=True)
        self.remainder, self.staged = remainder, staged


class Publisher:
    def __init__(self, run: ActiveRun, inbox: Inbox) -> None:
        self._run, self._engine, self._inbox = run, run.engine, inbox
        self.pending: deque[tuple[Remainder, Flight | None]] = deque()
        self.expects_more = False
        self.failure: StepError | None = None
        self._task: asyncio.Task[None] | None = None

    def add(self, remainder: Remainder, flight: Flight | None) -> None:
        self.pending.append((remainder, flight))
        if not (self.failure or (self._task and not self._task.done())):
            self._task = asyncio.create_task(self._work(repeat=False))

    def will_write(self, file: Staged) -> bool:
        return not file.adds and any(each.path == file.path for batch, _ in self.pending for each in batch.staged)

    async def drain(self) -> None:
        """After a failure or a restart, this tries again."""
        self.expects_more = False
        if self.pending and (not self._task or self._task.done()):
            self.failure, self._task = None, asyncio.create_task(self._work(repeat=True))
        if self._task:
            await asyncio.shield(self._task)
        if self.failure:
            raise self.failure

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _work(self, *, repeat: bool) -> None:
        try:
            while self.pending:
                if self.expects_more:
                    await asyncio.sleep(_GATHERING_SECONDS)
                await self._finish(self._next_group(), repeat)
        except LostOutputs as error:
            self.failure = error
        except StepError as error:
            self.failure = StepError(f"A file has committed, and cannot be finished yet. {error}", retryable=True)

    def _next_group(self) -> list[tuple[Remainder, Flight | None]]:
        first, *others = self.pending
        return [first, *takewhile(lambda each: not _is_remote(each[0]) and each[0].address == first[0].address, others)]

    async def _finish(self, group: list[tuple[Remainder, Flight | None]], repeat: bool) -> None:
        engine, workflow = self._engine, self._run.record.workflow
        for prepare in engine.before_publish:
            await prepare([each.path for remainder, _ in group for each in remainder.staged])
        if _is_remote(group[0][0]):
            await self._deliver(*group[0])
        gone = await self._publish_files([remainder for remainder, _ in group], repeat)
        for remainder, flight in group:
            if remainder.source and remainder.source.path in gone:
                engine.store.batches.note_gone(workflow, remainder.address, remainder.source.path)
            engine.store.batches.finish(remainder.run)
            self.pending.popleft()
            written = [*remainder.delivered, *remainder.staged]
            published = [each.path for each in written]
            for listener in engine.on_publish:
                listener(self._run, published)
            for each in written:
                (flight.run if flight else self._run).log(Log(f"Published {each.path}.", each.step))
            if flight:
                flight.release(Outcome(published=published))

    async def _publish_files(self, batches: list[Remainder], repeat: bool) -> set[str]:
        """A rename leaves no trace once the file has been fetched. So the store notes which ones may have happened."""
        files = [each for batch in batches for each in batch.staged if not each.remote]
        tried, missing = {each for batch in batches for each in batch.tried}, await asyncio.to_thread(_missing, files)
        for batch in batches:
            if lost := [each for each in batch.staged if each.temporary in missing - tried]:
                raise LostOutputs(batch, lost)
        await self._note_tried(batches, tried | {each.temporary for each in files})
        try:
            gone = await self._settle(batches, repeat)
        except StepError as error:
            if not str(error).endswith(OUTPUT_GONE):  # Then nothing was renamed.
                tried |= {each.temporary for each in files}
                tried -= await asyncio.to_thread(_waiting, files)
            await self._note_tried(batches, tried)
            raise
        for each in (each for each in files if each.temporary in missing):
            if not await asyncio.to_thread(os.path.lexists, each.path):
                what = f"An earlier attempt was publishing {each.path}, which is not there now."
                self._run.log(Log(f"{what} It counts as published and fetched.", each.step, "warning"))
        return gone

    async def _note_tried(self, batches: list[Remainder], tried: set[str]) -> None:
        store = self._engine.store
        for batch in batches:
            if (now := [each.temporary for each in batch.staged if each.temporary in tried]) != batch.tried:
                batch.tried = now
                store.batches.update(batch)
        await store.durable()
        if not store.batches.is_unfinished(batches[-1].run):
            raise LostRun(self._run.record.id)  # The store has just failed, and lost that commit.

    async def _settle(self, batches: list[Remainder], repeat: bool) -> set[str]:
        """A source is put away as its inbox now asks, so that a wrong `archive` can be mended."""
        if await self._inbox.is_at(batches[0].address):
            return await self._ask(batches, repeat)
        try:
            return await self._ask(batches, repeat, self._engine.recalled(batches[0].run))
        except (StepError, UnusableSettings) as error:
            # That inbox may be gone for good, and must not hold up this one.
            await self._ask([replace(each, source=None) for each in batches], repeat=True)
            self._run.log(Log(f"Files that are done stay in {batches[0].address}. {error}", level="warning"))
            return set()

    async def _ask(self, batches: list[Remainder], repeat: bool, as_in: ActiveRun | None = None) -> set[str]:
        return set(await self._inbox.ask(Settle, batches, repeat, as_in=as_in))

    async def _deliver(self, remainder: Remainder, flight: Flight | None) -> None:
        run = flight.run if flight else self._engine.recalled(remainder.run)
        for staged in (each for each in remainder.staged if each.remote):
            tried = set(remainder.tried)
            await self._note_tried([remainder], tried | {staged.temporary})
            async with self._engine.destination(staged.path):
                error = (await deliver(run, staged, repeat=staged.temporary in tried)).error
            if error and _STAGED_IS_GONE.search(error):
                await self._note_tried([remainder], tried)
                raise LostOutputs(remainder, [staged])
            if error:
                raise StepError(run.mask(error))


def _waiting(files: list[Staged]) -> set[str]:
    return {each.temporary for each in files if os.path.lexists(each.temporary)}


def _missing(files: list[Staged]) -> set[str]:
    """A drive that is down has lost nothing."""
    missing = {each.temporary for each in files} - _waiting(files)
    if folder := next((each for each in map(os.path.dirname, missing) if not os.path.isdir(each)), None):
        raise absent_folder(folder)
    return missing


def _is_remote(remainder: Remainder) -> bool:
    return any(each.remote for each in remainder.staged)
