"""A hop's part in a transfer, the provider's too: run the offering, sign a receipt, pass the result on, and forget."""

import asyncio
import time
from contextlib import suppress
from itertools import count

from towpath.dataspace import files
from towpath.dataspace.contracts import Agreement, Contracts
from towpath.dataspace.directory import Directory
from towpath.dataspace.evidence import check_receipts, holder_of
from towpath.dataspace.ledger import Ledger
from towpath.dataspace.messages import Ending, Handover, Progress, Whereabouts
from towpath.dataspace.offering_runs import OfferingRuns
from towpath.dataspace.offerings import Offerings
from towpath.dataspace.post import Post
from towpath.dataspace.results import Result, empty_rejects, result_of
from towpath.dataspace.statements import Order, Receipt, digest_of, read
from towpath.dataspace.wire import Unreachable, Wire, pause_before_try
from towpath.definitions.fields import seconds
from towpath.engine.engine import Engine
from towpath.errors import Conflict, Forbidden, NotFound, TowpathError, Unauthenticated
from towpath.jobs import Place
from towpath.spool import SpoolError, work_key
from towpath.store.legs import Leg, State
from towpath.store.runs import ACTIVE, Request, RunRecord

_PROGRESS_SECONDS = 0.1
"""A state that is over sooner is not worth a request. The receipts tell of it."""
_GRACE_SECONDS = 60
"""The receiver keeps the deadline. A hop gives up by itself only if it hears nothing for this much longer."""


