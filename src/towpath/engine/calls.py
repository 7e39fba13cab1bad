"""Sub-workflows: each call is a run of its own, which the calling stage waits for without holding a worker."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from towpath.engine.context import ActiveRun
from towpath.engine.placement import chosen_worker
from towpath.engine.stage_jobs import imported_tables, resolved_settings
from towpath.errors import Invalid, StepError
from towpath.jobs import Call, Log, Outcome, Place
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan, Stage, port_of
from towpath.planning.resolve import TrustedPath, part_of, resolve
from towpath.spool import work_key
from towpath.store.runs import ACTIVE, Request, RunRecord, new_run_id

_RESUME_SECONDS = 5


async def run_calls(run: ActiveRun, stage: Stage, outcome: Outcome, wait: Callable[[str], None]) -> None:
    """Add the sub-workflow's results to the outcome of the job that listed the calls."""
    assert outcome.key
    spool = run.engine.spool
    calls = _Calls(run, stage, msgspec.json.decode(await spool.ask(spool.get, outcome.key), type=list[Call]))
    report, outcome.key = outcome.steps[calls.step.id], None
    async with calls.turn(wait):
        if reason := calls.reason_to_skip():
            report.status, report.reason = "skipped", reason
            return
        if calls.plan.is_deployment:
            wait(f"It waits for '{calls.plan.workflow}' to be healthy.")
            await calls.deploy(outcome)
            return
        wait(f"It waits for {len(calls.requests):,} run{'s' * (len(calls.requests) != 1)} of '{calls.plan.workflow}'.")
        since = time.perf_counter()
        children = await calls.run_all()
    report.seconds, report.attributes = time.perf_counter() - since, {"runs": len(children)}
    report.rows_in = sum(part.rows for part in calls.table) if calls.table is not None else None
    if failed := [child for child in children if child.status != "completed"]:
        failed.sort(key=lambda child: child.status == "cancelled")
        how_many = f"{len(failed):,} of {len(children):,} runs did not complete. " if len(children) > 1 else ""
        report.status, outcome.retryable = "failed", True
        outcome.error = (
            f"Step '{calls.step.id}' failed. {how_many}Run {failed[0].id} of '{calls.plan.workflow}': {failed[0].error}"
        )
        return
    results = [run.engine.store.runs.stages(child.id) for child in children]
    inner = [each for stages in results for s in stages.values() if s.outcome for each in s.outcome.steps.values()]
    report.rejected, report.rejects = (
        sum(each.rejected for each in inner),
        [key for each in inner for key in each.rejects],
    )
    for name, output in calls.sub.outputs.items():
        outcomes = (stages[calls.plan.steps[output]].outcome for stages in results)
        parts, port = (
            [part for each in outcomes if each for part in each.tables.get(output, ())],
            port_of(calls.step.id, name),
        )
        if parts or not children:  # With no calls, the table is empty rather than missing.
            outcome.tables[port] = parts
            report.rows_out = (report.rows_out or 0) + sum(part.rows for part in parts)
        if parts and port not in stage.exports:
            run.log(Log(f"No step takes the rows that '{calls.plan.workflow}' gives.", calls.step.id, "warning"))


def claim_files(run: ActiveRun, paths: list[str]) -> None:
    """The runs of one `for_each` must not replace each other's files."""
    while caller := run.engine.active.get(run.record.parent or ""):
        step, _, call = run.record.request.key.rpartition("/")
        for path in paths:
            if caller.claimed.setdefault((step, path), call) != call:
                raise StepError(
                    f"Another run of this `for_each` writes {path}. Put a parameter in its name, or end the"
                    " sub-workflow with `output` and write all rows in the caller."
                )
        run = caller


def _in_pool_of(caller: Stage, plan: Plan) -> Plan:
    if plan.is_deployment:  # It would never give back its slot.
        return plan
    stages = [
        replace(stage, pool=caller.pool, own_slots=caller.own_slots) if stage.steps and not stage.pool else stage
        for stage in plan.stages
    ]
    # What a workflow with a pool of its own calls is not the caller's to place.
    placed = {step.calls.name for stage in plan.stages if not stage.pool for step in stage.steps if step.calls}
    children = {name: _in_pool_of(caller, each) if name in placed else each for name, each in plan.children.items()}
    return replace(plan, stages=stages, children=children)


