"""Named events, and what follows the end of a run. Each is committed together with all that it causes."""

from typing import Any

from towpath.access.actor import TOWPATH, Actor
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.jobs import Place
from towpath.spool import result_key
from towpath.store.runs import RunRecord
from towpath.triggers.alerts import Alerts
from towpath.triggers.facts import RunFacts
from towpath.triggers.firing import Firing, Starter, digest_of
from towpath.triggers.registry import Registry


def counts(run: RunRecord) -> bool:
    """Drafts, dry runs and previews cause nothing, and a sub-workflow's caller speaks for it."""
    return bool(run.version) and not run.parent and not run.request.dry_run


def _has_followers(run: RunRecord) -> bool:
    """Rows that are made for a contract go nowhere else."""
    return counts(run) and not run.request.audience


def _causes(run: RunRecord | None) -> list[str]:
    return [*run.request.causes, run.workflow] if run else []


class Events:
    def __init__(self, engine: Engine, registry: Registry, starter: Starter, alerts: Alerts) -> None:
        self._engine, self._registry, self._starter, self._alerts = engine, registry, starter, alerts
        engine.on_start.append(self._keep_outputs_for_followers)
        engine.on_finish.append(self._run_ended)
        engine.on_news.append(self._news)

    def emit(
        self,
        name: str,
        payload: dict[str, Any],
        *,
        cause: RunRecord | None = None,
        actor: Actor = TOWPATH,
        key: str | None = None,
    ) -> list[RunRecord]:
        started = []
        for armed, trigger in self._registry.listeners("event", name):
            # Listeners to every workflow would otherwise start each other in every order.
            if payload["workflow"] in trigger.of if trigger.of else not (cause and cause.request.by_system_event):
                firing = Firing(armed, trigger, payload=payload, actor=actor, cause=cause, causes=_causes(cause))
                firing.key = key and f"{key}/{armed.name}/{digest_of(trigger)}"
                started.append(self._starter.fire(firing))
        return started

    def happened(self, event: str, workflow: str, text: str, run: RunRecord | None = None) -> None:
        """An event of the system."""
        payload = {
            "event": event,
            "workflow": workflow,
            "run": run and run.id,
            "error": run and run.error,
            "text": text,
        }
        told = self._engine.store.run_locks.veiled_event(payload)
        facts = RunFacts(self._engine, run if told == payload else None)  # An encrypted run keeps them to itself.
        batch = facts.batch()
        self._alerts.raise_for(event.partition(".")[2], told | {"batch": batch}, facts.look_up)
        self.emit(event, told | {"batch": batch} if batch else told, cause=run)

    def _news(self, run: ActiveRun, event: str, text: str) -> None:
        if (record := run.record).version:
            self.happened(event, record.workflow, f"Run {record.id} of '{record.workflow}': {text}", record)

    def _keep_outputs_for_followers(self, record: RunRecord) -> None:
        followers = self._registry.listeners("after", record.workflow)
        # A follower would take a replay's few rows for the whole table.
        if _has_followers(record) and not record.request.replay and any(armed.takes_input for armed, _ in followers):
            request = record.request
            for step in self._engine.store.runs.plan(record.plan_id).outputs:
                request.outputs.setdefault(step, Place(also_own_place=True)).keep_table_in = result_key(request.lineage)

    def _run_ended(self, run: ActiveRun) -> None:
        record = run.record
        if not counts(record) or record.status == "skipped":
            return
        text = f"Run {record.id} of '{record.workflow}' {record.status}. {record.error or ''}".strip()
        self.happened(f"run.{record.status}", record.workflow, text, record)
        for armed, trigger in (
            self._registry.listeners("after", record.workflow)
            if record.status == "completed" and _has_followers(record)
            else ()
        ):
            outcomes = ((step, run.stages[run.plan.steps[step]].outcome) for step in run.plan.outputs)
            kept = result_key(record.request.lineage)
            tables = {
                step: outcome.tables[step]
                for step, outcome in outcomes
                if outcome and step in outcome.tables and outcome.tables[step][0].key.startswith(kept)
            }
            nothing = armed.takes_input and run.plan.outputs and not tables
            note = f"Run {record.id} of '{record.workflow}' kept no output for it." if nothing else None
            self._starter.fire(Firing(armed, trigger, tables=tables, cause=record, causes=_causes(record), note=note))
