"""When a workflow is suspended."""

from collections.abc import Sequence

from towpath.definitions.fields import seconds
from towpath.definitions.triggers import Window
from towpath.expressions import cron


def suspended_until(windows: Sequence[Window], moment: float) -> float | None:
    """The end of the window that holds `moment`, if any does. Another may have opened by then."""
    return max(filter(None, (_end(window, moment) for window in windows)), default=None)


def _end(window: Window, moment: float) -> float | None:
    if window.cron and window.length:
        opened = next(cron.ticks(window.cron, window.timezone, moment + 0.001, backwards=True), None)
        end = opened + seconds(window.length) if opened else 0
    else:
        opened = cron.instant(window.start, window.timezone) if window.start else 0
        end = cron.instant(window.until or "", window.timezone)
    return end if opened is not None and opened <= moment < end else None
