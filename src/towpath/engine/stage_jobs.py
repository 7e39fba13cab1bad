"""The job for one attempt of a stage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from towpath.engine.batches.attributes import batch_attribute
from towpath.engine.context import ActiveRun
from towpath.errors import TowpathError
from towpath.jobs import Part, Place, RunStage, State, StepJob
from towpath.planning.catalog import format_of
from towpath.planning.plan import PlannedStep, Stage, step_of
from towpath.planning.resolve import Resolved, bind_sql, resolve
from towpath.planning.state import holds_sessions, idle_in_flush
from towpath.spool import result_key
from towpath.store import StoreError

APPROVAL_SAMPLE_ROWS = 100


class UnusableSettings(TowpathError):
    def __init__(self, step: str, message: str) -> None:
        super().__init__(message)
        self.step = step


def imported_tables(run: ActiveRun, stage: Stage) -> dict[str, list[Part]]:
    outcomes = ((port, run.stages[source].outcome) for port, source in stage.imports.items())
    return {port: outcome.tables[port] for port, outcome in outcomes if outcome and port in outcome.tables}


def stage_job(run: ActiveRun, stage: Stage, attempt: int) -> RunStage:
    request = run.record.request
    idle = idle_in_flush(run.plan) if request.batch and batch_attribute(request.batch, "kind") == "flush" else ()
    steps = [
        StepJob(step.id, step.function, step.base, inputs=step.inputs, skipped_because="No file has come.")
        if step.id in idle
        else _step_job(run, step, attempt)
        for step in stage.steps
    ]
    job = RunStage(run.record.id, request.lineage, stage.id, attempt, steps, request.key)
    job.dry_run, job.sample = request.dry_run, request.sample
    job.audience = "" if request.linkable else request.audience
    job.pinned, job.under_test = bool(request.audience), run.plan.under_test
    job.rehearse = request.dry_run and any(step.is_read_again for step in stage.steps)
    job.tables, job.queue = imported_tables(run, stage), run.plan.workflow if run.plan.collects else ""
    for step in filter(holds_sessions, stage.steps if idle else ()):
        job.tables |= {port: [] for port in step.inputs if step_of(port) in idle}
    if stage.steps[0].calls:
        # Rows go straight to the sub-workflow, unless they are what it runs for.
        if job.tables and steps[0].settings.get("for_each") not in ("row", "rows"):
            steps[0].inputs, job.tables = [], {}
        return job
    if stage.steps[0].awaits_approval:
        job.show = (stage.steps[0].id, APPROVAL_SAMPLE_ROWS) if steps[0].inputs and not request.dry_run else None
        return job
    kept = (step.id for step in steps if step.given and step.given.keep_table_in)
    job.exports = list(dict.fromkeys([*stage.exports, *kept]))
    if request.show and run.plan.steps[step_of(request.show[0])] == stage.id:
        job.show = request.show
    return job


@contextmanager
def _blaming(step: PlannedStep) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except TowpathError as error:
        raise UnusableSettings(step.id, str(error)) from None


def resolved_settings(run: ActiveRun, step: PlannedStep) -> Resolved:
    """For one job. They are never kept, and from here on the run masks their secrets."""
    if not (step.settings.bindings or step.settings.sql):
        return Resolved(step.settings.values)
    with _blaming(step):
        settings = resolve(step.settings, run.look_up_for(step), absolute_paths=run.record.request.by_admin)
    if step.code or "fixed" in step.settings.values:
        _refuse_programs_as_data(step, settings.paths, str(run.engine.spool.folder))
    for secret in settings.secrets:
        run.keep_secret(secret)
    return settings


def _step_job(run: ActiveRun, step: PlannedStep, attempt: int) -> StepJob:
    request, settings, when = run.record.request, resolved_settings(run, step), step.when
    if when:
        with _blaming(step):
            when = bind_sql(when, run.look_up_for(step))
    given = request.inputs.get(step.id) or request.outputs.get(step.id)
    if step.id == run.plan.collects and request.batch and not given:
        file = request.batch.file
        given = Place(file.name, key=file.key) if file.key else Place(file.name, file.path or None)
    if given and step.id in request.outputs and given.name and not given.path:
        key = result_key(request.lineage, f"{run.record.id}-{attempt}-{step.id}")
        given = Place(given.name, key=key, keep_table_in=given.keep_table_in)
    return StepJob(
        step.id,
        step.function,
        step.base,
        code=run.plan.code[step.code] if step.code else None,
        settings=settings.values,
        sql=settings.sql,
        paths=settings.paths,
        closed=run.engine.closed_files.patterns(settings.paths),
        when=when,
        inputs=step.inputs,
        outputs=step.outputs,
        unconnected=step.unconnected,
        discarded=step.discarded,
        reject=step.reject,
        calls=bool(step.calls),
        given=given,
        real_runs_only=step.real_runs_only,
        skipped_because=step.skipped_because,
        state=_state(run, step) if step.keeps_state else None,
    )


def _state(run: ActiveRun, step: PlannedStep) -> State:
    """A dry run sees what the next file would, and a test starts afresh."""
    if run.flight:
        return run.flight.states[step.id]
    states = {} if run.plan.under_test else run.engine.store.batches.queue(run.plan.workflow).states
    return states.get(step.id, State())


def _refuse_programs_as_data(step: PlannedStep, paths: dict[str, str | None], spool: str) -> None:
    """A user's code may write wherever a designer points it, and so replace a script that an admin's step runs."""
    for path in (os.path.normpath(path) for path, root in paths.items() if root):
        if not (format_of(path) or path.startswith(spool + os.sep)):
            name = os.path.basename(path)
            raise UnusableSettings(
                step.id, f"{name} is not named as a data file. An admin can define a resource for it."
            )
