"""A collection shows its steps with the sums of its files' runs."""

import time
from collections import Counter

from towpath.engine.context import ActiveRun
from towpath.jobs import Outcome, Progress, StepReport
from towpath.store.batches import Fate
from towpath.store.runs import ACTIVE, StageRecord, Status

_MOST_PUBLISHED = 1000
_COUNTS, _LEVELS = ("duplicates", "late", "unmatched_left", "unmatched_right", "runs"), ("open", "held")
"""Of what steps report. Others, such as a header's fields, say nothing about several files."""


class Totals:
    def __init__(self, run: ActiveRun) -> None:
        self._run, self._collect = run, run.plan.collects or ""
        self._outcomes = {
            stage.id: Outcome(steps={step.id: StepReport("skipped") for step in stage.steps})
            for stage in run.plan.stages
        }
        self.files: Counter[Fate] = Counter()

    def begin(self) -> None:
        run = self._run
        run.record.started_at = run.record.started_at or time.time()
        run.set_status("running")
        self._audit_once()
        for stage in (stage for stage in run.plan.stages if stage.id not in run.stages):
            run.stages[stage.id] = StageRecord(stage.id, attempt=1, started_at=time.time())
            run.save(run.stages[stage.id], "running")

    def _audit_once(self) -> None:
        """Not when a `change` trigger fires, since most such runs find nothing and vanish."""
        run, record = self._run, self._run.record
        if record.trigger == "change" and not run.stages:
            run.engine.store.access.audit(
                record.started_by, "run", f"workflow/{record.workflow}", f"{record.id} change"
            )

    def count(self, fate: Fate, waiting: int) -> None:
        self.files[fate] += 1
        done, rows = self.files.total(), self._report(self._collect).rows_out
        self._run.progress[self._collect] = Progress(self._collect, done / (done + waiting), rows or 0)
        self._run.engine.changed(self._run.record.id)

    def add(self, stages: dict[str, StageRecord]) -> None:
        for name, outcome in ((name, stage.outcome) for name, stage in stages.items() if stage.outcome):
            total = self._outcomes[name]
            total.published += outcome.published[: _MOST_PUBLISHED - len(total.published)]
            for step, report in ((step, each) for step, each in outcome.steps.items() if each.status == "completed"):
                _add(total.steps[step], report)

    def _report(self, step: str) -> StepReport:
        return self._outcomes[self._run.plan.steps[step]].steps[step]

    def end(self, status: Status, error: str | None, culprit: str | None) -> None:
        self._audit_once()
        files, report = self.files, self._report(self._collect)
        report.attributes = {"files": files["committed"], "duplicates": files["duplicate"]}
        report.attributes["set_aside"] = files["set_aside"]
        report.status = "completed" if status == "completed" else report.status
        if status == "failed":
            self._report(culprit or self._collect).status = "failed"
            self._outcomes[self._run.plan.steps[culprit or self._collect]].error = error
        for stage in self._run.plan.stages:
            record = self._run.stages.setdefault(stage.id, StageRecord(stage.id))
            if record.status in ACTIVE:
                record.outcome, record.finished_at = self._outcomes[stage.id], time.time()
                self._run.save(record, "failed" if record.outcome.error else "completed")


def _add(total: StepReport, report: StepReport) -> None:
    total.status = "completed"
    for field in ("rows_in", "rows_out", "rejected", "filtered", "seconds"):
        if (value := getattr(report, field)) is not None:
            setattr(total, field, (getattr(total, field) or 0) + value)
    for port, rows in report.ports.items():
        total.ports[port] = total.ports.get(port, 0) + rows
    total.rejects += report.rejects
    for name, number in report.attributes.items():
        if name in (*_COUNTS, *_LEVELS) and isinstance(number, int):
            total.attributes[name] = number + (total.attributes.get(name, 0) if name in _COUNTS else 0)
