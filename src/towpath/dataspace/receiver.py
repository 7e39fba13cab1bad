"""The receiver's part in a transfer: order it, keep its deadline, and store what arrives."""

import asyncio
import shutil
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from towpath.dataspace.contracts import Agreement
from towpath.dataspace.directory import Directory, Library
from towpath.dataspace.evidence import Evidence, holder_of
from towpath.dataspace.ledger import Ledger
from towpath.dataspace.messages import Ending, Progress, Whereabouts
from towpath.dataspace.post import Post
from towpath.dataspace.statements import Order, Receipt, read
from towpath.dataspace.wire import Silent, Unreachable, Wire, pause_before_try
from towpath.definitions.fields import seconds
from towpath.definitions.sharing import Contract, owner_of
from towpath.durable import replacing
from towpath.engine.engine import Engine
from towpath.engine.outputs import keep_unclaimed_outputs
from towpath.errors import Conflict, Forbidden, Invalid, TowpathError, Unauthenticated
from towpath.jobs import Place
from towpath.planning.params import bind_params
from towpath.spool import result_key
from towpath.store import StoreError
from towpath.store.legs import Leg, Wish
from towpath.store.runs import Request, RunRecord, new_run_id
from towpath.store.sharing import Signed
from towpath.views.protocol import RECEIPT_SUFFIX

_ASKING_SECONDS = 3
_LEAST_PAUSE_SECONDS = 1
_RANKS = {"running": 0, "waiting": 0, "sending": 1, "sent": 2}


def delivered_key(lineage: str) -> str:
    return result_key(lineage, "delivered")


def delivered_name(leg: Leg) -> str:
    return f"{leg.contract}.{read(leg.receipts[-1], Receipt).extension}"


def current_hop(leg: Leg) -> tuple[int, float]:
    """The position that has the rows, as far as the receiver knows, and since when."""
    if not leg.heard:
        return 0, leg.created_at
    state, since = leg.heard[position := max(leg.heard)]
    return position + (state == "sent"), since


