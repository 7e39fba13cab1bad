"""One file on its way through the queue.

It starts as if all before it will commit, with the sequence number and the state that follow from that. If one of
them does not, it is abandoned and starts again.
"""

import asyncio
from collections import defaultdict

from towpath.engine.context import ActiveRun
from towpath.jobs import Arrival, Outcome, Staged, State
from towpath.planning.plan import Stage
from towpath.planning.stages import FINAL_PUBLISH


def file_of(run: ActiveRun) -> Arrival:
    assert run.record.request.batch
    return run.record.request.batch.file


class Flight:
    def __init__(self, run: ActiveRun, before: "Flight | None", committed: dict[str, State]) -> None:
        self.run, self._before, self._committed = run, before, committed
        self.states: dict[str, State] = {}
        """By step: what it found, and once its stage has ended, what it leaves."""
        self.staged: list[Staged] | None = None
        """Set when all its stages have succeeded."""
        self._left: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        loop = asyncio.get_running_loop()
        self.decided: asyncio.Future[None] = loop.create_future()
        """It is ready to commit, or has ended."""
        self._published: asyncio.Future[Outcome] = loop.create_future()
        run.flight = self
        assert run.task
        run.task.add_done_callback(self._decide)

    def _decide(self, _: object = None) -> None:
        self._before = None
        if not self.decided.done():
            self.decided.set_result(None)

    async def await_states(self, stage: Stage) -> None:
        for step in (step for step in stage.steps if step.keeps_state and step.id not in self.states):
            if (before := self._before) and not before._left[stage.id].is_set():
                self.run.save(self.run.stages[stage.id], "queued", "It waits for the state that earlier files leave.")
                await before._left[stage.id].wait()
            self.states[step.id] = (before.states if before else self._committed).get(step.id, State())

    def leave_states(self, stage: Stage, outcome: Outcome) -> None:
        self.states |= outcome.states
        self._left[stage.id].set()

    async def commit(self, staged: list[Staged]) -> Outcome:
        """Return when the batch is published and archived, or never will be."""
        self.staged = staged
        self.run.save(self.run.stages[FINAL_PUBLISH], "running")
        self._decide()
        return await self._published

    def release(self, outcome: Outcome) -> None:
        if not self._published.done():
            self._published.set_result(outcome)

    def abandon(self) -> None:
        self.run.stop("cancelled", "It did not commit.", at_once=True)
        self.release(Outcome("It did not commit."))
