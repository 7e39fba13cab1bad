"""Where each contract stands.

Each participant has one stance on a contract's name, and a newer one replaces it. A contract is in force on this node
when every party's stance is a signature on the same terms, and those are true of this node's own definitions.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from pydantic import ValidationError

from towpath.dataspace.directory import Directory, Library
from towpath.dataspace.messages import Stances
from towpath.dataspace.offerings import Offerings
from towpath.dataspace.post import Post
from towpath.dataspace.statements import Stance, Terms, read, verified
from towpath.dataspace.terms import as_signed
from towpath.dataspace.wire import Wire
from towpath.definitions.sharing import Contract, owner_of
from towpath.errors import Conflict, Forbidden, Invalid, NotFound, TowpathError
from towpath.store import Store
from towpath.store.sharing import Signed
from towpath.views.sharing import ContractState

MAX_CONTRACTS_OF_A_PARTNER = 10_000
_ASKING_SECONDS = 3


@dataclass(frozen=True)
class Heard:
    signed: Signed
    stance: Stance
    received_at: float

    @property
    def contract(self) -> Contract:
        return Contract.model_validate(self.stance.terms.document)


@dataclass
class Standing:
    contract: Contract
    stored: bool
    state: ContractState = "proposed"
    reason: str | None = None
    terms: Terms | None = None
    signatures: list[Signed] = field(default_factory=list)
    proposals: list[Heard] = field(default_factory=list)
    """Others' versions that are newer than the stored one."""

    @property
    def signed(self) -> list[str]:
        return [each.by for each in self.signatures]


@dataclass(frozen=True)
class Agreement:
    contract: Contract
    terms: Terms
    digest: str
    signatures: list[Signed]


