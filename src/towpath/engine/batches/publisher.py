"""Carrying out what batches have committed: outputs first, then the source, and batch after batch."""

import asyncio
from collections import deque
from itertools import takewhile

from towpath.engine.batches.flight import Flight
from towpath.engine.batches.inbox import Inbox
from towpath.engine.context import ActiveRun
from towpath.engine.publishing import deliver
from towpath.errors import StepError
from towpath.jobs import Log, Outcome, Remainder, Settle, Staged

_GATHERING_SECONDS = 0.02
"""While more batches are coming, they share a commit, a job and the syncs of their folders."""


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
                first, *others = self.pending
                await self._finish([first, *takewhile(lambda each: not _is_remote(each[0]), others)], repeat)
        except StepError as error:
            self.failure = StepError(f"A file has committed, and cannot be finished yet. {error}", retryable=True)

    async def _finish(self, group: list[tuple[Remainder, Flight | None]], repeat: bool) -> None:
        engine, workflow = self._engine, self._run.record.workflow
        for prepare in engine.before_publish:
            await prepare([each.path for remainder, _ in group for each in remainder.staged])
        await engine.store.durable()
        if _is_remote(group[0][0]):
            await self._deliver(*group[0], repeat)
        gone = set(await self._inbox.ask(Settle, [remainder for remainder, _ in group], repeat))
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

    async def _deliver(self, remainder: Remainder, flight: Flight | None, repeat: bool) -> None:
        run = flight.run if flight else self._engine.recalled(remainder.run)
        for staged in (each for each in remainder.staged if each.remote):
            async with self._engine.destination(staged.path):
                if error := (await deliver(run, staged, repeat)).error:
                    raise StepError(run.mask(error))


def _is_remote(remainder: Remainder) -> bool:
    return any(each.remote for each in remainder.staged)
