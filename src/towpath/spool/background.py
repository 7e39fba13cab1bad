"""Waiting for a bucket in threads, so that no event loop does."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from towpath.spool.base import Result, SpoolError

PAUSE_SECONDS = 2.0
_WATCH_SECONDS = 0.4
_MOST_CHORES = 100_000

log = logging.getLogger("towpath.spool")


class Threads:
    """Unlike those of a ThreadPoolExecutor, they do not keep the process alive during an outage."""

    def __init__(self, most: int) -> None:
        self._most, self._started, self.unfinished = most, 0, 0
        self._work: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._changed = threading.Condition()

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        with self._changed:
            self.unfinished += 1
            if self._started < min(self.unfinished, self._most):
                self._started += 1
                threading.Thread(target=self._serve, daemon=True).start()
        self._work.put((work, future := Future[Result]()))
        return future

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.unfinished, seconds)

    def _serve(self) -> None:
        while True:
            self._do(*self._work.get())
            with self._changed:
                self.unfinished -= 1
                self._changed.notify_all()

    def _do(self, work: Callable[[], Any], future: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)


class Background:
    def __init__(self) -> None:
        self._asked, self._chores = Threads(32), Threads(4)
        self._last_failure: tuple[float, str] = 0, ""
        self._is_closed = False

    async def ask(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._asked.submit(partial(self._answer, work, time.monotonic())))

    def _answer(self, work: Callable[[], Result], asked_at: float) -> Result:
        """Whoever has queued behind a failure shares it, or each would wait out the timeouts of all before it."""
        failed_at, message = self._last_failure
        if failed_at > asked_at:
            raise SpoolError(message)
        try:
            return work()
        except SpoolError as error:
            self._last_failure = time.monotonic(), str(error)
            raise

    def eventually(self, work: Callable[[], object]) -> None:
        if self._chores.unfinished < _MOST_CHORES:  # The daily clean-up finds the rest.
            self._chores.submit(partial(self._persist, work))

    def _persist(self, work: Callable[[], object]) -> None:
        while not self._is_closed:
            try:
                work()
            except SpoolError:
                time.sleep(PAUSE_SECONDS)
                continue
            except OSError as error:
                log.warning("The spool could not be cleared up: %s", error.strerror)
            return

    def close(self) -> None:
        self._chores.wait(5)
        self._is_closed = True


class Watch:
    """Whether a key exists, as of a moment ago."""

    def __init__(self, exists: Callable[[], bool]) -> None:
        self.exists, self.ended = False, threading.Event()
        threading.Thread(target=self._look, args=[exists], daemon=True).start()

    def _look(self, exists: Callable[[], bool]) -> None:
        while not self.ended.is_set():
            with suppress(SpoolError):
                self.exists = exists()
            self.ended.wait(_WATCH_SECONDS)
