"""Warm worker processes on this machine."""

import asyncio
import heapq
import math
import os
import socket
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import msgspec

from towpath.definitions.placement import ANY_WORKER
from towpath.errors import StepError
from towpath.executors import zygote
from towpath.executors.machine import usable_cores
from towpath.executors.ports import Ports
from towpath.executors.worker import Worker
from towpath.jobs import Event, Job, Outcome, RunStage
from towpath.spool import SpoolPlace

_TICK_SECONDS = 0.02
_IDLE_SECONDS = 30.0
_URGENT = 10**6
_MOST_WORKERS = 64


class LocalExecutor:
    """Keeps a worker for each core, and adds more while jobs wait behind slow ones."""

    def __init__(self, home: Path, spool: SpoolPlace, local_folder: Path | None = None) -> None:
        self._workplace = msgspec.json.encode([str(home), str(local_folder or home / "local"), spool])
        self._usual = min(len(usable_cores()), _MOST_WORKERS)
        self._zygote: zygote.Zygote | None = None
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._queue: list[tuple[int, int, asyncio.Future[Worker]]] = []
        self._arrivals = count()
        self._starting: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._retiring: asyncio.TimerHandle | None = None
        self._finished_this_tick = 0
        self._last_growth = 0.0
        self._ports = Ports()
        self._leased_until = math.inf

    @property
    def load(self) -> tuple[int, int]:
        """How many workers there are, and how many are busy."""
        return len(self._workers), len(self._workers) - len(self._idle)

    @property
    def backlog(self) -> int:
        return len(self._queue)

    async def run(self, job: Job, on_event: Callable[[Event], None] | None = None, *, priority: int = 0) -> Outcome:
        if isinstance(job, RunStage) and job.placement and job.placement.worker not in ANY_WORKER:
            raise StepError(
                f"It asks for `worker: {job.placement.worker}`, and that takes a server with a cluster:"
                " `towpath serve --scheduler ADDRESS`."
            )
        live, sockets = None, []
        if isinstance(job, RunStage) and (live := job.live) and live.address:
            sockets = self._ports.hold(live.address, live.workflow, job.run)
        worker = (
            self._idle.pop() if self._idle else await self._wait(priority if isinstance(job, RunStage) else _URGENT)
        )
        try:
            outcome = await worker.do(job, on_event, sockets)
        except BaseException:
            worker.kill()
            await worker.ended.wait()
            raise
        self._finished_this_tick += 1
        if live or worker.is_stopping:  # It may still have the port, and threads that hang in a step.
            worker.kill()
            await worker.ended.wait()
        self._release(worker)
        return outcome

    def ask_to_stop(self, job: RunStage) -> bool:
        return any(worker.ask_to_stop() for worker in self._workers if worker.job is job)

    def hold(self, job: RunStage) -> None:
        """Take no more events from it until `let_go`."""
        for worker in (worker for worker in self._workers if worker.job is job):
            worker.hold(True)

    def let_go(self) -> None:
        for worker in self._workers:
            worker.hold(False)

    def release_port(self, run: str) -> None:
        self._ports.release(run)

    def lease(self, seconds: float) -> None:
        """Unless this is called again in time, all work ends, even if this process is frozen. Any thread may call."""
        self._leased_until = time.monotonic() + seconds
        if forker := self._zygote:
            forker.lease(self._leased_until)

    def warm_up(self) -> None:
        for _ in range(self._usual - len(self._workers)):
            self._grow()

    async def close(self) -> None:
        for timer in (self._timer, self._retiring):
            if timer:
                timer.cancel()
        self._queue.clear()
        await asyncio.gather(*self._starting)
        for worker in list(self._workers):
            worker.kill()
        if self._zygote:
            self._zygote.close()
        self._ports.close()

    async def _wait(self, priority: int) -> Worker:
        turn: asyncio.Future[Worker] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (-priority, next(self._arrivals), turn))
        if len(self._workers) < self._usual or (priority == _URGENT and len(self._workers) >= _MOST_WORKERS):
            self._grow()
        self._watch_queue()
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._release(turn.result())
            raise

    def _release(self, worker: Worker) -> None:
        if worker.ended.is_set():
            return
        while self._queue:
            if not (turn := heapq.heappop(self._queue)[2]).done():
                turn.set_result(worker)
                return
        loop = asyncio.get_running_loop()
        worker.idle_since = loop.time()
        self._idle.append(worker)
        if len(self._workers) > self._usual and not self._retiring:
            self._retiring = loop.call_later(_IDLE_SECONDS, self._retire)

    def _retire(self) -> None:
        loop = asyncio.get_running_loop()
        spare = self._idle[: max(0, len(self._workers) - self._usual)]
        for worker in [each for each in spare if loop.time() - each.idle_since > _IDLE_SECONDS / 2]:
            self._forget(worker)
            worker.kill()
        self._retiring = loop.call_later(_IDLE_SECONDS, self._retire) if len(self._workers) > self._usual else None

    def _watch_queue(self) -> None:
        if self._queue and not self._timer:
            self._finished_this_tick = 0
            self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        self._timer = None
        while self._queue and self._queue[0][2].done():
            heapq.heappop(self._queue)
        size = len(self._workers)
        # With several for each core, one turn of the loop takes several outcomes, and workers seldom sleep.
        is_crowded = size < 4 * self._usual < len(self._queue) // 8
        if (is_crowded or self._finished_this_tick < 4 * size + 1) and all(worker.pid for worker in self._workers):
            for _ in range(min(len(self._queue), self._room(size), _MOST_WORKERS - size)):
                self._grow()
        self._watch_queue()

    def _room(self, size: int) -> int:
        """Double while the pool is small or its workers are blocked. On busy cores, add one a second."""
        if size < 4 * self._usual:
            return max(size, 1)
        import psutil

        memory = psutil.virtual_memory()
        if memory.available < memory.total / 4:
            return 0
        if psutil.cpu_percent() < 80:
            return size
        return int(asyncio.get_running_loop().time() - self._last_growth > 1)

    def _grow(self) -> None:
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        output, their_output = os.pipe()
        with theirs, open(their_output, "wb"):
            try:
                self._fork(self._zygote or zygote.take(), theirs, their_output)
            except OSError:
                if self._zygote:
                    self._zygote.close()
                self._fork(zygote.Zygote(), theirs, their_output)
        worker = Worker(output, self._forget)
        self._workers.add(worker)
        self._last_growth = loop.time()

        async def connect() -> None:
            await loop.create_unix_connection(lambda: worker, sock=ours)
            self._release(worker)

        self._starting.add(task := loop.create_task(connect()))
        task.add_done_callback(self._starting.discard)

    def _fork(self, forker: zygote.Zygote, jobs: socket.socket, output: int) -> None:
        if forker is not self._zygote:
            self._zygote = forker
            forker.lease(self._leased_until)
        forker.fork(jobs, output, self._workplace)

    def _forget(self, worker: Worker) -> None:
        self._workers.discard(worker)
        if worker in self._idle:
            self._idle.remove(worker)
