"""What an event can tell about the run that caused it."""

from functools import cached_property
from typing import Any

from towpath.definitions.attributes import BATCH, STEP_STATIC
from towpath.engine.batches.attributes import batch_attribute
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.store.runs import ACTIVE, RunRecord


class RunFacts:
    def __init__(self, engine: Engine, record: RunRecord | None) -> None:
        self._engine, self._record, self._of_file = engine, record, record
        if record and record.status == "failed" and not record.request.batch:
            # A queue that has stopped speaks for the file that stopped it.
            last = next(iter(engine.store.runs.newest(1, parent=record.id)), None)
            self._of_file = last if last and last.request.batch and last.status == "failed" else record

    def batch(self) -> dict[str, Any] | None:
        if not ((run := self._of_file) and run.request.batch):
            return None
        facts = {name: batch_attribute(run.request.batch, name) for name in BATCH}
        kept = self._engine.store.batches.of_run(run.id)
        # The next file takes the sequence number of one that has ended without committing.
        has_lost = run.status not in ACTIVE and not (kept and kept.status == "committed")
        return facts | {"sequence": None} if has_lost else facts

    @cached_property
    def _run(self) -> ActiveRun | None:
        if not self._record:
            return None
        return self._engine.active.get(self._record.id) or self._engine.recalled(self._record.id)

    def look_up(self, name: str) -> Any:
        """None for what the run does not have."""
        if not (run := self._run):
            return None
        match name.split("."):
            case ["batch", attribute]:
                return (self.batch() or {}).get(attribute)
            case ["run", "error"]:
                return run.record.error or run.look_up(name) or None
            case ["steps", step, attribute] if step in run.plan.steps and attribute in STEP_STATIC:
                return getattr(run.plan.step(step), attribute)
            case ["steps", step, _] if run.plan.steps.get(step) not in run.stages:
                return None
        return run.look_up(name)
