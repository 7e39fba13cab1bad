"""Showing a run: while it goes, and when it has ended."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from towpath.cli.output import duration, harmless, say, table
from towpath.cli.reports import report_lines
from towpath.errors import Conflict, Locked, TowpathError

if TYPE_CHECKING:
    from rich.progress import Progress

    from towpath.client.runs import RunCalls
    from towpath.views.runs import LogLine, Run, StepRun

_BAR_AFTER_SECONDS = 0.5
_MOST_FILES_SHOWN = 20
_MOST_STEPS_SHOWN = 50


@contextmanager
def _interrupt_postponed() -> Iterator[None]:
    """Until a run's id is known, it could not be cancelled. A second signal comes through at once."""
    pending: list[int] = []

    def note(number: int, _: object) -> None:
        if pending:
            raise KeyboardInterrupt
        pending.append(number)

    numbers = [each for each in signal.valid_signals() if signal.getsignal(each) is signal.default_int_handler]
    for number in numbers:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)
    if pending:
        raise KeyboardInterrupt


def watch(client: "RunCalls", start: "Callable[[], Run]") -> "Run":
    """Start a run and follow it to its end. Ctrl-C cancels it."""
    run = None
    try:
        with _interrupt_postponed():
            run = start()
        with _Bar() as bar:
            for update in client.follow(run.id):
                run = update.run
                for line in filter(_worth_showing, update.logs):
                    say(f"[{line.step}] {line.text}" if line.step else line.text)
                bar.show(run)
    except KeyboardInterrupt:
        if run is None:
            raise
        with suppress(OSError):  # The terminal may be gone.
            say("Cancelling…")
        try:
            return client.cancel(run.id)
        except KeyboardInterrupt:
            return client.cancel(run.id)  # The second time, handlers are ended too.
        except Conflict:
            return client.status(run.id)
    if run.finished_at is None:
        raise TowpathError(f"The server stopped before run {run.id} ended. It goes on when the server is back.")
    return run


def _worth_showing(line: "LogLine") -> bool:
    """Errors come once, at the end. A traceback stays in the log, since it may quote a cell."""
    return line.level != "error" and (line.printed or line.level == "warning")


class _Bar(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._since = time.monotonic()
        self._progress: Progress | None = None

    def show(self, run: "Run") -> None:
        slow = time.monotonic() - self._since > _BAR_AFTER_SECONDS
        if run.finished_at or not slow or not sys.stderr.isatty():
            return
        self._progress = self._progress or self._start()
        busy = [step for step in run.steps if step.status in ("running", "waiting")]
        ended = sum(step.finished_at is not None for step in run.steps)
        fraction = min((step.progress for step in busy if step.progress is not None), default=None)
        rows = max((step.rows_out or 0 for step in busy), default=0)
        self._progress.update(
            self._progress.task_ids[0],
            description=harmless(", ".join(step.id for step in busy[:3]) or run.workflow),
            completed=ended + len(busy) * (fraction or 0),
            total=len(run.steps),
            note=harmless(run.reason or (f"{rows:,} rows" if rows else "")),
        )

    def _start(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        columns = (
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
        )
        bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5)
        bar.add_task("", note="")
        return self.enter_context(bar)


def show_steps(run: "Run", *, stderr: bool, steps: "list[StepRun] | None" = None) -> None:
    if run.locked:
        say(f"Its steps are encrypted. {Locked(run.locked)}")
        return
    steps = run.steps if steps is None else steps
    rows = [
        (
            step.id,
            step.status,
            step.rows_in,
            step.rows_out,
            step.rejected if step.rows_in is not None or step.rows_out is not None else None,
            duration(step.seconds) if step.status != "skipped" else "",
            "From the earlier run." if step.reused else step.reason or step.warning,
        )
        for step in steps
    ]
    header = ("Step", "Status", "Rows in", "Rows out", "Rejected", "Time", "")
    table(header, rows, right=header[2:6], stderr=stderr)
    if lines := list(report_lines((step.id, step.attributes) for step in steps)):
        print(harmless("\n" + "\n".join(lines)), file=sys.stderr if stderr else sys.stdout)


def headline(run: "Run") -> str:
    name = run.workflow + (f" (version {run.version})" if run.version else "")
    state = f"{run.status} after" if run.status in ("failed", "cancelled") else f"{run.status} in"
    timing = f"{state} {duration(run.seconds)}" if run.finished_at and run.seconds is not None else f"is {run.status}"
    return f"{'Dry run' if run.dry_run else 'Run'} {run.id} of {name} {timing}."


def conclude(run: "Run") -> None:
    if len(run.steps) <= _MOST_STEPS_SHOWN:
        show_steps(run, stderr=True)
    else:
        if notable := [step for step in run.steps if step.status == "failed" or step.warning or step.rejected]:
            show_steps(run, stderr=True, steps=notable[:_MOST_STEPS_SHOWN])
        counts = ", ".join(f"{count:,} {status}" for status, count in Counter(s.status for s in run.steps).items())
        say(f"Steps: {counts}. To see each: towpath status {run.id}")
    say(f"\n{headline(run)}{' Nothing was published.' if run.dry_run else ''}")
    if (rejected := sum(step.rejected for step in run.steps)) and not run.dry_run:
        # The error store lists a called run's rejects under its caller, and none of a run that has published nothing.
        is_stored = (run.status == "completed" or run.published) and run.trigger not in ("call", "transfer")
        command = "errors list --run" if is_stored else "rejects"
        say(f"{rejected:,} row{'s were' if rejected > 1 else ' was'} rejected: towpath {command} {run.id}")
    if run.reason and run.status == "completed":
        say(run.reason)
    if len(run.published) > _MOST_FILES_SHOWN:
        say(f"It published {run.published[0]} and more: towpath status {run.id} --json")
    for path in run.published if len(run.published) <= _MOST_FILES_SHOWN else ():
        say(f"Wrote {path}" if run.status == "completed" else f"Before that, it wrote {path}")
    for step in run.steps if run.status == "completed" else ():
        if step.service in ("output", "write") and step.status == "skipped":
            say(f"'{step.id}' was skipped and wrote nothing. An earlier file stays as it was.")
    for error in dict.fromkeys(filter(None, (run.error, *(step.error for step in run.steps)))):
        say(error)
