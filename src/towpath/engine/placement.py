"""Where a stage asks to run, and what it needs there."""

import os
from collections.abc import Iterator
from typing import Any

from towpath.definitions.placement import FEWEST_WORKFLOWS, LOCAL
from towpath.engine.context import ActiveRun
from towpath.jobs import Placement, RunStage, StepJob
from towpath.planning.commands import FUNCTION as COMMAND
from towpath.planning.plan import Stage


def chosen_worker(run: ActiveRun, stage: Stage) -> str | None:
    """The step's choice, else its workflow's, else that of the step or group that called the workflow."""
    return stage.steps[0].worker or run.plan.worker or run.record.request.worker


def workers_of(run: ActiveRun, stage: str) -> list[str]:
    """All that a deployment's stage has started on, the latest last."""
    return run.stages[stage].workers.splitlines() or [LOCAL]


def note_worker(run: ActiveRun, stage: Stage, worker: str) -> None:
    run.workers.pop(stage.id, None)
    if worker:
        run.workers[stage.id] = worker
    if run.plan.is_deployment:
        record, name = run.stages[stage.id], worker or LOCAL
        record.workers = "\n".join([*(each for each in record.workers.splitlines() if each != name), name])


def placement(run: ActiveRun, stage: Stage, job: RunStage, chosen: str | None = None) -> Placement | None:
    """None for the node's own processes. A teardown finds what was deployed only where it was."""
    first = stage.steps[0]
    chosen = chosen or (workers_of(run, stage.undoes)[-1] if stage.undoes else chosen_worker(run, stage))
    worker = chosen or run.engine.default_worker
    if worker == LOCAL or first.calls or first.awaits_approval or run.plan.under_test:
        return None
    if not chosen and job.live and job.live.address:
        return None  # Its callers know it by the server's address.
    found = Placement(worker, not chosen, undoes=bool(stage.undoes), waits=not job.dry_run)
    found.is_endless = stage.endless and not job.dry_run
    if found.is_endless and run.stages[stage.id].workers:
        found.previous = workers_of(run, stage.id)[-1]
    elif worker == FEWEST_WORKFLOWS:
        found.previous = next(reversed(run.workers.values()), "")
    for step in job.steps:
        found.files |= dict.fromkeys(_files(step, run), step.id)
        found.embedded |= dict.fromkeys(_embedded_databases(step.settings) if not step.code else (), step.id)
    return found


def _files(step: StepJob, run: ActiveRun) -> Iterator[str]:
    given, own = step.given, set(step.paths)
    if given and not given.also_own_place:
        own -= {step.settings.get("path"), (step.settings.get("resource") or {}).get("path")}
    paths = [*own, given and given.path, step.function == COMMAND and step.settings["fixed"]["folder"]]
    for path in (path for path in paths if path and not path.startswith(run.engine.spool.folder.as_posix() + os.sep)):
        yield from (os.path.normpath(path), os.path.realpath(path))


def _embedded_databases(settings: Any) -> Iterator[str]:
    if isinstance(settings, dict) and settings.get("interface") in ("duckdb", "sql") and settings.get("path"):
        yield settings["path"]
    elif isinstance(settings, dict | list):
        for each in settings.values() if isinstance(settings, dict) else settings:
            yield from _embedded_databases(each)
