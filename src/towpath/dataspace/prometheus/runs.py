"""An exchange's run: starting it, writing in its log, taking its result and removing what it leaves behind."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from towpath.dataspace.offering_runs import OfferingRuns
from towpath.dataspace.offerings import Offerings
from towpath.dataspace.prometheus.messages import Delivery
from towpath.dataspace.results import Result, empty_rejects, result_of
from towpath.engine.engine import Engine
from towpath.errors import TowpathError, Unavailable
from towpath.jobs import Log, Place
from towpath.planning.plan import Plan
from towpath.spool import work_key
from towpath.store.logs import LogRecord
from towpath.store.prometheus import LINEAGE_PREFIX, Exchange
from towpath.store.runs import ACTIVE, Request, RunRecord, new_run_id

ACTOR = "prometheus-x"


def _received_key(exchange: Exchange) -> str:
    return work_key(exchange.lineage, "received")


class ExchangeRuns:
    def __init__(self, engine: Engine, offerings: Offerings) -> None:
        self._engine, self._store, self._spool = engine, engine.store, engine.spool
        self._runs = OfferingRuns(engine, offerings)
        self._arriving: set[str] = set()

    @asynccontextmanager
    async def keeping(self, exchange: Exchange, delivery: Delivery) -> AsyncIterator[None]:
        """The rows stay if the block starts the exchange."""
        self._arriving.add(exchange.lineage)
        try:
            await self._spool.ask(self._spool.put, _received_key(exchange), delivery.rows)
            yield
        finally:
            self._arriving.discard(exchange.lineage)
            if not exchange.run:
                self._spool.eventually(self._spool.remove, f"runs/{exchange.lineage}")

    def start(self, exchange: Exchange, delivery: Delivery | None) -> None:
        """The exchange and its run are one commit, so rows that are delivered twice are processed once."""
        # An application releases nothing, and only a run without an audience can be retried.
        audience = "" if exchange.call.role == "application" else exchange.call.contract
        request, given = Request(exchange.lineage, exchange.lineage, audience=audience), None
        if delivery:
            given = Place("delivery.json", key=_received_key(exchange))
        with self._store.atomic():
            config = delivery.config if delivery else {}
            run = self._runs.start(exchange.offering, request, by=ACTOR, config=config, given=given, extension="json")
            exchange.run = run.id
            self._store.prometheus.save(exchange)

    def log(self, exchange: Exchange, text: str, level: str = "info") -> None:
        """Also when the run has ended, since that is where people look."""
        if run := self._engine.active.get(exchange.run):
            run.log(Log(text, level=level))
        else:
            line = self._store.logs.last_line(exchange.run) + 1
            self._store.logs.add(exchange.run, LogRecord(line, time.time(), None, level, text, False))

    async def completed(self, exchange: Exchange) -> None:
        if (active := self._engine.active.get(exchange.run)) and active.task:
            await asyncio.wait([active.task])
        run = self._store.runs.get(exchange.run)
        if run.status in ACTIVE:
            raise Unavailable("The node is restarting.")
        if run.status != "completed":
            raise TowpathError(f"Run {run.id}: {self._store.run_locks.quoted(run.id, run.error)}")

    def _result(self, exchange: Exchange) -> Result:
        if not (result := result_of(self._engine, exchange.run)):
            raise TowpathError(f"Run {exchange.run} has skipped its output.")
        return result

    async def result_size(self, exchange: Exchange) -> int:
        return await self._spool.patiently(self._spool.size, self._result(exchange).key)

    async def result(self, exchange: Exchange) -> tuple[bytes, int]:
        """Its content, and how many rows that holds."""
        result = self._result(exchange)
        return await self._spool.patiently(self._spool.get, result.key), result.rows

    async def clear(self, exchange: Exchange) -> None:
        """An application's rows are this node's own, and stay as those of any run do."""
        if (active := self._engine.active.get(exchange.run)) and active.task:
            if not active.record.finished_at:
                active.stop("failed", exchange.error or "")
            await asyncio.wait([active.task])
        await self._store.durable()
        if exchange.call.role == "service":
            await empty_rejects(self._engine, exchange.run)
        if exchange.call.role != "application":
            remove = self._spool.patiently if self._spool.place.is_s3 else asyncio.to_thread
            await remove(self._spool.remove, f"runs/{exchange.lineage}")
        with self._store.atomic():
            if exchange.error and (run := self._store.runs.get(exchange.run)).status == "completed":
                fate = "was sent, but may not have arrived" if exchange.released else "was not passed on"
                self._record_failure(run, f"The result of run {run.id} {fate}. {exchange.error}")
            exchange.cleared = True
            self._store.prometheus.save(exchange)

    def remove_unrecorded(self) -> None:
        """A crash may have come between writing a delivery's rows and recording it."""

        def remove(lineages: list[str]) -> None:
            for name in (name for name in lineages if name.startswith(LINEAGE_PREFIX) and name not in self._arriving):
                if not self._store.prometheus.get(name.removeprefix(LINEAGE_PREFIX)):
                    self._spool.eventually(self._spool.remove, f"runs/{name}")

        self._spool.with_names("runs", remove)

    def _record_failure(self, run: RunRecord, error: str) -> None:
        """A run that has completed never changes, so people and alerts hear of it by another."""
        request = Request(run.request.lineage, run.request.key, audience=run.request.audience)
        plan_id = self._store.runs.add_plan(Plan(run.workflow, [], {}))
        failure = RunRecord(new_run_id(), run.workflow, plan_id, request, run.owner, time.time(), run.version)
        failure.trigger, failure.started_by = run.trigger, run.started_by
        failure.status, failure.error = "failed", error
        self._engine.record_unstarted(failure)
