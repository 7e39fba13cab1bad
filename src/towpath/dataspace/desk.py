"""The operations that partners can call. Each decides whether this sender may say this."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import msgspec

from towpath.dataspace import files
from towpath.dataspace.contracts import Agreement
from towpath.dataspace.evidence import check_order, check_receipts, holder_of
from towpath.dataspace.messages import Ending, Handover, Nothing, Progress, Stances, Whereabouts
from towpath.dataspace.receiver import delivered_key
from towpath.dataspace.statements import Order, read
from towpath.dataspace.wire import Chunks
from towpath.definitions.sharing import MAX_HOPS
from towpath.errors import Conflict, Forbidden, Invalid, NotFound
from towpath.jobs import Place
from towpath.planning.catalog import format_of
from towpath.spool import work_key
from towpath.store.legs import Leg, lineage_of
from towpath.store.sharing import Signed

if TYPE_CHECKING:
    from towpath.dataspace.dataspace import Dataspace

_TURNS_TO_A_STAGE = 2
"""Turns of the loop in which a run begins its next stage, which then shares this answer's commit."""


class Desk:
    def __init__(self, space: "Dataspace") -> None:
        self._space = space
        self._taking_in: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.operations: dict[str, tuple[type, Callable[[str, Any, Chunks], Awaitable[object]]]] = {
            "catalogue": (Nothing, self._catalogue),
            "stance": (Stances, self._stance),
            "order": (Signed, self._order),
            "handover": (Handover, self._handover),
            "status": (Whereabouts, self._status),
            "progress": (Progress, self._progress),
            "ending": (Ending, self._ending),
        }

    async def answer(self, sender: str, operation: str, line: bytes, file: Chunks) -> object:
        if operation not in self.operations:
            raise NotFound("This node has no such operation. It may need an upgrade.")
        kind, handle = self.operations[operation]
        try:
            message: object = msgspec.json.decode(line, type=kind)
        except (msgspec.DecodeError, RecursionError):
            raise Invalid("The message cannot be read.") from None
        self._space.library.refresh()
        answer = await handle(sender, message, file)
        for _ in range(_TURNS_TO_A_STAGE):
            await asyncio.sleep(0)
        await self._space.store.durable()
        return answer

    async def _catalogue(self, sender: str, message: Nothing, file: Chunks) -> object:
        entries = self._space.offerings.catalogue(self._space.directory.own.name)
        return [each.model_dump(mode="json", exclude_defaults=True) for each in entries]

    async def _stance(self, sender: str, message: Stances, file: Chunks) -> Stances:
        return self._space.contracts.answer(sender, message)

    async def _agreement(self, sender: str, signed: Signed, position: int) -> tuple[Agreement, Order]:
        """If the order is sound, and has this node at that position."""
        claimed, space = read(signed, Order), self._space
        document = space.library.find("contract", claimed.contract)
        # Whoever is no party learns nothing, not even whether there is such a contract.
        if not document or sender not in getattr(document.model, "parties", ()):
            raise Forbidden(f"This node has signed no contract '{claimed.contract[:200]}' with {sender}.")
        agreement = await space.contracts.agreement_after_asking(claimed.contract, claimed.terms)
        order = check_order(signed, agreement.contract, agreement.terms, agreement.digest)
        route = agreement.contract.route
        if position > len(route) or holder_of(position, route, signed) != space.directory.own.name:
            raise Forbidden("This node does not come next in the chain. A hop was skipped.")
        if sender != (holder_of(position - 1, route, signed) if position else signed.by):
            raise Forbidden(f"{sender} does not come before this node in the chain.")
        return agreement, order

    def _known(self, signed: Signed, position: int) -> Leg | None:
        transfer = read(signed, Order).transfer
        if any(each.order != signed for each in self._space.store.legs.of_transfer(transfer)):
            raise Forbidden("Another transfer has this id.")
        return self._space.ledger.get(transfer, position)

    async def _order(self, sender: str, signed: Signed, file: Chunks) -> Progress:
        space = self._space
        if not (sender == signed.by and (leg := self._known(signed, 0))):
            agreement, order = await self._agreement(sender, signed, 0)
            contract = agreement.contract
            if order.extension and not format_of(f".{order.extension}"):
                raise Invalid(f"This node cannot write the format {order.extension}.")
            if not (leg := self._known(signed, 0)):
                if (
                    contract.max_uses
                    and space.store.legs.count_uses(contract.name, contract.consumer) >= contract.max_uses
                ):
                    raise Conflict(f"The contract '{contract.name}' is used up: it allows {contract.max_uses:,}.")
                space.hops.begin(leg := _new_leg(agreement, signed, 0), agreement, None)
        await space.hops.snapshot_taken(leg)
        return Progress(leg.transfer, 0, leg.state)

    async def _handover(self, sender: str, message: Handover, file: Chunks) -> Progress:
        space, position = self._space, len(message.receipts)
        agreement, order = await self._agreement(sender, message.order, position)
        route, lineage = agreement.contract.route, lineage_of(order.transfer, position)
        receipt = check_receipts(message.receipts, message.order, route, agreement.terms.keys)[-1]
        if not (format_of(f".{receipt.extension}") and format_of(f".{message.natural}")):
            raise Invalid("This node cannot read that format.")
        key = delivered_key(lineage) if position == len(route) else work_key(lineage, "received")
        async with self._taking_in.setdefault(lineage, asyncio.Lock()):
            if self._awaits_rows(message.order, position, route):
                await files.take_in(space.spool, key, message.offset, file, receipt)
                try:
                    # Either may have changed while the file came in.
                    space.contracts.agreement(order.contract, order.terms)
                    self._awaits_rows(message.order, position, route)
                except (Conflict, Forbidden, NotFound):
                    space.spool.eventually(space.spool.remove, f"runs/{lineage}")
                    raise
                if leg := space.ledger.get(order.transfer, position):
                    space.receiver.arrived(leg, message.receipts)
                else:
                    leg = _new_leg(agreement, message.order, position)
                    leg.receipts, leg.natural = message.receipts, message.natural
                    space.hops.begin(leg, agreement, Place(f"{order.contract}.{receipt.extension}", key=key))
        return Progress(order.transfer, position, "running")

    def _awaits_rows(self, order: Signed, position: int, route: list[str]) -> bool:
        """False if it has them already."""
        leg = self._known(order, position)
        # A receiver has its leg from the start, while a hop gets one with the rows.
        has_ended = (leg.state == "failed" and len(leg.receipts) < position) if leg else position == len(route)
        if has_ended:
            raise Conflict("The transfer has ended.")
        return leg is None or leg.state in ("ordering", "awaiting")

    async def _status(self, sender: str, asked: Whereabouts, file: Chunks) -> Progress:
        leg = self._space.ledger.get(asked.transfer, asked.position)
        lineage = lineage_of(asked.transfer, asked.position)
        if leg and sender not in (leg.order.by, holder_of(max(leg.position - 1, 0), leg.route, leg.order)):
            raise Forbidden(f"{sender} has no part in that.")
        partial = self._space.spool.path(delivered_key(lineage) if leg else work_key(lineage, "received"))
        return Progress(asked.transfer, asked.position, leg.state if leg else None, received=files.size_of(partial))

    async def _progress(self, sender: str, news: Progress, file: Chunks) -> Progress:
        legs = [each for each in self._space.store.legs.of_transfer(news.transfer) if each.is_receiver]
        if (
            not legs
            or news.position >= legs[0].position
            or sender != holder_of(news.position, legs[0].route, legs[0].order)
        ):
            raise Forbidden(f"{sender} has no such part in a transfer to this node.")
        self._space.receiver.hear(self._space.ledger.get(news.transfer, legs[0].position) or legs[0], news)
        return Progress(news.transfer, news.position)

    async def _ending(self, sender: str, ending: Ending, file: Chunks) -> Nothing:
        space, claimed = self._space, read(ending.order, Order)
        if sender != ending.order.by:
            raise Forbidden("Only the receiver ends a transfer.")
        self._known(ending.order, 0)
        legs = {each.position: each for each in space.store.legs.of_transfer(claimed.transfer)}
        for position in (position for position, each in legs.items() if not each.is_receiver):
            space.hops.end(space.ledger.get(claimed.transfer, position) or legs[position], ending)
        try:
            agreement = space.contracts.agreement(claimed.contract, claimed.terms)
        except (Conflict, NotFound):
            # Late rows would be refused anyway, but part of a hand-over may be here.
            for lineage in (lineage_of(claimed.transfer, n) for n in range(1, MAX_HOPS + 1) if n not in legs):
                space.spool.eventually(space.spool.remove, f"runs/{lineage}")
            return Nothing()
        check_order(ending.order, agreement.contract, agreement.terms, agreement.digest)
        for position in range(len(route := agreement.contract.route)) if ending.error else ():
            if position not in legs and holder_of(position, route, ending.order) == space.directory.own.name:
                # Rows or an order that are still on their way must find it closed.
                space.store.sharing.keep_agreement(agreement.digest, agreement.signatures)
                space.hops.end(_new_leg(agreement, ending.order, position), ending)
        return Nothing()


def _new_leg(agreement: Agreement, order: Signed, position: int) -> Leg:
    contract, transfer = agreement.contract, read(order, Order).transfer
    about = (contract.name, contract.consumer, agreement.digest, contract.route)
    return Leg(transfer, position, *about, order, "running", time.time())