class Hops:
    def __init__(
        self,
        engine: Engine,
        ledger: Ledger,
        directory: Directory,
        offerings: Offerings,
        contracts: Contracts,
        wire: Wire,
        post: Post,
    ) -> None:
        self._engine, self._store, self._ledger, self._directory = engine, engine.store, ledger, directory
        self._offerings, self._contracts, self._wire, self._post = offerings, contracts, wire, post
        self._runs = OfferingRuns(engine, offerings)
        self._telling: dict[str, asyncio.Task[None]] = {}

    def begin(self, leg: Leg, agreement: Agreement, given: Place | None) -> None:
        """The leg and its run are one commit, so rows that are handed over twice are processed once."""
        name, order = leg.route[leg.position].partition("/")[2], read(leg.order, Order)
        config = agreement.contract.chain[leg.position - 1].config if leg.position else {}
        request = Request(leg.lineage, leg.lineage, audience=f"{leg.consumer}/{leg.contract}")
        if ordered_here := self._store.legs.get(leg.transfer, len(leg.route)):
            request.set_off_by = [ordered_here.wish.started_by]
        with self._store.atomic():
            with suppress(TowpathError):  # Its run will say what is wrong.
                offered = self._offerings.get(name)
                leg.pin, leg.versions = offered.pin.number, offered.pin.versions
                leg.natural = leg.natural or offered.release.natural
            leg.run = self._runs.start(
                name,
                request,
                by=f"contract/{leg.contract}",
                config=config,
                given=given,
                extension=_extension(leg, order),
            ).id
            self._store.sharing.keep_agreement(agreement.digest, agreement.signatures)
            self._ledger.save(leg, "running")
        self.resume(leg)

    def resume(self, leg: Leg) -> None:
        self._ledger.drive(leg, self._drive if leg.is_active else self._forget)

    def stop(self) -> None:
        while self._telling:
            self._telling.popitem()[1].cancel()

    async def snapshot_taken(self, leg: Leg) -> None:
        with self._engine.watching(leg.run or "") as changed:
            while run := self._engine.active.get(leg.run or ""):
                first = (run.stages.get(stage.id) for stage in run.plan.stages if stage.first)
                if all(record and record.status not in ACTIVE for record in first):
                    return
                changed.clear()
                await changed.wait()
        if self._store.runs.get(leg.run or "").status in ACTIVE:
            raise Unreachable("The node is restarting.")

    def fail(self, leg: Leg, error: str, *, public: str | None = None, culprit: int | None = None) -> None:
        """`public` is all that others learn."""
        leg.error, leg.culprit = error, leg.position if culprit is None else culprit
        self._ledger.note(leg, "error", error)
        self._ledger.save(leg, "failed")
        news = Progress(leg.transfer, leg.position, "failed", (public or error)[:2000], leg.culprit)
        self._post.send(leg.order.by, f"transfer/{leg.lineage}", "progress", news)
        self.resume(leg)

    def end(self, leg: Leg, ending: Ending) -> None:
        if leg.state in ("completed", "failed"):
            return
        if ending.error:
            leg.error, leg.culprit = ending.error, ending.culprit
            self._ledger.note(leg, "error", ending.error)
        else:
            keys = self._ledger.terms(leg).keys
            check_receipts(ending.receipts, leg.order, leg.route, keys)
            if len(ending.receipts) <= len(leg.route):
                raise Forbidden("A receipt is missing.")
            leg.receipts = ending.receipts
        self._ledger.save(leg, "failed" if ending.error else "completed")
        self.resume(leg)

    async def _drive(self, leg: Leg) -> None:
        contract = self._ledger.contract(leg)
        try:
            async with asyncio.timeout(leg.created_at + seconds(contract.deadline) + _GRACE_SECONDS - time.time()):
                self._tell(leg)
                fresh = leg.state != "sending"
                result = await self._result(leg, await self._run_ended(leg))
                if result and await self._hand_over(leg, result, fresh=fresh):
                    self._set(leg, "sent")
                    await self._forget(leg)
        except TimeoutError:
            late = leg.position + (leg.state == "sending")
            name = leg.route[late] if late < len(leg.route) else leg.order.by
            self.fail(leg, f"{name} has missed the deadline of {contract.deadline}.", culprit=late)

    async def _run_ended(self, leg: Leg) -> RunRecord:
        with self._engine.watching(leg.run or "") as changed:
            while run := self._engine.active.get(leg.run or ""):
                if run.record.finished_at:
                    return run.record
                asked = self._store.approvals.of_lineage(leg.lineage) if run.record.status == "waiting" else ()
                state: State = "waiting" if any(each.status == "pending" for each in asked) else "running"
                if state != leg.state and leg.is_active and leg.state != "sending":
                    self._set(leg, state)
                changed.clear()
                await changed.wait()
        return self._store.runs.get(leg.run or "")

    async def _result(self, leg: Leg, run: RunRecord) -> str | None:
        """Its key in the spool. The receipt is on disk before a byte leaves, so the provider's account is whole."""
        if run.status != "completed" or not (result := result_of(self._engine, run.id)):
            error = self._store.run_locks.quoted(run.id, run.error) or "Its output was skipped."
            self.fail(leg, f"Run {run.id}: {error}", public=_all_that_others_learn(leg))
            return None
        if len(leg.receipts) == leg.position:
            receipt = await self._receipt(leg, run, result)
            if not self._is_in_force(leg):
                return None
            leg.receipts, leg.source_run = [*leg.receipts, self._directory.sign(receipt)], run.request.source_run
            self._set(leg, "sending")
            self._store.access.audit(
                run.started_by, "release", f"contract/{leg.contract}", f"{leg.transfer} {receipt.sent}"
            )
            await self._store.durable()
        return result.key

    async def _receipt(self, leg: Leg, run: RunRecord, result: Result) -> Receipt:
        extension = result.name.partition(".")[2]
        got = read(leg.receipts[-1], Receipt).sent if leg.position else digest_of(leg.order)
        sent, size = await files.measure(self._engine.spool, result.key)
        receipt = Receipt(leg.transfer, leg.position, got, sent, extension, size, result.rows, time.time())
        source = self._store.runs.get(run.request.source_run) if run.request.source_run else None
        lineages = (each.request.lineage for each in (run, source) if each)
        receipt.approved = any(
            a.status == "approved" for each in lineages for a in self._store.approvals.of_lineage(each)
        )
        receipt.pin = leg.pin
        if leg.position:
            receipt.rejected = result.rejected
        else:
            receipt.as_of = source.started_at if source else run.created_at
        return receipt

    def _is_in_force(self, leg: Leg) -> bool:
        try:
            self._contracts.agreement(leg.contract, leg.terms)
        except (Conflict, NotFound) as error:
            self.fail(leg, str(error))
            return False
        if deleted := self._offerings.deleted_part(leg.route[leg.position].partition("/")[2], leg.versions):
            self.fail(leg, deleted, public=_all_that_others_learn(leg))
        return not deleted

    async def _hand_over(self, leg: Leg, key: str, *, fresh: bool) -> bool:
        """`fresh` says that no earlier process can have begun it."""
        successor = holder_of(leg.position + 1, leg.route, leg.order)
        there, size = Whereabouts(leg.transfer, leg.position + 1), read(leg.receipts[-1], Receipt).bytes
        for attempt in count():
            try:
                has = None if fresh and not attempt else await self._wire.ask(successor, "status", there, Progress)
                if has and has.state not in (None, "ordering", "awaiting"):
                    return True
                if not self._is_in_force(leg):
                    return False
                handover = Handover(leg.order, leg.receipts, leg.natural, has.received if has else 0)
                content = await files.content_from(self._engine.spool, key, size, handover.offset)
                await self._wire.ask(successor, "handover", handover, Progress, content)
                return True
            except (Forbidden, Conflict) as error:
                self.fail(leg, str(error), culprit=leg.position + 1)
                return False
            except OSError as error:
                self.fail(
                    leg,
                    f"The result cannot be read: {error.strerror}.",
                    public=f"{leg.route[leg.position]} has lost its result.",
                )
                return False
            except (Unreachable, Unauthenticated, SpoolError) as error:
                if leg.reason is None:
                    self._ledger.note(leg, "warning", f"{error} The hand-over is tried again until the deadline.")
                    self._ledger.save(leg, "sending", str(error))
                await asyncio.sleep(pause_before_try(attempt))
        raise AssertionError

    def _set(self, leg: Leg, state: State) -> None:
        self._ledger.save(leg, state)
        self._tell(leg)

    def _tell(self, leg: Leg) -> None:
        async def tell() -> None:
            told = None
            while told != leg.state:
                await asyncio.sleep(_PROGRESS_SECONDS)
                told, stored = leg.state, self._store.legs.get(leg.transfer, leg.position)
                if stored and not stored.ended_at:
                    with suppress(TowpathError):  # The receiver asks when it has not heard for long.
                        await self._wire.ask(
                            leg.order.by, "progress", Progress(leg.transfer, leg.position, told), Progress
                        )

        if leg.lineage not in self._telling:
            task = self._telling[leg.lineage] = asyncio.create_task(tell())
            task.add_done_callback(lambda _: self._telling.pop(leg.lineage, None))

    async def _forget(self, leg: Leg) -> None:
        """The provider keeps its result until the spool expires. Nothing else stays."""
        if (run := self._engine.active.get(leg.run or "")) and run.task:
            if not run.record.finished_at:
                self._store.runs.ask_to_cancel(run.record.id, f"transfer {leg.transfer}")
                run.stop("cancelled", f"The transfer has failed. {leg.error}")
            await asyncio.wait([run.task])
        await self._store.durable()
        spool = self._engine.spool
        if leg.position and leg.run:
            await empty_rejects(self._engine, leg.run)
        doomed = work_key(leg.lineage) if leg.position == 0 and leg.receipts else f"runs/{leg.lineage}"
        if await spool.patiently(spool.holds, doomed):
            await asyncio.to_thread(spool.eventually, spool.remove, doomed)


def _all_that_others_learn(leg: Leg) -> str:
    return (
        f"{leg.route[leg.position]} could not {'process' if leg.position else 'prepare'} the data. Its node knows why."
    )


def _extension(leg: Leg, order: Order) -> str:
    """Between hops, a format that needs no guessing and gives back every value as it was."""
    if leg.position < len(leg.route) - 1:
        return "exact"
    return order.extension or ("exact" if order.for_workflow else leg.natural)
