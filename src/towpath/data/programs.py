"""Running another program: once, or until its deployment is stopped. What it prints is the step's log."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from towpath.processes import others_in_session, signal_others
from towpath.sdk import Step, StepError

_PATH = "/usr/local/bin:/usr/bin:/bin"
_TICK_SECONDS = 0.1
_STARTING_CHECK_SECONDS = 0.25
_SURVIVAL_SECONDS = 1.0
"""Without a health check, a program is up once it has lasted this long."""
_MISSES_UNTIL_UNHEALTHY = 3


@dataclass(frozen=True)
class Check:
    passes: Callable[[float], bool]
    """Takes the seconds that it may last."""
    every: float
    start_within: float


@dataclass(frozen=True)
class Program:
    arguments: list[str]
    folder: str
    variables: Mapping[str, str]
    step: Step

    def run(self, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> None:
        with _leaving_no_process():
            if status := self._start(stdin, stdout).wait():
                raise StepError(f"{self._ending(status)} The step's log has what it printed.", retryable=True)

    def succeeds(self, seconds: float) -> bool:
        with self._start(None, subprocess.DEVNULL, subprocess.DEVNULL) as process:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(seconds) == 0
            process.kill()
            return False

    def keep_running(self, check: Check | None, stop_within: float) -> int:
        """Return only when the deployment is stopped, with the program's exit status."""
        with _leaving_no_process():
            process = self._start(None, None)
            try:
                self._watch(process, check or Check(lambda seconds: True, float("inf"), float("inf")), bool(check))
            finally:
                _end_gently(process, stop_within)
        return process.returncode

    def _watch(self, process: subprocess.Popen[bytes], check: Check, at_once: bool) -> None:
        healthy: bool | None = None
        started, misses = time.monotonic(), 0
        due = started + (0 if at_once else _SURVIVAL_SECONDS)
        while not self.step.stopping:
            if (status := process.poll()) is not None:
                raise StepError(f"{self._ending(status)} The step's log has what it printed.", retryable=True)
            if time.monotonic() >= due:
                misses = 0 if check.passes(min(check.every, 30)) and process.poll() is None else misses + 1
                now = not misses or (healthy and misses < _MISSES_UNTIL_UNHEALTHY)
                if now is not None and now != healthy:
                    self.step.health(healthy := now)
                if healthy is None and time.monotonic() > started + check.start_within:
                    raise StepError(f"It was not healthy within {check.start_within:g} s.", retryable=True)
                due = time.monotonic() + (_STARTING_CHECK_SECONDS if healthy is None else check.every)
            time.sleep(_TICK_SECONDS)

    def _start(
        self, stdin: IO[bytes] | None, stdout: IO[bytes] | int | None, stderr: int | None = None
    ) -> subprocess.Popen[bytes]:
        step, name = self.step, self.arguments[0]
        environment = {"PATH": _PATH, "HOME": str(step.scratch), "TMPDIR": str(step.scratch), "LANG": "C.UTF-8"}
        environment |= {
            "TOWPATH_RUN_ID": step.run_id,
            "TOWPATH_IDEMPOTENCY_KEY": step.idempotency_key,
            **self.variables,
        }
        # The worker's own PATH finds the program, and is not passed on.
        path = self.variables.get("PATH") or os.environ.get("PATH")
        if not (found := shutil.which(os.path.join(self.folder, name) if "/" in name else name, path=path)):
            hint = " `command` is a list, as in [sh, legacy.sh]." if " " in name else " Install it, or give its path."
            raise StepError(f"The worker has no program {name} that it may run.{hint}")
        try:
            return subprocess.Popen(
                [found, *self.arguments[1:]],
                cwd=self.folder,
                env=environment,
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                process_group=0,  # A script's `kill 0` must not reach the worker.
            )
        except OSError as error:
            raise StepError(f"{name} cannot be started: {error.strerror}.") from None
        except ValueError:
            raise StepError("A setting holds a NUL character, which no program can be given.") from None

    def _ending(self, status: int) -> str:
        how = f"with exit status {status}" if status >= 0 else f"from signal {-status} ({signal.strsignal(-status)})"
        return f"{os.path.basename(self.arguments[0])} ended {how}."


def port_is_open(port: int, seconds: float) -> bool:
    with suppress(OSError), socket.create_connection(("localhost", port), seconds):
        return True
    return False


def url_answers(url: str, seconds: float) -> bool:
    import httpx2

    with suppress(httpx2.HTTPError), httpx2.stream("GET", url, timeout=seconds, trust_env=False) as answer:
        return answer.is_success
    return False


def _some_are_left() -> bool:
    import psutil

    for pid in others_in_session(os.getpid()):
        with suppress(psutil.Error):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False


@contextmanager
def _leaving_no_process() -> Iterator[None]:
    """One that stayed would print into the log of the worker's next job."""
    try:
        yield
    finally:
        signal_others(os.getpid(), signal.SIGKILL)


def _end_gently(process: subprocess.Popen[bytes], seconds: float) -> None:
    signal_others(os.getpid(), signal.SIGTERM)
    deadline = time.monotonic() + seconds
    while _some_are_left() and time.monotonic() < deadline:
        time.sleep(_TICK_SECONDS / 2)
    process.kill()
    process.wait()
