"""A real-time deployment's throughput, latency and errors, as users see them."""

from collections.abc import Mapping
from datetime import UTC, datetime

from towpath.engine.context import ActiveRun
from towpath.engine.meter import total
from towpath.planning.plan import PlannedStep
from towpath.views.deployments import Moment, StepTraffic, Traffic

_RECENT_REPORTS = 5


def traffic_view(run: ActiveRun) -> Traffic:
    meter, steps = run.meter, next(stage.steps for stage in run.plan.stages if stage.id == run.plan.realtime)
    worker = run.workers.get(run.plan.realtime or "")
    return Traffic(
        address=f"{meter.address} on the worker {worker}" if worker else meter.address,
        requests=meter.statuses.total(),
        errors=_errors(meter.statuses),
        statuses=dict(sorted(meter.statuses.items())),
        pending=meter.recent[-1].pending if meter.recent else 0,
        steps=[_step(run, step) for step in steps],
        history=[
            Moment(
                at=datetime.fromtimestamp(each.at, UTC),
                per_second=round(sum(each.statuses.values()) / each.seconds, 1),
                errors_per_second=round(_errors(each.statuses) / each.seconds, 1),
                median=each.median,
                p99=each.p99,
            )
            for each in meter.recent
        ],
    )


def _errors(statuses: Mapping[int, int]) -> int:
    return sum(count for status, count in statuses.items() if status >= 400)


def _step(run: ActiveRun, step: PlannedStep) -> StepTraffic:
    reports = list(run.meter.recent)[-_RECENT_REPORTS:]
    lately = total([each.steps[step.id] for each in reports if step.id in each.steps])
    ever = run.meter.steps.get(step.id) or total([])
    return StepTraffic(
        id=step.id,
        service=step.service,
        rows_in=ever.rows_in,
        rows_out=ever.rows_out,
        rejected=ever.rejected,
        errors=ever.errors,
        per_second=round(lately.rows_in / (sum(each.seconds for each in reports) or 1), 1),
        latency=lately.seconds / lately.calls if lately.calls else None,
    )
