"""The engine's part in a real-time stage: its port, its rejects, and its turn after the version before."""

from hashlib import sha256

from towpath.engine.context import ActiveRun
from towpath.engine.meter import total
from towpath.errors import TowpathError
from towpath.jobs import Live, Outcome, Progress, Rejected, RunStage, StepReport, Traffic
from towpath.planning.plan import Stage
from towpath.spool import live_rejects


def make_live(run: ActiveRun, job: RunStage) -> None:
    source = job.steps[0]
    job.live, run.meter.secrets = Live(run.plan.workflow), _digest_of_secrets(run)
    if topic := source.settings.get("resource", {}).get("topic"):
        run.meter.address = f"topic {topic}"
        job.live.has_subscribed = run.engine.store.triggers.has_occurred(_subscription(run))
        return
    host, port = job.live.address = str(source.settings.get("host") or "127.0.0.1"), int(source.settings["port"])
    scheme = source.settings.get("protocol") or "http"
    scheme = {"http": "https", "tcp": "tls"}[scheme] if source.settings.get("tls_cert") else scheme
    run.meter.address = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    if not run.is_deployed:
        job.live.predecessor = next((each.record.request.lineage for each in _serving_same_port(run)), None)


def note_start(run: ActiveRun) -> None:
    """Brokers forget a group that is stopped for a week, and `start: newest` must not skip a second time."""
    if run.meter.address.startswith("topic "):
        run.engine.store.triggers.note_for_good(_subscription(run))


def _subscription(run: ActiveRun) -> str:
    return f"subscribed/{run.plan.workflow}/{sha256(run.meter.address.encode()).hexdigest()[:16]}"


def _digest_of_secrets(run: ActiveRun) -> str:
    return run.digest_of_secrets(next(stage for stage in run.plan.stages if stage.id == run.plan.realtime))


def has_old_secrets(run: ActiveRun) -> bool:
    """Whether a secret has changed or gone since its worker got it."""
    try:
        return bool(run.meter.secrets) and run.meter.secrets != _digest_of_secrets(run)
    except TowpathError:
        return True


def note(run: ActiveRun, event: Traffic | Rejected) -> None:
    if isinstance(event, Rejected):
        _enter(run, event.step, event.key, event.rows)
        return
    run.meter.add(event)
    for listener in run.engine.on_traffic:
        listener(run, event)
    for name in event.steps:
        run.progress[name] = Progress(name, None, run.meter.steps[name].rows_out)
    if event.steps:
        run.engine.changed(run.record.id)


async def recover_live_rejects(run: ActiveRun) -> None:
    """A caller may have been told of one just before the server was killed."""
    for step, key, rows in await run.engine.spool.ask(live_rejects, run.engine.spool, run.record.id):
        _enter(run, step, key, rows)


def _enter(run: ActiveRun, step: str, key: str, rows: int) -> None:
    from towpath.engine.rejects import enter_rejects  # It imports the engine, which imports this.

    enter_rejects(run, step, key, rows)


def _others(run: ActiveRun) -> list[ActiveRun]:
    runs = run.engine.active_of(run.record.workflow)
    return [each for each in runs if each is not run and each.plan.realtime and not each.record.request.dry_run]


def retire_predecessors(run: ActiveRun) -> None:
    """Only now that this one serves, so that a broken version leaves the one before in place."""
    for old in (each for each in _others(run) if each.record.created_at < run.record.created_at and not each.ending):
        if run.engine.store.runs.ask_to_cancel(old.record.id, run.record.started_by or "towpath"):
            old.stop("cancelled", f"Replaced by run {run.record.id}.")


def has_successor(run: ActiveRun) -> bool:
    """The worker then passes its connections on, and does not close them."""
    return not run.engine.giving_up and bool(_serving_same_port(run))


def _serving_same_port(run: ActiveRun) -> list[ActiveRun]:
    return [each for each in _others(run) if each.is_deployed and not each.ending and _port_of(each) == _port_of(run)]


def _port_of(run: ActiveRun) -> str:
    return run.meter.address.rpartition(":")[2]


def summary(run: ActiveRun, stage: Stage) -> Outcome:
    counts = {step.id: run.meter.steps.get(step.id) or total([]) for step in stage.steps}
    return Outcome(
        steps={
            name: StepReport("completed", each.rows_in, each.rows_out, each.rejected, seconds=each.seconds)
            for name, each in counts.items()
        }
    )
