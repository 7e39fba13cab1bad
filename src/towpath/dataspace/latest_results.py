"""Keeping the results that offerings with `latest` serve."""

from contextlib import suppress

from towpath.dataspace.offerings import Offered, Offerings
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.errors import Invalid
from towpath.jobs import Place
from towpath.planning.plan import Plan
from towpath.spool import result_key
from towpath.store.runs import RunRecord


class LatestResults:
    def __init__(self, engine: Engine, offerings: Offerings) -> None:
        self._engine, self._store, self._offerings = engine, engine.store, offerings

    def start_keeping(self) -> None:
        self._engine.on_start.append(self._keep_result)
        self._engine.on_finish.append(self._offer_result)

    def _served_by(self, record: RunRecord) -> list[Offered]:
        """Only a run of the pinned versions counts, and only on its own source, without a person's parameters."""
        request, served = record.request, list[Offered]()
        if record.version and not (record.parent or request.dry_run or request.audience):
            for name in (
                n for kind, n in self._store.definitions.dependants("workflow", record.workflow) if kind == "offering"
            ):
                with suppress(Invalid):
                    served.append(self._offerings.get(name))
        plan = self._store.runs.plan(record.plan_id) if served else None
        return [
            each
            for each in served
            if plan
            and _same(each.release.source, plan)
            and request.refs.items() <= self._offerings.references.held(each.pin.versions).items()
            and self._untouched(record, plan)
        ]

    def _untouched(self, record: RunRecord, plan: Plan) -> bool:
        if record.request.retry_of:
            return self._untouched(self._store.runs.get(record.request.retry_of), plan)
        defaults = {name: param.default for name, param in plan.params.items()}
        triggered = record.trigger in ("cron", "at", "change", "after")
        plain = record.request.params == defaults and record.trigger != "backfill"
        return (triggered or plain) and not (record.request.inputs or record.request.lent_secrets)

    def _keep_result(self, record: RunRecord) -> None:
        for offered in self._served_by(record):
            for step in offered.release.source.outputs if offered.release.source else ():
                place = record.request.outputs.setdefault(step, Place(also_own_place=True))
                place.keep_table_in = result_key(record.request.lineage)

    def _offer_result(self, run: ActiveRun) -> None:
        for offered in self._served_by(run.record) if run.record.status == "completed" else ():
            output = next(iter(run.plan.outputs))
            outcome = run.stages[run.plan.steps[output]].outcome
            parts = outcome.tables.get(output, []) if outcome else []
            if parts and parts[0].key.startswith(result_key(run.record.request.lineage)):
                self._store.sharing.offer_latest(offered.offering.name, run.record.id)


def _same(pinned: Plan | None, ran: Plan) -> bool:
    def versions(plan: Plan) -> list[object]:
        return [(each.workflow, each.version, [u for u in each.uses if u[0] != "pool"]) for each in plan.family()]

    return pinned is not None and versions(pinned) == versions(ran)