class Receiver:
    def __init__(
        self, engine: Engine, ledger: Ledger, directory: Directory, library: Library, wire: Wire, post: Post
    ) -> None:
        self._engine, self._store, self._ledger, self._directory = engine, engine.store, ledger, directory
        self._library, self._wire, self._post = library, wire, post

    def order(self, agreement: Agreement, wish: Wish, extension: str | None) -> Leg:
        contract, now = agreement.contract, time.time()
        order = Order(new_run_id(), contract.name, agreement.digest, now, extension, bool(wish.workflow))
        leg = Leg(
            *(order.transfer, len(contract.route), contract.name, contract.consumer, agreement.digest, contract.route),
            order=self._directory.sign(order),
            state="ordering",
            created_at=now,
            wish=wish,
        )
        if wish.workflow:
            self._own_run(leg, Place())  # Its mistakes are found before a use is spent.
        self._store.sharing.keep_agreement(agreement.digest, agreement.signatures)
        self._ledger.save(leg)
        self.resume(leg)
        return leg

    def resume(self, leg: Leg) -> None:
        self._ledger.drive(leg, self._store_result if leg.state == "storing" else self._await_result)

    def evidence(self, leg: Leg) -> Evidence:
        return Evidence(self._store.sharing.agreement(leg.terms), leg.order, leg.receipts)

    def own_resources(self, leg: Leg) -> list[str]:
        """Those of this node whose rows are in the result. Going round by a contract must not open them up."""
        runs = (each.run for each in self._store.legs.of_transfer(leg.transfer) if each.run and not each.is_receiver)
        return [name for run in runs for name in self._store.runs.get(run).request.resources]

    def hear(self, leg: Leg, news: Progress) -> None:
        if leg.state not in ("ordering", "awaiting") or news.state is None:
            return
        if news.state == "failed":
            blamed = news.culprit if news.culprit in (news.position, news.position + 1) else news.position
            self.fail(leg, news.error or f"It has failed at {leg.route[news.position]}.", blamed)
            return
        before, (position, since) = leg.heard.get(news.position), current_hop(leg)
        if news.state not in _RANKS or news.position < position or (before and _RANKS[before[0]] > _RANKS[news.state]):
            return
        moved = news.position + (news.state == "sent") > position
        leg.heard[news.position] = news.state, time.time() if moved else since
        decided = before and before[0] == "waiting" != news.state
        if (moved or decided) and leg.late is not None and leg.late <= position:
            leg.late = None
        if leg.state == "awaiting" or news.position or news.state != "running":
            self._ledger.save(leg, "awaiting", self._reason(leg))

    def arrived(self, leg: Leg, receipts: list[Signed]) -> None:
        last = read(receipts[-1], Receipt)
        own = Receipt(
            leg.transfer, leg.position, last.sent, last.sent, last.extension, last.bytes, last.rows, time.time()
        )
        leg.receipts = [*receipts, self._directory.sign(own)]
        self._store.access.audit(
            f"participant/{receipts[-1].by}", "deliver", f"contract/{leg.contract}", f"{leg.transfer} {last.sent}"
        )
        if leg.wish.save_to:
            self._ledger.save(leg, "storing")
            self.resume(leg)
        else:
            self._complete(leg)

    def fail(self, leg: Leg, error: str, culprit: int | None) -> None:
        leg.error, leg.culprit = error, culprit
        self._ledger.note(leg, "error", error)
        self._ledger.save(leg, "failed")
        self._announce(leg, Ending(leg.order, error=error[:2000], culprit=culprit))
        self._ledger.drive(leg, self._discard)

    def _complete(self, leg: Leg) -> None:
        with self._store.atomic():
            if leg.wish.workflow:
                try:
                    record = self._own_run(leg, Place(delivered_name(leg), key=delivered_key(leg.lineage)))
                    leg.run = self._engine.start(record).record.id
                    self._store.access.audit(record.started_by, "run", f"workflow/{record.workflow}", record.id)
                except StoreError:
                    raise
                except TowpathError as error:
                    self._ledger.note(leg, "error", f"'{leg.wish.workflow}' could not take the result. {error}")
            self._ledger.save(leg, "completed")
            self._announce(leg, Ending(leg.order, leg.receipts))
        self._ledger.drive(leg, self._discard)

    def _announce(self, leg: Leg, ending: Ending) -> None:
        for party in dict.fromkeys(map(owner_of, leg.route)):
            self._post.send(party, f"ending/{leg.transfer}", "ending", ending)

    def _own_run(self, leg: Leg, given: Place) -> RunRecord:
        wish = leg.wish
        plan = self._store.runs.plan(plan_id := self._library.plan_id(wish.workflow or ""))
        needy = [name for name, has_place in plan.inputs.items() if not has_place] or list(plan.inputs)
        if len(needy) != 1:
            raise Invalid(f"'{plan.workflow}' needs exactly one `input` step, to take the result.")
        if not wish.by_admin and any(plan.params[name].type == "file" for name in wish.params.keys() & plan.params):
            raise Forbidden("Naming a file on the node's machine needs the role admin.")
        request = Request(leg.lineage, leg.lineage, bind_params(plan.params, wish.params), {needy[0]: given})
        request.priority, request.refs = plan.priority, self._engine.references.values(plan.refs)
        user = None if wish.by_admin else wish.started_by
        request.resources = self._library.permitted_resources(plan, user, self.own_resources(leg))
        keep_unclaimed_outputs(plan, request)
        record = RunRecord(new_run_id(), plan.workflow, plan_id, request, self._engine.owner, time.time(), plan.version)
        record.trigger, record.started_by = "delivery", wish.started_by
        return record

    async def _await_result(self, leg: Leg) -> None:
        contract = self._ledger.contract(leg)
        ordering = asyncio.create_task(self._place_order(leg))
        try:
            await self._keep_deadline(leg, contract)
        finally:
            # Cutting off an answer that is on its way would cost the connection.
            asyncio.get_running_loop().call_later(1, ordering.cancel)

    async def _place_order(self, leg: Leg) -> None:
        with suppress(StoreError):
            await self._store.durable()
            for attempt in count():
                if leg.state != "ordering":
                    return
                try:
                    answer = await self._wire.ask(owner_of(leg.route[0]), "order", leg.order, Progress)
                    if leg.state == "ordering":
                        leg.heard.setdefault(0, ("waiting" if answer.state == "waiting" else "running", leg.created_at))
                        self._ledger.save(leg, "awaiting", self._reason(leg))
                except (Forbidden, Conflict, Unauthenticated) as error:
                    if leg.state == "ordering":
                        self.fail(leg, str(error), 0)
                except Unreachable as error:
                    if leg.state == "ordering" and not leg.reason and not isinstance(error, Silent):
                        self._ledger.note(leg, "warning", f"{error} The order is sent again until the deadline.")
                        self._ledger.save(leg, "ordering", str(error))
                    await asyncio.sleep(pause_before_try(attempt))

    async def _keep_deadline(self, leg: Leg, contract: Contract) -> None:
        deadline = seconds(contract.deadline)
        warn_after, asked_at, warned = min(seconds(contract.warn_after), deadline), 0.0, None
        while leg.state in ("ordering", "awaiting"):
            hop = position, since = current_hop(leg)
            # Who is to blame can change within a hop, so it is asked again and again.
            due = max(since + warn_after, asked_at + max(warn_after, _LEAST_PAUSE_SECONDS))
            if (left := min(due, since + deadline) - time.time()) > 0:
                await asyncio.sleep(min(left, warn_after))
                continue
            blamed, why = await self._inquire(leg, position)
            if current_hop(leg) != hop or leg.state not in ("ordering", "awaiting"):
                continue
            name = [*leg.route, leg.order.by][blamed]
            if time.time() >= since + deadline:
                self.fail(leg, f"{name} has missed the deadline of {contract.deadline}. {why}", blamed)
                return
            text = f"{name} is late: it has taken more than {contract.warn_after}. {why}"
            if text != warned:
                self._ledger.note(leg, "warning", text)
            asked_at, warned, leg.late = time.time(), text, blamed
            self._ledger.save(leg, leg.state, text)

    async def _inquire(self, leg: Leg, position: int) -> tuple[int, str]:
        """Whose fault the delay is. A hop that is sending waits for its successor."""
        if position >= len(leg.route):
            return position, "The result has not come in."
        try:
            async with asyncio.timeout(_ASKING_SECONDS):
                holder = holder_of(position, leg.route, leg.order)
                news = await self._wire.ask(holder, "status", Whereabouts(leg.transfer, position), Progress)
        except StoreError:
            raise
        except (TowpathError, TimeoutError):
            return position, "Its node does not answer."
        if news.state != "failed":  # Its letter will say why.
            self.hear(leg, Progress(leg.transfer, position, news.state))
        if news.state == "sending":
            return position + 1, f"It has not taken the rows from {leg.route[position]}."
        return position, "It waits for approval." if news.state == "waiting" else "It is still at work."

    def _reason(self, leg: Leg) -> str | None:
        position = max(leg.heard)
        if leg.heard[position][0] == "waiting":
            return f"{leg.route[position]} waits for approval."
        return leg.reason if leg.late is not None else None

    async def _store_result(self, leg: Leg) -> None:
        target, evidence = Path(leg.wish.save_to or ""), msgspec.json.format(msgspec.json.encode(self.evidence(leg)))
        spool = self._engine.spool

        def save() -> None:
            with replacing(target.with_name(target.name + RECEIPT_SUFFIX), leg.transfer) as file:
                file.write(evidence + b"\n")
            with (
                replacing(target, leg.transfer) as file,
                spool.open(delivered_key(leg.lineage)) as source,
            ):
                shutil.copyfileobj(source, file, 2**20)

        await self._store.durable()
        try:
            await (spool.patiently(save) if spool.place.is_s3 else asyncio.to_thread(save))
            leg.saved_to = str(target)
        except OSError as error:
            self._ledger.note(leg, "error", f"{target} cannot be written: {error.strerror}. The node keeps the result.")
        self._complete(leg)

    async def _discard(self, leg: Leg) -> None:
        """The node's copy, unless it is the only one or a run reads it."""
        if leg.state == "failed" or (leg.saved_to and not leg.run):
            await self._store.durable()
            spool = self._engine.spool
            await asyncio.to_thread(spool.eventually, spool.remove, f"runs/{leg.lineage}")
