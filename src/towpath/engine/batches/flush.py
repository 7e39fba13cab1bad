"""When no file waits, a step may still have something to give: sessions that have timed out, or are flushed."""

import time

from towpath.engine.batches.attributes import FLUSH
from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import UnusableSettings
from towpath.errors import StepError
from towpath.jobs import Arrival, State
from towpath.planning.plan import PlannedStep, Settings
from towpath.planning.resolve import resolve
from towpath.planning.state import holds_sessions


def flush_due(run: ActiveRun, states: dict[str, State], *, files_wait: bool) -> Arrival | None:
    """A batch without a file, if a step wants one. Files that wait may hold the rest of its sessions."""
    now = time.time()
    for step in (step for stage in run.plan.stages for step in stage.steps if holds_sessions(step)):
        due = states[step.id].value["due"] if step.id in states else None
        if due is not None and ((due <= now and not files_wait) or _is_told_to_flush(run, step)):
            return Arrival(FLUSH, "", 0, now, "")
    return None


def _is_told_to_flush(run: ActiveRun, step: PlannedStep) -> bool:
    setting = Settings(step.settings.values, [each for each in step.settings.bindings if each.location == ["flush"]])
    try:
        return bool(resolve(setting, run.look_up_for(step), absolute_paths=False).values.get("flush"))
    except StepError as error:
        raise UnusableSettings(step.id, str(error)) from None
