"""From a trigger that has fired to a run. Whatever keeps one from starting is recorded as a skipped or failed run."""

import os
import time
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec

from towpath.access.actor import TOWPATH, Actor
from towpath.definitions.fields import seconds
from towpath.definitions.triggers import SOURCES, Trigger
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.engine.outputs import keep_unclaimed_outputs
from towpath.errors import Conflict, Invalid, TowpathError
from towpath.expressions import cron
from towpath.jobs import Part, Place
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.planning.triggers import is_reserved
from towpath.store import StoreError
from towpath.store.runs import ACTIVE, FILE, Request, RunRecord, new_run_id
from towpath.triggers.registry import Armed, Library, Registry
from towpath.triggers.windows import suspended_until

MAX_QUEUED_TICKS = 1000


@dataclass
class Firing:
    workflow: Armed
    trigger: Trigger
    run_id: str = field(default_factory=new_run_id)
    key: str | None = None
    """No two runs have the same one."""
    scheduled_at: float | None = None
    causes: list[str] = field(default_factory=list)
    payload: dict[str, Any] = field(default_factory=dict)
    """Values for the parameters of the same names."""
    body: Place | None = None
    tables: dict[str, list[Part]] | None = None
    actor: Actor = TOWPATH
    cause: RunRecord | None = None
    """The run whose end or lateness fired it."""
    digest: str | None = None
    backfill: tuple[str, int] | None = None
    note: str | None = None
    """A reason to skip it."""

    @property
    def may_loop(self) -> bool:
        """Runs that cannot even start would follow each other without a pause."""
        return bool(self.trigger.loop) and not (self.cause and self.cause.finished_at == self.cause.created_at)


def digest_of(trigger: Trigger) -> str:
    """Two triggers that fire together give one run, unless they ask for different things."""
    return sha256(msgspec.json.encode(trigger.params, order="sorted")).hexdigest()[:8]


