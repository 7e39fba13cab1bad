"""From records in the error store to the runs that replay them: one for each step and run that rejected some."""

import asyncio
import hashlib
import time
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec

from towpath.engine.outputs import keep_unclaimed_outputs
from towpath.errors import Conflict, Invalid
from towpath.jobs import GatherRejects, Part, Place
from towpath.node.drafts import plan_target
from towpath.node.error_search import Found, ask_worker, file_name, require_unchanged
from towpath.node.operation import Call
from towpath.node.requests import provide_variables
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.planning.replay import Past, replay_plan
from towpath.spool import work_key
from towpath.store import restoring
from towpath.store.runs import Replay, Request, RunRecord, new_run_id
from towpath.views.access import Role
from towpath.views.errors import ReplayRequest
from towpath.views.runs import Target

MAX_RUNS = 1000


@dataclass
class _Prepared:
    found: list[Found]
    """Several only of a deployment."""
    record: RunRecord
    whole_plan: str
    given: dict[int, str]
    name: str
    digest: str = ""


async def start_replays(call: Call, found: list[Found], asked: ReplayRequest) -> list[RunRecord]:
    """The claims and the runs are one commit. Until then nothing has happened, however it is interrupted."""
    node = call.node
    if len(workflows := sorted({each.set.workflow for each in found})) > 1:
        raise Invalid(f"They are of several workflows: {', '.join(workflows[:10])}. Replay one at a time.")
    if any(restoring.is_held(node.store.database, "rejects", name) for name in workflows):
        raise Conflict(
            "They may have been replayed since the backup that this node was restored from. Discard those that were."
            f" Then an admin can run `towpath holds release rejects {workflows[0]}`."
        )
    if len(groups := await _by_run(call, found[::-1])) > MAX_RUNS:
        raise Invalid(f"That would take {len(groups):,} runs, and the limit is {MAX_RUNS:,}. Replay fewer at once.")
    draft = await plan_target(call, Target(sources=asked.sources, workflow=workflows[0])) if asked.sources else None
    prepared = [_prepare(call, each, draft, asked) for each in groups]
    try:
        await _give_rows(call, prepared)
        node.require_open()
        with node.store.atomic():
            require_unchanged(node, found)
            for each in prepared:
                _claim(call, each, asked)
            for each in prepared:
                node.engine.start(each.record)
    except BaseException:
        for each in prepared:
            node.spool.eventually(node.spool.remove, f"runs/{each.record.id}")
        raise
    return [each.record for each in prepared]


async def _by_run(call: Call, found: list[Found]) -> list[list[Found]]:
    """A deployment has a set for each micro-batch. Those that are alike share a run."""
    plan, forms = call.node.store.runs.plan, dict[int, object]()
    if live := [each for each in found if plan(each.set.plan_id).realtime]:
        told = await ask_worker(call.node, GatherRejects([each.choice for each in live]))
        forms = {each.set.id: form for each, form in zip(live, told, strict=True)}
    groups: dict[object, list[Found]] = {}
    for each in found:
        groups.setdefault((each.set.run_id, each.set.step, forms.get(each.set.id, each.set.id)), []).append(each)
    return list(groups.values())


