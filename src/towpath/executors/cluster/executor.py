"""A server's executor when it has a cluster: placed stages go to Dask workers, and all else stays here."""

import asyncio
import heapq
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from itertools import count
from pathlib import Path

from towpath import logs
from towpath.errors import StepError
from towpath.executors.cluster.choosing import Absent, best, candidates, unusable_because
from towpath.executors.cluster.member import Member, Task
from towpath.executors.cluster.messages import Jobs, News, Pulse
from towpath.executors.cluster.settings import ClusterSettings
from towpath.executors.local import LocalExecutor
from towpath.jobs import Event, Evicted, Job, Outcome, RunStage, Started, Waiting
from towpath.spool import OUTAGE, Spool

_AVOIDED_SECONDS = 60


class ClusterExecutor(LocalExecutor):
    def __init__(self, home: Path, spool: Spool, settings: ClusterSettings) -> None:
        from towpath.executors.cluster.connection import Connection

        super().__init__(home, spool.place)
        self.scheduler, self.problem = settings.address, f"The server is connecting to {settings.address}."
        self.members: list[Member] = []
        self._drained: Collection[str] = ()
        self._waiting: dict[Hashable, list[tuple[int, int, Task]]] = {}
        """A heap for each different wish, so that those for an absent worker cost the others nothing."""
        self._numbers = count()
        self._placing: asyncio.Handle | None = None
        self._connection = Connection(settings, str(home), spool, self)

    @property
    def backlog(self) -> int:
        return super().backlog + sum(len(member.tasks) for member in self.members)

    async def run(self, job: Job, on_event: Callable[[Event], None] | None = None, *, priority: int = 0) -> Outcome:
        if not (isinstance(job, RunStage) and (wish := job.placement)):
            return await super().run(job, on_event, priority=priority)
        job.placement, ending = None, asyncio.get_running_loop().create_future()
        task = Task(next(self._numbers), job, wish, priority, on_event or (lambda event: None), ending)
        key = (wish.worker, wish.is_default, wish.previous, wish.undoes, wish.waits, *wish.files, *wish.embedded)
        heapq.heappush(self._waiting.setdefault((*key, job.live and job.run), []), (-priority, task.number, task))
        self._place_soon()
        try:
            return await asyncio.shield(ending) or await super().run(job, on_event, priority=priority)
        except asyncio.CancelledError:
            if task.member and not ending.done():
                self._connection.cancel(task.member, task.number)
                await asyncio.wait([ending])
            ending.cancel()
            raise

    def ask_to_stop(self, job: RunStage) -> bool:
        for member in self.members:
            for task in (task for task in member.tasks.values() if task.job is job):
                self._connection.stop(member, task.number)
                return True
        return super().ask_to_stop(job)

    def release_port(self, run: str) -> None:
        super().release_port(run)
        self._release_remote_port(run)

    def lease(self, seconds: float) -> None:
        super().lease(seconds)
        self._connection.leased_until = time.monotonic() + seconds

    def warm_up(self) -> None:
        super().warm_up()
        self._connection.start()

    def drain(self, names: Collection[str]) -> None:
        self._drained = names
        self._place_soon()

    async def close(self) -> None:
        await asyncio.gather(super().close(), self._connection.close())

    def note_scheduler(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            if problem:
                logs.event("scheduler.lost", problem, logging.WARNING)
            else:
                logs.event("scheduler.connected", f"Connected to the scheduler at {self.scheduler}")
            self._place_soon()

    def note_member(self, member: Member, pulse: Pulse | None, problem: str) -> None:
        if member not in self.members:
            self.members.append(member)
        if problem and problem != member.problem:
            text = f"The worker '{member.name}' gets no work. {problem}"
            logs.event("worker.unavailable", text, logging.WARNING, worker=member.name)
        member.pulse, member.problem = pulse, problem
        self._place_soon()

    def note_news(self, member: Member, news: News) -> None:
        for number, message in news:
            if (task := member.tasks.get(number)) is None:
                continue  # It is late: the stage has been given up.
            if isinstance(message, Outcome):
                if OUTAGE in (message.error or ""):
                    member.avoided_until = time.monotonic() + _AVOIDED_SECONDS
                member.tasks.pop(number).outcome.set_result(message)
                self._place_soon()
            else:
                task.on_event(Started(member.name) if isinstance(message, Started) else message)

    def note_loss(self, member: Member) -> None:
        self.members = [each for each in self.members if each is not member]
        if member.tasks:
            text = f"The worker '{member.name}' was lost. Its stages start again."
            logs.event("worker.lost", text, logging.WARNING, worker=member.name, stages=len(member.tasks))
        while member.tasks:
            member.tasks.popitem()[1].outcome.set_result(Outcome(f"The worker '{member.name}' was lost.", lost=True))
        self._place_soon()

    def _place_soon(self) -> None:
        self._placing = self._placing or asyncio.get_running_loop().call_soon(self._place)

    def _place(self) -> None:
        self._placing, batches = None, defaultdict[Member, Jobs](list)
        for key, queue in sorted(self._waiting.items(), key=lambda each: each[1][0][:2]):
            self._place_queue(queue, batches)
            if not queue:
                del self._waiting[key]
        for member, jobs in batches.items():
            self._connection.submit(member, jobs)
        for member in (each for each in self.members if not each.problem and unusable_because(each, self._drained)):
            self._evict_deployments(member)

    def _place_queue(self, queue: list[tuple[int, int, Task]], batches: dict[Member, Jobs]) -> None:
        first = queue[0][2]
        try:
            found = candidates(first.wish, self.members, self._drained)
            if isinstance(found, Absent) and not first.wish.waits:
                raise StepError(self.problem or found.reason)
        except StepError as error:
            _conclude(queue, Outcome(str(error), retryable=error.retryable))
            return
        if found is None:
            _conclude(queue, None)
            return
        while queue and isinstance(found, list):
            if not (task := queue[0][2]).outcome.done():
                if not (member := best(task.job, task.wish, found)):
                    break
                self._assign(task, member)
                batches[member].append((task.number, task.priority, task.job))
            heapq.heappop(queue)
        reason = self.problem or found.reason if isinstance(found, Absent) else ""
        if queue and (reason or queue[0][2].waits_because):
            _tell_why(queue, reason)

    def _assign(self, task: Task, member: Member) -> None:
        task.member, member.tasks[task.number] = member, task
        if (live := task.job.live) and live.address:
            self._release_remote_port(task.job.run, but=member)
            member.ports[task.job.run] = live.workflow

    def _release_remote_port(self, run: str, but: Member | None = None) -> None:
        for member in (member for member in self.members if run in member.ports and member is not but):
            del member.ports[run]
            self._connection.release_port(member, run)

    def _evict_deployments(self, member: Member) -> None:
        """They move once another worker can take them, or at once from a worker that is stopping."""
        for task in (task for task in member.tasks.values() if task.wish.is_endless and not task.is_evicted):
            try:
                can_move = not isinstance(candidates(task.wish, self.members, self._drained), Absent)
            except StepError:
                can_move = False
            if can_move or (member.pulse and member.pulse.is_leaving):
                task.is_evicted = True
                task.on_event(Evicted())
                self._connection.stop(member, task.number)


def _conclude(queue: list[tuple[int, int, Task]], outcome: Outcome | None) -> None:
    while queue:
        if not (task := queue.pop()[2]).outcome.done():
            task.outcome.set_result(outcome and Outcome(outcome.error, outcome.retryable))


def _tell_why(queue: list[tuple[int, int, Task]], reason: str) -> None:
    queue[:] = sorted(entry for entry in queue if not entry[2].outcome.done())
    for _, _, task in queue:
        if task.waits_because != reason:
            task.waits_because = reason
            task.on_event(Waiting(reason))
