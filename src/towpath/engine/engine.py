"""The runs that this process owns."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from towpath.definitions.placement import LOCAL
from towpath.engine.closed_files import ClosedFiles
from towpath.engine.context import ActiveRun, Secrets
from towpath.engine.execution import Execution
from towpath.engine.references import References
from towpath.engine.slots import Slots
from towpath.engine.watchers import Watchers
from towpath.errors import Conflict
from towpath.jobs import Executor, Outcome, RunStage, Traffic
from towpath.spool import Spool
from towpath.store import Store, StoreError
from towpath.store.runs import ACTIVE, LostRun, Request, RunRecord

log = logging.getLogger(__name__)


class Engine:
    def __init__(
        self,
        store: Store,
        executor: Executor,
        spool: Spool,
        secrets: Secrets,
        references: References,
        pool_size: Callable[[str], int],
        owner: str,
    ) -> None:
        self.store, self.executor, self.spool, self.secrets, self.owner = store, executor, spool, secrets, owner
        self.references = references
        self.closed_files = ClosedFiles(store, references)
        self.active: dict[str, ActiveRun] = {}
        self._by_workflow: dict[str, dict[str, ActiveRun]] = {}
        self.on_finish: list[Callable[[ActiveRun], None]] = []
        """Called inside the transaction that ends a run."""
        self.on_commit: list[Callable[[ActiveRun], None]] = []
        """Called with a file's run, inside the transaction that commits its batch."""
        self.on_set_aside: list[Callable[[ActiveRun, str], None]] = []
        """Called with a bad file's failed run and the spool key of its copy, as the queue moves past it."""
        self.gives_way: list[Callable[[ActiveRun], bool]] = []
        """Each may tell a collection to leave its other files to a later run."""
        self.on_start: list[Callable[[RunRecord], None]] = []
        """Called before a run is recorded, and may add to its request."""
        self.before_publish: list[Callable[[list[str]], Awaitable[None]]] = []
        """Awaited with the places that a run is about to write."""
        self.after_job: list[Callable[[ActiveRun, RunStage, Outcome], Awaitable[None]]] = []
        """Each may do the part of a step that only control can, and add to the outcome."""
        self.on_publish: list[Callable[[ActiveRun, list[str]], None]] = []
        self.on_traffic: list[Callable[[ActiveRun, Traffic], None]] = []
        self.on_news: list[Callable[[ActiveRun, str, str], None]] = []
        """Take an event of the system about a run that goes on, and its text."""
        self.holds: list[Callable[[ActiveRun], tuple[float | None, str] | None]] = []
        """Each may keep a run from starting, and says until when and why."""
        self.leaves_out: list[Callable[[ActiveRun, str], str | None]] = []
        """Each may say why a run is not to call a workflow just now."""
        self.deploy: Callable[[ActiveRun, str, str, Request], Awaitable[None]] | None = None
        """Deploys the plan that a run's step calls, and returns when it is up."""
        self.lent_secrets: dict[str, dict[str, str]] = {}
        self.default_worker = LOCAL
        self.giving_up = False
        self._pool_size = pool_size
        self._lanes: WeakValueDictionary[str, Slots] = WeakValueDictionary()
        self._destinations: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        watchers = Watchers()
        self.changed, self.watching = watchers.wake, watchers.watching

    def start(self, record: RunRecord, params: dict[str, Any] | None = None) -> ActiveRun:
        """Record the run and set it going. The caller awaits `store.durable()` before it tells anyone."""
        runs = self.store.runs
        run = ActiveRun(self, record, runs.plan(record.plan_id), record.request.params if params is None else params)
        for listener in self.on_start:
            listener(record)
        if not runs.add(record):
            raise Conflict("This run exists already.")
        return self._launch(run)

    def record_unstarted(self, record: RunRecord) -> None:
        """For a run that was skipped, or could not even be planned."""
        record.finished_at = record.created_at
        self.store.runs.add(record)
        for listener in self.on_finish:
            listener(ActiveRun(self, record, self.store.runs.plan(record.plan_id), {}))

    def resume(self, record: RunRecord, params: dict[str, Any] | None = None) -> ActiveRun:
        """Go on with a run whose owner is gone."""
        runs = self.store.runs
        if record.id in self.active:
            return self.active[record.id]
        if not runs.take_over(record, self.owner):
            raise LostRun(record.id)
        run = ActiveRun(self, record, runs.plan(record.plan_id), record.request.params if params is None else params)
        run.stages, run.last_line = runs.stages(record.id), self.store.logs.last_line(record.id)
        if record.cancelled_by:
            run.stop("cancelled", f"Cancelled by {record.cancelled_by}.")
        return self._launch(run)

    def recalled(self, run_id: str) -> ActiveRun:
        """A run that has ended, for its look-ups and its log."""
        record = self.store.runs.get(run_id)
        run = ActiveRun(self, record, self.store.runs.plan(record.plan_id), record.request.params)
        run.stages, run.last_line = self.store.runs.stages(run_id), self.store.logs.last_line(run_id)
        return run

    def active_of(self, workflow: str) -> Collection[ActiveRun]:
        return self._by_workflow.get(workflow, {}).values()

    def _launch(self, run: ActiveRun) -> ActiveRun:
        self.active[run.record.id] = self._by_workflow.setdefault(run.record.workflow, {})[run.record.id] = run
        run.task = asyncio.create_task(self._execute(run))
        run.task.add_done_callback(lambda _: self._forget(run))
        return run

    def _forget(self, run: ActiveRun) -> None:
        del self.active[run.record.id], self._by_workflow[run.record.workflow][run.record.id]
        if run.record.finished_at and not run.record.parent:
            self.lent_secrets.pop(run.record.request.lineage, None)
        self.changed(run.record.id)

    async def _execute(self, run: ActiveRun) -> None:
        try:
            await Execution(run).execute()
        except (LostRun, StoreError):
            pass  # Whoever recovers from the store goes on with it.
        except Exception as error:
            log.exception("Run %s met a fault in Towpath", run.record.id)
            run.record.error = f"Towpath met an unexpected {type(error).__name__}. Please report it."
            run.record.status, run.record.finished_at = "failed", time.time()
            with suppress(LostRun, StoreError):
                self.store.runs.update_if_owned(run.record)

    async def end_children(self, parent: RunRecord) -> None:
        """End sub-workflows that were under way before a restart, and that no stage has picked up again."""
        children = [self.resume(child) for child in self.store.runs.children(parent.id) if child.status in ACTIVE]
        for child in children:
            child.stop("cancelled", "The run that called it has ended.", at_once=True)
        await asyncio.gather(*(child.task for child in children if child.task))

    async def give_up(self) -> None:
        """Stop all work and record nothing, as if this process had been killed."""
        self.giving_up = True
        while tasks := [run.task for run in self.active.values() if run.task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await asyncio.sleep(0)
        self.giving_up = False

    def pool(self, name: str, own_slots: int | None = None) -> Slots:
        return (
            self.lane(f"draft pool/{name}", own_slots)
            if own_slots
            else self.lane(f"pool/{name}", self._pool_size(name))
        )

    def pool_use(self) -> dict[str, int]:
        return {
            name.removeprefix("pool/"): slots.taken for name, slots in self._lanes.items() if name.startswith("pool/")
        }

    def lane(self, name: str, size: int) -> Slots:
        slots = self._lanes.setdefault(name, Slots(size))
        slots.resize(size)
        return slots

    def reconsider_holds(self) -> None:
        for run in self.active.values():
            run.wake()

    def destination(self, path: str) -> asyncio.Lock:
        """Intents to publish to one place take turns, in the order in which they were recorded."""
        return self._destinations.setdefault(path, asyncio.Lock())
