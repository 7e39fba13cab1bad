"""This node's offerings: their pins, what they promise, and the runs that they start."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from towpath.dataspace.directory import Library
from towpath.dataspace.pinned_references import KIND, PinnedReferences
from towpath.definitions.document import Document
from towpath.definitions.fields import seconds
from towpath.definitions.sharing import Offering
from towpath.engine.context import ActiveRun
from towpath.engine.engine import Engine
from towpath.errors import Conflict, Invalid, NotFound, TowpathError
from towpath.jobs import Part, Place
from towpath.planning.catalog import Catalog
from towpath.planning.offerings import ReleasePlan, plan_offering
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan, PlannedParam
from towpath.spool import result_key
from towpath.store import Store, StoreError
from towpath.store.runs import Request, RunRecord, new_run_id
from towpath.store.sharing import PinRecord
from towpath.views.sharing import CatalogueEntry, Promise

TRIGGER = "transfer"


class _Pinned:
    """A catalog in which some definitions are as they were."""

    def __init__(self, versions: dict[str, int], store: Store, library: Library, current: Catalog) -> None:
        self._current, self._documents = current, {}
        for key, number in versions.items():
            kind, _, name = key.partition("/")
            if version := store.definitions.version(kind, name, number):
                self._documents[key] = library.document(version)

    def find(self, kind: str, name: str) -> Document | None:
        return self._documents.get(f"{kind}/{name}") or self._current.find(kind, name)

    def names(self, kind: str) -> Iterable[str]:
        return self._current.names(kind)


@dataclass(frozen=True)
class Offered:
    offering: Offering
    pin: PinRecord
    release: ReleasePlan

    @property
    def promise(self) -> Promise:
        offering = self.offering
        shared = offering.model_dump(include={"infrastructure", "linkable", "latest", "max_age", "input", "output"})
        columns = offering.columns if isinstance(offering.columns, list) else None
        config = _config_schema(self.release.config) if offering.infrastructure else None
        return Promise(columns=columns, config=config, **shared)


class Offerings:
    def __init__(self, engine: Engine, library: Library) -> None:
        self._engine, self._store, self._library = engine, engine.store, library
        self._offered: dict[str, tuple[Document, Offered]] = {}
        self.pins_moved = 0
        self.references = PinnedReferences(engine)

    def get(self, name: str) -> Offered:
        document, pin = self._library.find("offering", name), self._store.sharing.pin(name)
        if not (document and pin and isinstance(document.model, Offering)):
            raise NotFound(f"There is no offering '{name}'.")
        cached = self._offered.get(name)
        if not cached or cached[0] is not document or cached[1].pin != pin:
            cached = self._offered[name] = document, Offered(document.model, pin, self.plan(document, self._library))
        return cached[1]

    def plan(self, document: Document, current: Catalog, *, pinned: bool = True) -> ReleasePlan:
        """Whatever it has once pinned stays as it was, also when the offering is edited, or deleted and made again."""
        versions = self._store.sharing.last_pinned(document.name) if pinned else {}
        return plan_offering(document, _Pinned(versions, self._store, self._library, current))

    def check(self, document: Document, current: Catalog) -> ReleasePlan:
        """One that fits only the current versions is taken too. It releases nothing until its pin is moved."""
        try:
            release = self.plan(document, current)
        except Invalid:
            release = self.plan(document, current, pinned=False)
        self._library.permitted_resources(release.plan, None)
        return release

    def pin(self, document: Document, by: str, *, move: bool = False) -> str:
        """Return what an admin should know about it."""
        try:
            release = self.plan(document, self._library, pinned=not move)
        except Invalid:
            return f"It does not fit its pinned versions, and releases nothing until `towpath pin {document.name}`."
        versions = {key: version for key, version in release.uses.items() if version}
        before = {} if move else self._store.sharing.last_pinned(document.name)
        versions |= {key: before[key] for name in release.refs if (key := KIND + name) in before}
        versions |= self.references.current([name for name in release.refs if KIND + name not in versions], keep=True)
        if (pin := self._store.sharing.pin(document.name)) and pin.versions == versions:
            return ""
        self._store.sharing.add_pin(document.name, versions, by)
        self.pins_moved += 1
        parts = ", ".join(f"{key.replace('/', ' ')} (version {number})" for key, number in versions.items())
        raw = "" if any(key.startswith("workflow/") for key in versions) else " No workflow prepares the rows."
        return f"It releases with {parts}.{raw}"

    def catalogue(self, participant: str) -> list[CatalogueEntry]:
        entries, latest = [], self._store.sharing.latest_runs()
        for name in self._library.names("offering"):
            with suppress(Invalid):
                offered = self.get(name)
                started = self._store.runs.get(latest[name]).started_at if name in latest else None
                about = {"participant": participant, "name": name, "description": offered.offering.description}
                as_of = datetime.fromtimestamp(started, UTC) if started and offered.offering.latest else None
                entries.append(CatalogueEntry(**offered.promise.model_dump(), **about, as_of=as_of))
        return entries

    def start(
        self, name: str, request: Request, *, by: str, config: dict[str, Any], given: Place | None, extension: str
    ) -> RunRecord:
        """If it cannot start, the run that is returned has failed, so that people and alerts hear of it."""
        record = RunRecord(new_run_id(), name, "", request, self._engine.owner, time.time(), trigger=TRIGGER)
        record.started_by = by
        try:
            offered = self.get(name)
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

    def deleted_part(self, offering: str, versions: Iterable[str]) -> str | None:
        """What to say if the offering, or a definition behind it, is gone."""
        for kind, _, name in (key.partition("/") for key in (f"offering/{offering}", *versions)):
            if f"{kind}/" != KIND and not self._library.find(kind, name):
                return f"It needs the {kind} '{name}', which was deleted."
        return None

    def _fill(self, request: Request, offered: Offered, config: dict[str, Any], given: Place | None) -> None:
        offering, release = offered.offering, offered.release
        if deleted := self.deleted_part(offering.name, offered.pin.versions):
            raise NotFound(deleted)
        for secret in release.plan.secrets:
            self._engine.secrets.get(secret)
        request.refs = self.references.for_release(offering.name, offered.pin.versions, release.plan.refs)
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

    def keep_results(self) -> None:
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
                    served.append(self.get(name))
        plan = self._store.runs.plan(record.plan_id) if served else None
        return [
            each
            for each in served
            if plan
            and _same(each.release.source, plan)
            and request.refs.items() <= self.references.held(each.pin.versions).items()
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


def _config_schema(params: dict[str, PlannedParam]) -> dict[str, Any]:
    properties = {
        name: param.schema
        | ({"description": param.description} if param.description else {})
        | ({} if param.default is None else {"default": param.default})
        for name, param in params.items()
    }
    required = [name for name, param in params.items() if param.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
