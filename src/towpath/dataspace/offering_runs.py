"""Starting the run that prepares an offering's rows."""

import os
import time
from typing import Any

from towpath.dataspace.offerings import Offered, Offerings
from towpath.definitions.fields import seconds
from towpath.engine.engine import Engine
from towpath.errors import Conflict, NotFound, TowpathError
from towpath.jobs import Part, Place
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.store import StoreError
from towpath.store.runs import Request, RunRecord, new_run_id

TRIGGER = "transfer"


class OfferingRuns:
    def __init__(self, engine: Engine, offerings: Offerings) -> None:
        self._engine, self._store, self._library, self._offerings = engine, engine.store, offerings.library, offerings

    def start(
        self, name: str, request: Request, *, by: str, config: dict[str, Any], given: Place | None, extension: str
    ) -> RunRecord:
        """If it cannot start, the run that is returned has failed, so that people and alerts hear of it."""
        record = RunRecord(new_run_id(), name, "", request, self._engine.owner, time.time(), trigger=TRIGGER)
        record.started_by = by
        try:
            offered = self._offerings.get(name)
            plan = offered.release.plan
            record.workflow, record.version = plan.workflow, plan.version
            self._fill(request, offered, config, given)
            request.outputs = {offered.release.output: Place(f"{name}.{extension}")}
        except StoreError:
            raise
        except TowpathError as error:
            record.status, record.error = "failed", f"It could not start. {error}"
            record.plan_id = self._store.runs.add_plan(Plan(record.workflow, [], {}))
            self._engine.record_unstarted(record)
        else:
            record.plan_id = self._store.runs.add_plan(plan)
            self._engine.start(record)
        self._store.access.audit(record.started_by, "run", f"workflow/{record.workflow}", f"{record.id} {TRIGGER}")
        return record

    def _fill(self, request: Request, offered: Offered, config: dict[str, Any], given: Place | None) -> None:
        offering, release = offered.offering, offered.release
        if deleted := self._offerings.deleted_part(offering.name, offered.pin.versions):
            raise NotFound(deleted)
        for secret in release.plan.secrets:
            self._engine.secrets.get(secret)
        request.refs = self._offerings.references.for_release(offering.name, offered.pin.versions, release.plan.refs)
        fixed = dict(offering.params)
        if document := self._library.find("offering", offering.name):
            files = (name for name in fixed if release.plan.params[name].type == "file")
            fixed |= {name: os.path.join(document.base, str(fixed[name])) for name in list(files)}
        request.params = bind_params(release.plan.params, fixed | bind_params(release.config, config))
        request.linkable, request.priority = offering.linkable, release.plan.priority
        inherited: list[str] = []
        if offering.latest:
            run, table = self._latest(offered)
            given, inherited, request.source_run = Place(table=table), run.request.resources, run.id
        request.inputs = {release.input: given} if given else {}
        request.resources = self._library.permitted_resources(release.plan, None, inherited)

    def _latest(self, offered: Offered) -> tuple[RunRecord, list[Part]]:
        offering, source = offered.offering, offered.release.source
        if not (source and (run_id := self._store.sharing.latest_runs().get(offering.name))):
            raise Conflict(f"The pinned version of '{offering.workflow}' has no result yet.")
        run, output = self._store.runs.get(run_id), next(iter(source.outputs))
        if offering.max_age and time.time() - (run.started_at or 0) > seconds(offering.max_age):
            raise Conflict(f"The latest result of the pinned '{offering.workflow}' is older than {offering.max_age}.")
        outcome = self._store.runs.stages(run_id)[source.steps[output]].outcome
        assert outcome
        return run, outcome.tables[output]
