"""Gathering requests into micro-batches. There is no timer: a batch is whatever has arrived by the time it can go."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from towpath.runner.realtime.request import Request

MOST_THREADS = 64
_LARGEST_BATCH = 1024
_BATCHES_A_SECOND = 250
"""Up to this rate each request has a thread to itself, and so waits for no other. Above it, they have to share."""

Work = Callable[[list[Request]], None]


class Lane:
    def __init__(self, work: Work, then: Work, threads: int) -> None:
        """Without threads, the work is done in the event loop. `then` always is."""
        self._work, self._then, self._free = work, then, threads
        self._pool = ThreadPoolExecutor(threads) if threads else None
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Request] = []
        self._is_due = False
        self._allowance, self._counted_at = float(MOST_THREADS), self._loop.time()

    def add(self, request: Request) -> None:
        self._waiting.append(request)
        if not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._dispatch)

    def forget_answered(self) -> None:
        self._waiting = [request for request in self._waiting if not request.reply]

    def _take(self, size: int) -> list[Request]:
        batch = self._waiting[: min(size, _LARGEST_BATCH)]
        del self._waiting[: len(batch)]
        return batch

    def _dispatch(self) -> None:
        self._is_due = False
        if not self._pool:
            while batch := self._take(_LARGEST_BATCH):
                self._work(batch)
                self._then(batch)
            return
        now = self._loop.time()
        self._allowance = min(self._allowance + (now - self._counted_at) * _BATCHES_A_SECOND, MOST_THREADS)
        self._counted_at = now
        while self._waiting and (parts := min(self._free, int(self._allowance))):
            batch = self._take(-(-len(self._waiting) // parts))
            self._free, self._allowance = self._free - 1, self._allowance - 1
            self._pool.submit(self._work, batch).add_done_callback(partial(self._tell_loop, batch))
        if self._waiting and self._free:
            self._is_due = True
            self._loop.call_later(1 / _BATCHES_A_SECOND, self._dispatch)

    def _tell_loop(self, batch: list[Request], work: Future[None]) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._done, batch, work)

    def _done(self, batch: list[Request], work: Future[None]) -> None:
        self._free += 1
        work.result()
        self._then(batch)
        if self._waiting and not self._is_due:
            self._dispatch()