class _Calls:
    def __init__(self, run: ActiveRun, stage: Stage, calls: list[Call]) -> None:
        self.run, self.engine, self.stage, self.step = run, run.engine, stage, stage.steps[0]
        assert self.step.calls
        self.sub = self.step.calls
        self.plan, self.settings = run.plan.children[self.sub.name], resolved_settings(run, self.step).values
        self.on_failure, self.has_failed = self.settings.get("on_failure", "continue"), False
        if stage.pool and self.settings.get("in_pool"):
            self.plan = _in_pool_of(stage, self.plan)
        self.plan_id = self.engine.store.runs.add_plan(self.plan)
        self.table = next(iter(imported_tables(run, stage).values()), None)
        # All are checked before the first one starts.
        self.requests = [self._request(index, call) for index, call in enumerate(calls)]
        # Not all of the caller's runs: with hundreds of such steps, each would load those of all the others.
        callers = filter(
            None, (run.record.request.retry_of, run.record.id if run.stages[stage.id].attempt > 1 else None)
        )
        found = (self.engine.store.runs.newest(2**31, workflow=self.plan.workflow, parent=each) for each in callers)
        self.earlier = {child.request.digest: child for children in found for child in reversed(children)}
        self.running: set[ActiveRun] = set()

    def _request(self, index: int, call: Call) -> tuple[Request, dict[str, Any]]:
        def look_up(name: str) -> Any:
            root, *parts = name.split(".")
            item = call.item["path"] if call.file and not parts else call.item
            value = part_of(item, parts, name) if root == "item" else self.run.look_up_for(self.step)(name)
            return TrustedPath(value) if call.file and root == "item" and value == call.file else value

        caller = self.run.record.request
        try:
            resolved = resolve(self.sub.params, look_up, absolute_paths=caller.by_admin)
            params = bind_params(self.plan.params, resolved.values)
        except (Invalid, StepError) as error:
            raise StepError(f"Call {index + 1} of '{self.plan.workflow}': {error}") from None
        if any(resolved.paths.values()):
            raise StepError("Only an admin's workflow can choose the `file` parameter of another.")
        place = self._input(call)
        inputs = {self.sub.input: place} if self.sub.input and place else {}
        # An output that has a place of its own writes there, unless a later step of the caller takes its rows.
        outputs = {
            output: Place(keep_table_in=work_key(caller.lineage))
            for port, output in self.sub.outputs.items()
            if port_of(self.step.id, port) in self.stage.exports or not self.plan.outputs[output]
        }
        key = f"{caller.key}/{self.step.id}/{index}"
        digest = sha256(msgspec.json.encode([key, params, inputs])).hexdigest()[:24]
        # Values from cells stay out of the store. The caller has them in the spool, and passes them again on recovery.
        stored = {} if call.row is not None or caller.private else params
        request = replace(caller, key=key, params=stored, inputs=inputs, outputs=outputs, digest=digest)
        request.by_admin = caller.by_admin and not self.run.plan.designer
        request.lane = request.not_before = None
        request.worker = chosen_worker(self.run, self.stage)
        request.refs = {name: caller.refs[name] for name in self.plan.refs}
        request.private, request.retry_of, request.show, request.files = stored is not params, None, None, []
        return request, params

    def _input(self, call: Call) -> Place | None:
        if call.file:
            return Place(call.item["name"], path=call.file)
        if self.table is None or call.row is None:
            return Place(table=self.table) if self.table is not None else None
        row = call.row
        for part in self.table:
            if row < part.rows:
                return Place(table=[replace(part, only_row=row, rows=1)])
            row -= part.rows
        return None

    @asynccontextmanager
    async def turn(self, wait: Callable[[str], None]) -> AsyncIterator[None]:
        if not (limit := self.settings.get("limit")):
            yield
            return
        if self.run.record.epoch > 1 and not any(child.status in ACTIVE for child in self.earlier.values()):
            await self._let_others_resume()
        slots = self.engine.lane(f"calls/{self.run.record.id}", limit)
        ticket = slots.request(-list(self.run.plan.steps).index(self.step.id))
        try:
            if not ticket.done():
                wait(f"It waits for its turn: the `limit` is {limit:,} at a time.")
                await ticket
            yield
        finally:
            slots.give_back(ticket)

    async def _let_others_resume(self) -> None:
        """After a restart, runs that were under way get their turns back first. One may have lost its step."""
        deadline = time.monotonic() + _RESUME_SECONDS
        for child in (each for each in self.engine.store.runs.children(self.run.record.id) if each.status in ACTIVE):
            while child.id not in self.engine.active and time.monotonic() < deadline:
                if self.engine.store.runs.get(child.id).status not in ACTIVE:
                    break
                await asyncio.sleep(0.02)

    def reason_to_skip(self) -> str | None:
        if self.plan.is_deployment and (self.run.record.request.dry_run or self.run.plan.under_test):
            return "A dry run deploys nothing."
        if self.on_failure != "continue" and self.stage.on == "success":
            failed = (name for name, stage in self.run.stages.items() if stage.status == "failed")
            if name := next(failed, None):
                return f"'{name}' has failed, and `on_failure` is {self.on_failure}."
        return next(filter(None, (asks(self.run, self.plan.workflow) for asks in self.engine.leaves_out)), None)

    def _note_failure(self) -> None:
        is_final = self.run.stages[self.stage.id].failures >= self.stage.retries
        if self.on_failure == "cancel" and is_final and not self.has_failed:
            for other in list(self.engine.active.values()):
                if other.record.parent == self.run.record.id and other.record.status in ACTIVE and not other.ending:
                    other.stop("cancelled", f"'{self.step.id}' has failed, and `on_failure` is cancel.")
        self.has_failed = True

    async def deploy(self, outcome: Outcome) -> None:
        """A deployment is no child of this run, which it outlasts."""
        assert self.engine.deploy
        (request, _), report, since = self.requests[0], outcome.steps[self.step.id], time.perf_counter()
        if self.plan.version is None:
            raise StepError(f"Only a stored workflow is deployed. Apply '{self.plan.workflow}', and run this by name.")
        if request.private or request.audience:
            raise StepError("A deployment keeps its parameters, so no run for a row or under a contract can start one.")
        try:
            await self.engine.deploy(self.run, self.step.id, self.plan_id, request)
        except StepError as error:
            self._note_failure()
            report.status, outcome.retryable = "failed", True
            outcome.error = f"Step '{self.step.id}' failed. {error}"
        report.seconds, report.attributes = time.perf_counter() - since, {"runs": 1}

    async def run_all(self) -> list[RunRecord]:
        results: dict[int, RunRecord] = {}
        todo = enumerate(self.requests)
        lanes = [asyncio.create_task(self._lane(todo, results)) for _ in range(self.sub.parallel)]
        try:
            await asyncio.gather(*lanes)
        except asyncio.CancelledError:
            if not self.engine.giving_up:
                for child in self.running:
                    child.stop("cancelled", "The run that called it was stopped.")
                await asyncio.gather(*(child.task for child in self.running if child.task), return_exceptions=True)
            raise
        finally:
            for lane in lanes:
                lane.cancel()
        return [results[index] for index in range(len(results))]

    async def _lane(
        self, todo: Iterator[tuple[int, tuple[Request, dict[str, Any]]]], results: dict[int, RunRecord]
    ) -> None:
        for index, (request, params) in todo:
            if self.has_failed and self.on_failure != "continue":
                return
            earlier = self.earlier.get(request.digest)
            if earlier and earlier.parent == self.run.record.id and earlier.status == "completed":
                results[index] = earlier
                continue
            child = self._start(request, params, earlier)
            assert child.task
            self.running.add(child)
            await asyncio.wait([child.task])
            self.running.discard(child)
            results[index] = child.record
            if child.record.status != "completed":
                self._note_failure()

    def _start(self, request: Request, params: dict[str, Any], earlier: RunRecord | None) -> ActiveRun:
        caller = self.run.record
        if earlier and earlier.status in ACTIVE:
            return self.engine.resume(earlier, params)
        request.retry_of = earlier.id if earlier else None
        record = RunRecord(new_run_id(), self.plan.workflow, self.plan_id, request, self.engine.owner, time.time())
        record.version, record.trigger, record.parent = self.plan.version, "call", caller.id
        record.started_by, record.scheduled_at = caller.started_by, caller.scheduled_at
        return self.engine.start(record, params)
