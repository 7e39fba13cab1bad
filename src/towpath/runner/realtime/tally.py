"""Counting what happens, and telling control once a second."""

import threading
import time
from collections import Counter, defaultdict

from towpath.errors import StepError
from towpath.jobs import Log, StepTraffic, Traffic
from towpath.runner.context import Workplace
from towpath.runner.failures import explain
from towpath.runner.flow import StepFailed
from towpath.runner.realtime.request import FAULT, UNAVAILABLE, UNPROCESSABLE, Request
from towpath.runner.realtime.step import BadRows

REPORT_SECONDS = 1.0
_REPEAT_SECONDS = 60.0
_MOST_LINES = 20
"""In that time. Callers must not be able to fill the log."""


class Tally:
    def __init__(self, workplace: Workplace, *, tells_callers: bool) -> None:
        self._send, self._tells_callers, self._lock = workplace.send, tells_callers, threading.Lock()
        self._steps: dict[str, StepTraffic] = defaultdict(StepTraffic)
        self._since = self._quiet_since = time.monotonic()
        self._logged: set[tuple[str, str]] = set()
        self.statuses: list[int] = []
        self.latencies: list[float] = []

    def passed(self, step: str, rows_in: int, rows_out: int, rejected: int, seconds: float) -> None:
        with self._lock:
            counts = self._steps[step]
            counts.rows_in += rows_in
            counts.rows_out += rows_out
            counts.rejected += rejected
            counts.calls += 1
            counts.seconds += seconds

    def erred(self, step: str, requests: int = 1) -> None:
        with self._lock:
            self._steps[step].errors += requests

    def fail(self, requests: list[Request], failed: StepFailed, *, names_places: bool) -> None:
        """Callers are told what is wrong with their rows. What concerns code, files or hosts is for the log alone."""
        step, cause = failed.step, failed.__cause__ or failed
        failure = explain(cause, step.job.code)
        status, told = FAULT, f"Step '{step.id}' failed. The deployment's log says why."
        if is_outage(failed):
            status, told = UNAVAILABLE, f"Step '{step.id}' cannot work just now. Try again later."
        elif isinstance(cause, BadRows) or (isinstance(cause, StepError) and not names_places):
            # The rest of that hint is about files.
            status, told = UNPROCESSABLE, f"Step '{step.id}' failed. {failure.message.partition(' The step gets')[0]}"
        whole = told if status == UNPROCESSABLE else f"Step '{step.id}' failed. {failure.message}"
        for request in requests:
            request.fail(status, told if self._tells_callers else whole)
        self.erred(step.id, len(requests))
        if self._is_news(step.id, whole):
            if self._tells_callers:
                self._send(Log(whole, step.id, "warning" if status == UNPROCESSABLE else "error"))
            if failure.log:
                failure.log.step = step.id
                self._send(failure.log)

    def _is_news(self, step: str, text: str) -> bool:
        with self._lock:
            if (now := time.monotonic()) - self._quiet_since > _REPEAT_SECONDS:
                self._quiet_since, self._logged = now, set()
            if (step, text) in self._logged or len(self._logged) >= _MOST_LINES:
                return False
            self._logged.add((step, text))
            return True

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._since >= REPORT_SECONDS

    def report(self, pending: int) -> Traffic:
        """In the thread that adds to `statuses` and `latencies`."""
        with self._lock:
            steps, self._steps = dict(self._steps), defaultdict(StepTraffic)
        since, self._since, ordered = self._since, time.monotonic(), sorted(self.latencies)
        median, p99 = (ordered[int(len(ordered) * share)] if ordered else None for share in (0.5, 0.99))
        traffic = Traffic(time.time(), self._since - since, dict(Counter(self.statuses)), median, p99, pending, steps)
        self.statuses.clear()
        self.latencies.clear()
        self._send(traffic)
        return traffic


def is_outage(failed: StepFailed) -> bool:
    """Whether the same rows may well get through later."""
    cause = failed.__cause__
    return cause.retryable if isinstance(cause, StepError) else isinstance(cause, OSError)
