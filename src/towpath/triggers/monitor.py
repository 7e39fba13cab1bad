"""Noticing what does not happen: a run that does not end, and a workflow that nothing starts."""

import time

from towpath.definitions.fields import seconds
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.engine.pace import is_late
from towpath.store import Store
from towpath.triggers.events import Events, counts
from towpath.triggers.registry import Armed, Registry
from towpath.triggers.schedule import SILENCE
from towpath.triggers.windows import suspended_until


def silence(store: Store, armed: Armed, now: float) -> tuple[float, bool]:
    """Since when nothing has started it, and whether that is too long."""
    last = store.runs.last_started(armed.name)
    since = max(store.triggers.cursor(armed.name, SILENCE)[0], last.created_at if last else 0)
    return since, now >= since + seconds(armed.expect_every or "") and not suspended_until(armed.suspend, now)


def expected(store: Store, registry: Registry) -> list[Armed]:
    """The workflows that can fall silent. One that is only there to be copied by an instance table never runs."""
    return [
        each
        for each in registry.workflows.values()
        if each.expect_every
        and each.name not in registry.paused
        and (each.triggers or "instances" not in dict(store.definitions.dependants("workflow", each.name)))
    ]


class Monitor:
    def __init__(self, engine: Engine, registry: Registry, events: Events) -> None:
        self._engine, self._store, self._registry, self._events = engine, engine.store, registry, events
        self._known_late: set[str] = set()
        self._look_again: dict[str, float] = {}
        engine.on_finish.append(self._ended)

    def reload(self) -> None:
        self._look_again = {armed.name: 0.0 for armed in expected(self._store, self._registry)}

    def check(self, now: float) -> None:
        for run in list(self._engine.active.values()):
            if run.plan.deadline and not run.record.finished_at:
                self._check_deadline(run, now)
        for name in [name for name, when in self._look_again.items() if when <= now]:
            self._look_again[name] = self._check_silence(self._registry.workflows[name], now)

    def _ended(self, run: ActiveRun) -> None:
        self._check_deadline(run, time.time())
        self._known_late.discard(run.record.id)

    def _check_deadline(self, run: ActiveRun, now: float) -> None:
        record = run.record
        if record.id in self._known_late or not (is_late(record, run.plan, now) and counts(record)):
            return
        self._known_late.add(record.id)
        with self._store.atomic():
            if self._store.triggers.first_occurrence(f"late/{record.id}"):
                state = f"It is {record.status}. {record.reason or ''}".strip()
                text = f"Run {record.id} of '{record.workflow}' has missed its deadline. {state}"
                self._events.happened("run.late", record.workflow, text, record)

    def _check_silence(self, armed: Armed, now: float) -> float:
        """Return when to look again."""
        limit = seconds(armed.expect_every or "")
        if until := suspended_until(armed.suspend, now):
            return until + limit
        since, is_silent = silence(self._store, armed, now)
        if not is_silent:
            return since + limit
        with self._store.atomic():
            if self._store.triggers.first_occurrence(f"silent/{armed.name}/{since}"):
                text = f"Nothing has started '{armed.name}' for {armed.expect_every}."
                self._events.happened("workflow.silent", armed.name, text)
        return now + limit