def _prepare(call: Call, found: list[Found], draft: Plan | None, asked: ReplayRequest) -> _Prepared:
    node, runs, own = call.node, call.node.store.runs, found[0].set
    first = runs.get(own.first_run)
    if first.request.private:
        raise Conflict(f"Run {first.id} took its parameters from a row, and those are not kept. Run its caller again.")
    if first.version is not None:
        whole = node.library.plan_id(own.workflow)
    else:
        whole = runs.add_plan(draft) if draft else own.plan_id
    plan, given = runs.plan(whole), dict[int, str]()
    if own.kind == "record":
        reports = (each for s in runs.stages(first.id).values() if s.outcome for each in s.outcome.steps.items())
        past = Past(runs.plan(own.plan_id), own.step, {name: report.attributes for name, report in reports})
        plan, given = replay_plan(plan, past, anyway=asked.anyway)
    elif not plan.collects:
        raise Conflict(f"'{own.workflow}' no longer collects files, so it cannot take this one.")
    elif first.request.batch and first.request.batch.file.has_grown and not (found[0].corrections or asked.anyway):
        raise Conflict(
            f"{file_name(own)} has grown since it was collected, so its first records may count twice."
            " Correct it to hold only the rest, or insist with `--anyway`."
        )
    run_id, before = new_run_id(), first.request
    # Should a table have taken the rows though its answer was lost, it knows the same replay again by this key.
    key = hashlib.sha256(msgspec.json.encode([each.choice for each in found])).hexdigest()[:24]
    request = Request(
        run_id, key, bind_params(plan.params, {k: v for k, v in before.params.items() if k in plan.params})
    )
    request.priority, request.timezone, request.lane = plan.priority, before.timezone, (f"replay/{own.workflow}", 1)
    request.replay_of = first.id
    request.files = (runs.get(first.parent) if first.parent else first).request.files
    request.by_admin = before.by_admin and (call.actor.has(Role.ADMIN) or whole == own.plan_id)
    request.resources = node.library.permitted_resources(plan, call.actor.unless_admin, own.resources)
    keep_unclaimed_outputs(plan, request)
    record = RunRecord(
        run_id, own.workflow, runs.add_plan(plan), request, node.owner, time.time(), plan.version, "replay"
    )
    record.started_by, record.scheduled_at = call.actor.name, first.scheduled_at or first.created_at
    name = before.batch.file.name if before.batch else ""
    return _Prepared(found, record, whole, given, file_name(own) if own.kind == "file" else name)


async def _give_rows(call: Call, prepared: list[_Prepared]) -> None:
    spool = call.node.spool
    for each in (each for each in prepared if each.found[0].set.kind == "file"):
        each.digest = await asyncio.to_thread(spool.digest, each.found[0].file_key)
    if not (records := [each for each in prepared if each.found[0].set.kind == "record"]):
        return
    choices = {work_key(each.record.id, str(one.set.id)): one.choice for each in records for one in each.found}
    job = GatherRejects(list(choices.values()), list(choices))
    tables = iter(msgspec.convert(await ask_worker(call.node, job), list[list[tuple[int, Part]]]))
    for each in records:
        parts = [part for _ in each.found for part in next(tables)]
        if any(index not in each.given for index, _ in parts):
            raise Conflict(
                f"They are rows of a table that '{each.found[0].set.step}' looks up. Correct them at the source."
            )
        each.record.request.inputs = {
            step: Place(table=[part for its, part in parts if its == index]) for index, step in each.given.items()
        }


def _claim(call: Call, each: _Prepared, asked: ReplayRequest) -> None:
    store, found, record = call.node.store, each.found[0], each.record
    provide_variables(call, store.runs.plan(record.plan_id), record.request, asked.secrets)
    claim, *_ = [
        store.rejects.record(
            one.set.id, "claim", one.members, call.actor.name, run_id=record.id, plan_id=each.whole_plan
        )
        for one in each.found
    ]
    if found.set.kind == "file":
        record.request.replay = Replay(str(claim), each.name, found.file_key, each.digest)
    else:  # An output may be named after its batch, and the file's own is there already.
        name = PurePosixPath(each.name or "records")
        suffixes = "".join(name.suffixes[-2:]) if name.suffix in (".gz", ".gzip", ".zst", ".zstd") else name.suffix
        record.request.replay = Replay(str(claim), f"{name.name.removesuffix(suffixes)}-replay{claim}{suffixes}")
    sets = ", ".join(f"{one.members.bit_count()} of set {one.set.id}" for one in each.found)
    detail = f"{sets} in run {record.id}{', anyway' if asked.anyway else ''}"
    call.audit("replay", f"workflow/{record.workflow}", detail)
