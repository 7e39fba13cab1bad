"""Checking an order and its receipts against an agreement. It needs no node and no network."""

from dataclasses import dataclass

from pydantic import ValidationError

from towpath.dataspace.statements import Order, Receipt, Stance, Terms, digest_of, read, verified
from towpath.definitions.sharing import Contract, owner_of
from towpath.errors import Forbidden
from towpath.jobs import Message
from towpath.store.sharing import Signed


class Evidence(Message):
    """What is saved beside a delivered file."""

    signatures: list[Signed]
    order: Signed
    receipts: list[Signed]


@dataclass(frozen=True)
class Proven:
    contract: Contract
    terms: Terms
    order: Order
    receipts: list[Receipt]


def holder_of(position: int, route: list[str], order: Signed) -> str:
    return owner_of(route[position]) if position < len(route) else order.by


def check_order(signed: Signed, contract: Contract, terms: Terms, digest: str) -> Order:
    # With no chain between them, the provider can hand the result to the consumer at a pull address of its own.
    if signed.by not in (contract.consumer, None if contract.chain else owner_of(contract.provider)):
        raise Forbidden(f"Only {contract.consumer} can consume '{contract.name}'.")
    order = verified(signed, Order, terms.keys.get(signed.by, ""))
    if (order.contract, order.terms) != (contract.name, digest):
        raise Forbidden("The order was made under other terms.")
    return order


def check_receipts(signed: list[Signed], order: Signed, route: list[str], keys: dict[str, str]) -> list[Receipt]:
    """Each is by the hop at its position, which got what the one before it sent."""
    if len(signed) > len(route) + 1:
        raise Forbidden("There are more receipts than hops.")
    receipts, transfer, expected = [], read(order, Order).transfer, digest_of(order)
    for position, each in enumerate(signed):
        holder = holder_of(position, route, order)
        if each.by != holder:
            raise Forbidden(f"Receipt {position + 1} has to be {holder}'s. A hop was skipped.")
        receipt = verified(each, Receipt, keys.get(holder, ""))
        if (receipt.transfer, receipt.position) != (transfer, position):
            raise Forbidden(f"Receipt {position + 1} belongs to another transfer or hop.")
        if receipt.got != expected or (position == len(route) and receipt.sent != expected):
            raise Forbidden(f"{holder} did not get what was sent to it.")
        receipts.append(receipt)
        expected = receipt.sent
    return receipts


def prove(evidence: Evidence, sha256: str, trusted: dict[str, str]) -> Proven:
    """That the file with this hash came along the whole chain. `trusted` has the key of each known participant."""
    try:
        terms = read(evidence.signatures[0], Stance).terms
        contract = Contract.model_validate(terms.document)
    except (IndexError, ValidationError):
        raise Forbidden("It holds no contract.") from None
    signatures = {each.by: each for each in evidence.signatures}
    for party in contract.parties:
        if party not in trusted:
            raise Forbidden(f"The key of {party} is not known here. Give its participant document with --trust.")
        if terms.keys.get(party) != trusted[party]:
            raise Forbidden(f"The receipt names another key for {party} than its participant document does.")
        stance = verified(signatures[party], Stance, trusted[party]) if party in signatures else None
        if not stance or stance.verdict != "signed" or stance.terms != terms:
            raise Forbidden(f"{party} has not signed the contract.")
    order = check_order(evidence.order, contract, terms, terms.digest)
    receipts = check_receipts(evidence.receipts, evidence.order, contract.route, terms.keys)
    if len(receipts) < len(contract.route):
        raise Forbidden(f"The receipt of {contract.route[len(receipts)]} is missing.")
    if receipts[-1].sent != sha256:
        raise Forbidden(f"This is not the file that {contract.route[-1]} sent.")
    return Proven(contract, terms, order, receipts)
