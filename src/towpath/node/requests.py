"""From what a caller asks for to a run's record, with everything checked that can be before it starts."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any, TypeVar

from pydantic import ValidationError

from towpath.access.secrets import variable
from towpath.engine.outputs import keep_unclaimed_outputs
from towpath.errors import Conflict, Invalid, NotFound, Problem, TowpathError, suggest
from towpath.expressions.globs import glob_takes_in
from towpath.jobs import Place
from towpath.node.operation import Call
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.spool import Spool, work_key
from towpath.store import StoreError
from towpath.store.runs import Request, RunRecord, new_run_id
from towpath.views.access import Role
from towpath.views.runs import FilePlace, Kept, RunRequest, Upload

Given = TypeVar("Given")
NO_UPLOAD = "There is no such upload. Each is used once, and expires after a day."


async def record_with_uploads(call: Call, plan_id: str, asked: RunRequest) -> RunRecord:
    """Without an upload, it gives no other task a turn."""
    files = _Files(call, new_run_id())
    if not (uploads := _uploads_in(asked)):
        return _record(call, plan_id, asked, files)
    await call.node.spool.ask(files.find, uploads)
    record = _record(call, plan_id, asked, files)
    await call.node.spool.ask(files.claim_uploads)
    return record


def _uploads_in(asked: RunRequest) -> set[str]:
    uploads = {each.upload for each in asked.inputs.values() if isinstance(each, Upload)}
    for value in (value for value in asked.params.values() if isinstance(value, dict | Upload)):
        with suppress(ValidationError):
            uploads.add(Upload.model_validate(value).upload)
    return uploads


def _record(call: Call, plan_id: str, asked: RunRequest, files: "_Files") -> RunRecord:
    node, run_id = call.node, files.lineage
    plan = node.store.runs.plan(plan_id)
    chosen = {
        name: files.param(name, value)
        for name, value in asked.params.items()
        if name in plan.params and plan.params[name].type == "file" and value is not None
    }
    request = Request(run_id, run_id, bind_params(plan.params, asked.params | chosen))
    if asked.timezone != "UTC":
        from towpath.expressions import cron

        request.timezone = cron.zone(asked.timezone).key
    request.dry_run, request.by_admin = asked.dry_run, call.actor.has(Role.ADMIN)
    request.priority = plan.priority if asked.priority is None else asked.priority
    if plan.is_deployment and not asked.dry_run:
        request.lane = f"deployment/{plan.workflow}", 1
    request.inputs = {name: files.place(each) for name, each in _by_step(asked.inputs, plan.inputs, "input").items()}
    request.outputs = output_places(call, plan, asked.outputs)
    for name, has_place in plan.inputs.items():
        if not has_place and name not in request.inputs:
            option = f"--input {name}=FILE" if len(plan.inputs) > 1 else "--input FILE"
            raise Invalid(f"The step '{name}' needs data. Give it with {option} (API: `inputs`), or a `path`.")
    for taken, given in product(request.inputs.values(), request.outputs.values()):
        if taken.path and given.path and glob_takes_in(taken.path, given.path):
            raise Invalid("The next run would read this output as input. Write it elsewhere.")
    keep_unclaimed_outputs(plan, request)
    request.resources = node.library.permitted_resources(plan, call.actor.unless_admin)
    provide_variables(call, plan, request, asked.secrets)
    record = RunRecord(run_id, plan.workflow, plan_id, request, node.owner, time.time(), plan.version)
    record.started_by = call.actor.name
    record.scheduled_at = asked.scheduled_at.timestamp() if asked.scheduled_at else None
    return record


def output_places(call: Call, plan: Plan, asked: Mapping[str, Kept | FilePlace]) -> dict[str, Place]:
    return {name: _Files(call, "").place(each) for name, each in _by_step(asked, plan.outputs, "output").items()}


def provide_variables(call: Call, plan: Plan, request: Request, variables: dict[str, str]) -> None:
    """And the external references. `variables` go before the node's environment."""
    if variables:
        call.actor.require(Role.ADMIN, "Giving a run secrets or references of its own")
    lent = {name: variables[variable(name)] for name in plan.secrets if variables.get(variable(name))}
    request.lent_secrets, missing = list(lent), []
    for name in (name for name in plan.secrets if name not in lent):
        try:
            call.node.secrets.get(name)
        except StoreError:
            raise
        except TowpathError as error:
            missing.append(str(error))
    try:
        request.refs = call.node.engine.references.overridden_by(variables).values(plan.refs)
    except Conflict as error:
        missing.append(str(error))
    if missing:
        raise Conflict("\n".join(missing))
    if lent:
        call.node.engine.lent_secrets[request.lineage] = lent


def _by_step(given: Mapping[str, Given], steps: Mapping[str, bool], service: str) -> dict[str, Given]:
    named = {}
    for name, place in given.items():
        if not steps:
            raise Invalid(f"The workflow has no `{service}` step, so it takes no {service}.")
        if not name and len(steps) > 1:
            raise Invalid(f"The workflow has the {service}s {', '.join(steps)}. Say which, as in --{service} ID=FILE.")
        if name and name not in steps:
            hint = suggest(name, steps, noun=service + "s")
            raise Invalid(f"There is no {service} '{name}'.{hint} Put ./ before a file whose name holds =.")
        named[name or next(iter(steps))] = place
    return named


class _Files:
    def __init__(self, call: Call, lineage: str) -> None:
        self._call, self._spool, self.lineage = call, call.node.spool, lineage
        self._names: dict[str, list[str]] = {}
        self._uploads: set[str] = set()

    def find(self, uploads: set[str]) -> None:
        self._names = {upload: self._spool.names(f"uploads/{upload}") for upload in uploads}

    def place(self, given: Upload | FilePlace | Kept) -> Place:
        if isinstance(given, Kept):
            return Place(given.name)
        if isinstance(given, FilePlace):
            self._call.actor.require(Role.ADMIN, "Naming a file on the node's machine")
            name = given.name or ("" if "*" in given.path else os.path.basename(given.path))
            return Place(name, path=os.path.join(self._call.node.library.data_root, given.path))
        if not (names := self._names.get(given.upload)):
            raise NotFound(NO_UPLOAD)
        self._uploads.add(given.upload)
        return Place(names[0], key=work_key(self.lineage, given.upload, names[0]))

    def param(self, name: str, value: Any) -> str:
        try:
            place = self.place(FilePlace(path=value) if isinstance(value, str) else Upload.model_validate(value))
        except ValidationError:
            raise Invalid(Problem('This must be a path or {"upload": ID}.', f"params.{name}")) from None
        return place.path or str(self._spool.folder / (place.key or ""))

    def claim_uploads(self) -> None:
        for upload in self._uploads:
            claim_upload(self._spool, upload, name := self._names[upload][0], work_key(self.lineage, upload, name))


def claim_upload(spool: Spool, upload: str, name: str, key: str) -> None:
    try:
        spool.move(f"uploads/{upload}/{name}", key)
    except FileNotFoundError:
        raise NotFound(NO_UPLOAD) from None
    spool.prune(f"uploads/{upload}")