class Contracts:
    def __init__(
        self, store: Store, library: Library, directory: Directory, offerings: Offerings, wire: Wire, post: Post
    ) -> None:
        self._store, self._library, self._directory, self._offerings = store, library, directory, offerings
        self._wire, self._post = wire, post
        self.on_change: Callable[[str], None] = lambda name: None
        self._agreed: dict[str, tuple[object, Agreement]] = {}
        post.on_reply["stance"] = self._hear_reply

    def names(self) -> list[str]:
        return sorted({*self._library.names("contract"), *self._store.sharing.contracts_with_stances()})

    def heard(self, name: str) -> dict[str, Heard]:
        stances = self._store.sharing.stances(name)
        return {signed.by: Heard(signed, read(signed, Stance), at) for signed, at in stances}

    def standing(self, name: str) -> Standing:
        own, heard, stored = self._directory.own.name, self.heard(name), self._library.find("contract", name)
        settled_at = heard[own].received_at if own in heard else 0
        proposals = [
            each
            for by, each in heard.items()
            if by != own and each.stance.verdict != "revoked" and each.received_at > settled_at
            if self._directory.find(by)
        ]
        if stored and isinstance(stored.model, Contract):
            standing = Standing(stored.model, stored=True)
        elif proposals:
            standing = Standing(proposals[0].contract, stored=False)
        else:
            raise NotFound(f"There is no contract '{name}'.")
        document = standing.contract.canonical()
        standing.proposals = [each for each in proposals if each.stance.terms.document != document or not stored]
        alike = {by: each for by, each in heard.items() if each.stance.terms.document == document}
        with self._store.locks.as_node():  # Whether it is in force does not depend on who asks.
            self._judge(standing, {by: each for by, each in alike.items() if by in standing.contract.parties})
        return standing

    def _judge(self, standing: Standing, stances: dict[str, Heard]) -> None:
        contract, now = standing.contract, time.time()
        signers = {by: each for by, each in stances.items() if each.stance.verdict == "signed"}
        if signers:
            terms = list(signers.values())[-1].stance.terms
            if self._still_true(terms, contract):
                standing.terms = terms
                standing.signatures = [each.signed for each in signers.values() if each.stance.terms == terms]
        if revoker := self.revoker_of(contract):
            standing.state, standing.reason = "revoked", f"{revoker} has revoked it."
        elif now >= contract.period[1]:
            standing.state, standing.reason = "expired", f"It was valid until {contract.valid_until}."
        elif lacking := [name for name in contract.parties if name not in standing.signed]:
            changed = " An offering or a key has changed since it was signed." * any(n in signers for n in lacking)
            standing.reason = f"It awaits the signature of {', '.join(lacking)}.{changed}"
        elif now < contract.period[0]:
            standing.state, standing.reason = "not_yet_valid", f"It is valid from {contract.valid_from}."
        elif standing.stored:
            standing.state = "in_force"

    def revoker_of(self, contract: Contract) -> str | None:
        return self._store.sharing.revoker_of(Terms(contract.canonical()).digest)

    def _record(self, signed: Signed, stance: Stance, contract: Contract) -> bool:
        self._agreed.pop(contract.name, None)
        if stance.verdict == "revoked" and signed.by in contract.parties:
            self._store.sharing.add_revocation(Terms(contract.canonical()).digest, signed.by)
        return self._store.sharing.set_stance_if_newer(contract.name, signed, stance.at)

    def _still_true(self, terms: Terms, contract: Contract) -> bool:
        keys = {name: found.key for name in contract.parties if (found := self._directory.find(name))}
        if keys != terms.keys:
            return False
        for reference in (each for each in contract.route if owner_of(each) == self._directory.own.name):
            try:
                promise = self._offerings.get(reference.partition("/")[2]).promise
            except (NotFound, Invalid):
                continue  # Its runs fail, and that tells a partner less about this node.
            if as_signed(promise) != terms.offerings.get(reference):
                return False
        return True

    def agreement(self, name: str, digest: str | None = None) -> Agreement:
        """Raises unless the contract is in force, on the terms with that digest."""
        # The library gives a new document after any change to definitions, and after a rollback.
        basis = self._library.find("contract", name), self._offerings.pins_moved
        known, agreement = self._agreed.get(name, (None, None))
        if not agreement or known != basis or time.time() >= agreement.contract.period[1]:
            standing = self.standing(name)
            if standing.state != "in_force" or not standing.terms:
                raise Conflict(f"The contract '{name}' is not in force. {standing.reason}")
            agreement = Agreement(standing.contract, standing.terms, standing.terms.digest, standing.signatures)
            self._agreed[name] = basis, agreement
        if digest not in (None, agreement.digest):
            raise Conflict(f"The contract '{name}' has changed since the transfer was ordered.")
        return agreement

    async def agreement_after_asking(self, name: str, digest: str | None = None) -> Agreement:
        """The last signature may still be on its way here."""
        try:
            return self.agreement(name, digest)
        except Conflict:
            if (standing := self.standing(name)).state != "proposed":
                raise
        await self.ask_around(standing.contract)
        return self.agreement(name, digest)

    async def ask_around(self, contract: Contract) -> None:
        async def ask(party: str) -> None:
            with suppress(TowpathError, TimeoutError):
                async with asyncio.timeout(_ASKING_SECONDS):
                    self._hear_reply(
                        party, bytes(await self._wire.ask(party, "stance", Stances(contract.name), msgspec.Raw))
                    )

        await asyncio.gather(*(ask(party) for party in contract.parties if party != self._directory.own.name))

    def propose(self, contract: Contract) -> None:
        own = self.heard(contract.name).get(self._directory.own.name)
        withdrawn = own and own.stance.verdict == "revoked" and own.signed.by not in contract.parties
        if not own or withdrawn or own.stance.terms.document != contract.canonical():
            self.declare("proposed", Terms(contract.canonical()))

    def declare(self, verdict: Literal["proposed", "signed", "revoked"], terms: Terms) -> None:
        contract, own = Contract.model_validate(terms.document), self._directory.own.name
        heard = self.heard(contract.name)
        before = heard.get(own)
        at = max(time.time(), before.stance.at + 0.002 if before else 0)
        # Those who are no longer party learn only that the version which they knew is over.
        for party in {*before.contract.parties} - {*contract.parties, own} if before else ():
            assert before
            self._tell(
                party,
                contract,
                self._directory.sign(Stance("revoked", Terms(before.stance.terms.document), at - 0.001)),
            )
        signed = self._directory.sign(stance := Stance(verdict, terms, at))
        self._record(signed, stance, contract)
        proposers = {by for by, each in heard.items() if each.stance.terms.document == terms.document}
        for party in sorted({*contract.parties, *proposers} - {own}):
            self._tell(party, contract, signed)
        self.on_change(contract.name)

    def _tell(self, party: str, contract: Contract, stance: Signed) -> None:
        self._post.send(party, f"contract/{contract.name}", "stance", Stances(contract.name, [stance]))

    def answer(self, sender: str, message: Stances) -> Stances:
        """Take a partner's stance, and give this node's own if that concerns the partner."""
        self._hear(sender, message)
        heard = self.heard(message.contract)
        own, theirs = heard.get(self._directory.own.name), heard.get(sender)
        same = own and theirs and own.stance.terms.document == theirs.stance.terms.document
        return Stances(message.contract, [own.signed] if own and (same or sender in own.contract.parties) else [])

    def _hear_reply(self, sender: str, reply: bytes) -> None:
        with suppress(msgspec.DecodeError, Forbidden):
            self._hear(sender, msgspec.json.decode(reply, type=Stances))

    def _hear(self, sender: str, message: Stances) -> None:
        name, own = message.contract, self._directory.own.name
        for signed in message.stances[:1]:
            stance = verified(signed, Stance, self._directory.get(sender).key)
            try:
                contract = Contract.model_validate(stance.terms.document)
            except ValidationError:
                raise Forbidden("The contract cannot be read. One of the two nodes may need an upgrade.") from None
            heard = self.heard(name)
            if signed.by != sender or contract.name != name or not (own in contract.parties or own in heard):
                raise Forbidden("This node is no party to that contract.")
            if (
                sender not in heard
                and len(self._store.sharing.contracts_with_stances(sender)) >= MAX_CONTRACTS_OF_A_PARTNER
            ):
                raise Forbidden(f"A partner may propose {MAX_CONTRACTS_OF_A_PARTNER:,} contracts.")
            if self._record(signed, stance, contract):
                action = {"proposed": "propose", "signed": "sign", "revoked": "revoke"}[stance.verdict]
                self._store.access.audit(f"participant/{sender}", action, f"contract/{name}", stance.terms.digest[:16])
                self.on_change(name)
