"""Carrying out a run's recorded intents to publish, and giving up the others."""

import asyncio
from collections import Counter
from contextlib import suppress

from towpath.engine.context import ActiveRun
from towpath.engine.stage_jobs import UnusableSettings, resolved_settings
from towpath.errors import StepError
from towpath.jobs import Deliver, Discard, Log, Outcome, Publish, Staged
from towpath.planning.files import remote_resource
from towpath.spool import SpoolError, outbox_key, staged_key

_PAUSES = (0.2, 1.0)
"""Between tries to deliver. Only the same intent can find out whether a commit whose answer was lost went through."""
_DISCARD_TRIES = 5
_LEFT = "Hidden .towpath-….tmp files may be left beside its outputs."


def check_clashes(staged: list[Staged]) -> None:
    counts = Counter(each.path for each in staged)
    if path := next((each.path for each in staged if counts[each.path] > 1 and not each.adds), None):
        steps = " and ".join(f"'{each.step}'" for each in staged if each.path == path)
        raise StepError(f"The steps {steps} both write {path}. Give each its own file, or `union` their rows.")


async def publish(run: ActiveRun, staged: list[Staged], *, repeat: bool) -> Outcome:
    """Other systems go first, since they may still refuse, and a rename hardly does."""
    published = []
    for each in (each for each in staged if each.remote):
        if (outcome := await deliver(run, each, repeat)).error:
            break
        published.append(each.path)
    else:
        files = [each for each in staged if not each.remote]
        outcome = await run.engine.executor.run(Publish(files, repeat)) if files else Outcome()
        published += [] if outcome.error else [file.path for file in files]
    outcome.published = published
    return outcome


async def deliver(run: ActiveRun, staged: Staged, repeat: bool) -> Outcome:
    try:
        settings = resolved_settings(run, run.plan.step(staged.step)).values
    except UnusableSettings as error:
        return Outcome(str(error))
    job = Deliver(run.record.request.lineage, run.record.id, staged, settings, repeat)
    for pause in _PAUSES:
        if not (outcome := await run.engine.executor.run(job)).retryable:
            return outcome
        run.log(Log(f"{outcome.error} Trying again.", staged.step, "warning"))
        job.repeat = True
        await asyncio.sleep(pause)
    return await run.engine.executor.run(job)


async def discard(run: ActiveRun) -> None:
    job, spool = Discard(run.record.request.lineage, run.record.id), run.engine.spool
    spool.eventually(spool.sweep)  # Its worker may have been killed.
    if spool.place.is_s3 and not any(step.publishes for stage in run.plan.stages for step in stage.steps):
        return
    try:
        if not await spool.ask(any, map(spool.holds, (staged_key(job.lineage), outbox_key(job.lineage, job.run)))):
            return
    except SpoolError as failure:
        run.log(Log(f"{_LEFT} {failure}", level="warning"))
        return
    for step in (step for stage in run.plan.stages if stage.id in run.stages for step in stage.steps):
        if step.publishes and remote_resource(step):
            with suppress(UnusableSettings, KeyError):  # It looks up a step that never ran, so it staged nothing.
                job.settings[step.id] = resolved_settings(run, step).values
    # Each try at a server that is down would take its whole `timeout`.
    for _ in range(2 if job.settings else _DISCARD_TRIES):
        if not (error := (await run.engine.executor.run(job)).error):
            return
    run.log(Log(f"{_LEFT} {error}", level="warning"))