class Starter:
    def __init__(self, engine: Engine, library: Library, registry: Registry) -> None:
        self._engine, self._library, self._registry = engine, library, registry
        self._runs = engine.store.runs
        engine.holds.append(self._suspension)
        engine.leaves_out.append(self._pause_of_member)
        engine.gives_way.append(self._is_overtaken)

    def fire(self, firing: Firing, *, strict: bool = False) -> RunRecord:
        """With `strict`, someone waits for the answer, and gets an error in place of a failed run."""
        if firing.key and (earlier := self._runs.with_unique_key(firing.key)):
            return earlier
        name, trigger = firing.workflow.name, firing.trigger
        request = Request(firing.run_id, firing.run_id, timezone=trigger.timezone)
        record = RunRecord(firing.run_id, name, "", request, self._engine.owner, time.time(), firing.workflow.version)
        record.trigger, record.started_by = "backfill" if firing.backfill else trigger.source, firing.actor.name
        record.scheduled_at, record.unique_key = firing.scheduled_at, firing.key
        request.causes, request.digest = firing.causes, firing.digest
        if cause := firing.cause:
            request.set_off_by = sorted({cause.started_by, *cause.request.set_off_by})
        request.by_system_event = bool(trigger.event and is_reserved(trigger.event))
        try:
            record.reason = firing.note or (None if firing.backfill else self._reason_to_skip(firing))
            if not record.reason:
                record.plan_id = self._library.plan_id(name)
                self._fill(request, firing, self._runs.plan(record.plan_id))
        except TowpathError as error:
            if strict or isinstance(error, StoreError):
                raise
            record.error = f"It could not start. {error}"
        if record.reason or record.error:
            record.status = "failed" if record.error else "skipped"
            record.plan_id = self._runs.add_plan(Plan(name, [], {}))
            self._engine.record_unstarted(record)
        else:
            request.causes = [] if firing.may_loop else firing.causes
            self._make_room(firing, request)
            if self._engine.start(record).plan.collects and record.trigger == "change":
                return record  # It is audited once it has found something to do.
        self._engine.store.access.audit(record.started_by, "run", f"workflow/{name}", f"{record.id} {record.trigger}")
        return record

    def active(self, workflow: str) -> list[ActiveRun]:
        """Those that count as overlapping: not drafts, previews, dry runs, backfills, transfers or others' calls."""
        return [
            run
            for run in self._engine.active_of(workflow)
            if run.record.status in ACTIVE
            and run.record.version
            and not (run.record.request.dry_run or run.record.trigger in ("backfill", "call", "transfer", FILE))
        ]

    def _reason_to_skip(self, firing: Firing) -> str | None:
        name, trigger = firing.workflow.name, firing.trigger
        if pauser := self._registry.paused.get(name):
            return f"{pauser} has paused the workflow."
        if firing.scheduled_at and suspended_until(firing.workflow.suspend, firing.scheduled_at):
            return "It fell in a suspension window."
        if name in firing.causes and not firing.may_loop:
            loop = " → ".join([*firing.causes[firing.causes.index(name) :], name])
            return f"{loop} is a loop. If it is meant, give the trigger a `loop`, as in `loop: 1m`."
        if trigger.source == "after" and name in firing.causes and not firing.tables:
            # Else each tick or run by hand would start another endless chain, and the queue would only grow.
            records = (run.record for run in self.active(name) if not run.ending)
            looping = (each for each in records if each.trigger == "after" and each.request.not_before)
            if waiting := next((each for each in looping if not each.started_at), None):
                return f"Run {waiting.id} is waiting already, and carries the loop on."
        if trigger.overlap == "skip" and (earlier := self.active(name)):
            return f"Run {earlier[0].record.id} was still active."
        if firing.scheduled_at and len(self.active(name)) > MAX_QUEUED_TICKS:
            return f"{MAX_QUEUED_TICKS:,} runs were waiting already."
        return None

    def _fill(self, request: Request, firing: Firing, plan: Plan) -> None:
        # Whoever sends an event must not get to choose a file.
        brought = {k: v for k, v in firing.payload.items() if k in plan.params and plan.params[k].type != "file"}
        files = [name for name, param in plan.params.items() if param.type == "file"]
        fixed = dict(firing.trigger.params)
        if document := self._library.find("workflow", plan.workflow):
            fixed |= {name: os.path.join(document.base, str(fixed[name])) for name in files if name in fixed}
        receiver = min(plan.inputs, key=plan.inputs.__getitem__, default=None)
        if firing.body and "body" in files:
            brought["body"] = str(self._engine.spool.folder / (firing.body.key or ""))
        elif firing.body and receiver:
            request.inputs[receiver] = firing.body
        if tables := firing.tables:
            single = len(tables) == len(plan.inputs) == 1
            by_input = dict(zip(plan.inputs, tables.values(), strict=True)) if single else tables
            request.inputs = {name: Place(table=parts) for name, parts in by_input.items() if name in plan.inputs}
        for name in (name for name, has_place in plan.inputs.items() if not has_place and name not in request.inputs):
            raise Invalid(f"Its trigger brought no data for the step '{name}'.")
        request.params, request.priority = bind_params(plan.params, brought | fixed), plan.priority
        inherited = firing.cause.request.resources if firing.cause and request.inputs else ()
        request.resources = self._library.permitted_resources(plan, firing.actor.unless_admin, inherited)
        keep_unclaimed_outputs(plan, request)
        request.refs = self._engine.references.values(plan.refs)
        for secret in plan.secrets:
            self._engine.secrets.get(secret)

    def _make_room(self, firing: Firing, request: Request) -> None:
        name, trigger = firing.workflow.name, firing.trigger
        overlap = trigger.overlap or ("allow" if trigger.source in ("webhook", "event") else "queue")
        request.lane = firing.backfill or (None if overlap == "allow" else (f"triggered/{name}", 1))
        if firing.backfill:
            return
        if overlap == "replace":
            for run in (run for run in self.active(name) if not run.ending):
                self._runs.ask_to_cancel(run.record.id, f"run {firing.run_id}")
                run.stop("cancelled", f"Run {firing.run_id} replaced it.")
        if trigger.loop and (last := self._runs.last_started(name)):
            request.not_before = max(last.started_at or last.created_at, last.request.not_before or 0) + seconds(
                trigger.loop
            )

    def _is_overtaken(self, run: ActiveRun) -> bool:
        """A `change` trigger starts the rest anew, on the workflow as it is now."""
        name, trigger = run.record.workflow, run.record.trigger
        if trigger in SOURCES and (name in self._registry.paused or name not in self._registry.workflows):
            return True
        return trigger == "change" and (self._library.plan_id(name) != run.record.plan_id or self._has_old_refs(run))

    def _has_old_refs(self, run: ActiveRun) -> bool:
        try:
            return self._engine.references.values(run.plan.refs) != run.record.request.refs
        except Conflict:
            return False

    def _is_triggered(self, run: ActiveRun) -> bool:
        """By its own trigger, or by that of a group that it is a member of."""
        caller = self._engine.active.get(run.record.parent or "")
        if caller and run.record.workflow in self._registry.members_of(caller.record.workflow):
            return self._is_triggered(caller)
        return run.record.trigger in SOURCES

    def _pause_of_member(self, run: ActiveRun, workflow: str) -> str | None:
        pauser = self._registry.paused.get(workflow)
        if pauser and workflow in self._registry.members_of(run.record.workflow) and self._is_triggered(run):
            # Pausing a group lets its active runs go on.
            return None if run.record.workflow in self._registry.paused else f"{pauser} has paused it."
        return None

    def _suspension(self, run: ActiveRun) -> tuple[float, str] | None:
        """A run that brings data is held rather than skipped, so that nothing is lost to maintenance."""
        armed = self._registry.workflows.get(run.record.workflow) if self._is_triggered(run) else None
        until = suspended_until(armed.suspend, time.time()) if armed else None
        return (until, f"The workflow is suspended until {cron.spelled(until, 'UTC')}.") if until else None
