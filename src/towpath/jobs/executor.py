"""Every job, and what does them."""

from collections.abc import Callable
from typing import Protocol

from towpath.jobs.events import Event
from towpath.jobs.inbox import Settle, Survey, Take
from towpath.jobs.outcome import Outcome
from towpath.jobs.places import Deliver, Discard, Look, Ping, Poll, Publish
from towpath.jobs.rejects import GatherRejects, ShowRejects, SiftRejects
from towpath.jobs.stages import Describe, RunStage

_OnErrorStore = SiftRejects | ShowRejects | GatherRejects
Job = RunStage | Publish | Deliver | Discard | Describe | Look | Ping | Poll | Survey | Take | Settle | _OnErrorStore


class Executor(Protocol):
    async def run(self, job: Job, on_event: Callable[[Event], None] | None = None, *, priority: int = 0) -> Outcome:
        """Do the job in a worker. Cancelling the call ends the worker and every process that it started."""

    def ask_to_stop(self, job: RunStage) -> bool:
        """Make its steps' `stopping` true. False if no worker has it."""

    def release_port(self, run: str) -> None:
        """Close the run's listening socket, unless another run of its workflow shares it."""
