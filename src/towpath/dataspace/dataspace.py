"""The parts of sharing, put together."""

from towpath.access.secrets import Secrets
from towpath.dataspace.contracts import Contracts
from towpath.dataspace.desk import Desk
from towpath.dataspace.directory import Directory, Library
from towpath.dataspace.gate import Gate
from towpath.dataspace.hops import Hops
from towpath.dataspace.latest_results import LatestResults
from towpath.dataspace.ledger import Ledger
from towpath.dataspace.offerings import Offerings
from towpath.dataspace.post import Post
from towpath.dataspace.prometheus.roles import Roles
from towpath.dataspace.receiver import Receiver
from towpath.dataspace.statements import Terms
from towpath.dataspace.wire import Wire
from towpath.definitions.document import Document
from towpath.definitions.sharing import Contract, Offering, Participant, owner_of
from towpath.engine.engine import Engine
from towpath.errors import Conflict, Invalid, NotFound
from towpath.planning.catalog import Catalog, missing

_LAST_LETTERS_SECONDS = 3


class Dataspace:
    def __init__(self, engine: Engine, library: Library, secrets: Secrets) -> None:
        self.store, self.spool, self.library = engine.store, engine.spool, library
        self.directory = Directory(self.store, secrets, library)
        self.gate = Gate(self.store, self.directory)
        self.desk = Desk(self)
        self.wire = Wire(self.directory, self.desk.answer)
        self.post = Post(self.store, self.wire)
        self.offerings = Offerings(engine, library)
        self.latest_results = LatestResults(engine, self.offerings)
        self.contracts = Contracts(self.store, library, self.directory, self.offerings, self.wire, self.post)
        self.ledger = Ledger(self.store)
        self.hops = Hops(engine, self.ledger, self.directory, self.offerings, self.contracts, self.wire, self.post)
        self.receiver = Receiver(engine, self.ledger, self.directory, library, self.wire, self.post)
        self.prometheus = Roles(engine, library, secrets, self.offerings)
        self.contracts.on_change = self._end_what_is_not_agreed

    def start(self) -> None:
        """A server's, once its runs are resumed."""
        self.directory.forget()
        self.post.start()
        self.prometheus.exchanges.start()
        for leg in self.store.legs.active():
            (self.receiver if leg.is_receiver else self.hops).resume(leg)
        self.spool.with_names("runs", self._forget_ended_hops)

    def _forget_ended_hops(self, lineages: list[str]) -> None:
        """A crash may have come between a hop's last commit and the removal of its copies."""
        for transfer, _, position in (name.partition("-") for name in lineages if "-" in name):
            if (found := self.store.legs.get(transfer, int(position))) and not (found.is_active or found.is_receiver):
                self.hops.resume(found)

    def stop(self) -> None:
        self.ledger.stop()
        self.hops.stop()
        self.post.stop()
        self.prometheus.exchanges.stop()

    async def close(self, *, send_letters: bool) -> None:
        """What a command cannot send now, the server does."""
        if send_letters:
            await self.post.settle(_LAST_LETTERS_SECONDS)
        self.stop()
        await self.wire.close()
        await self.prometheus.connector.close()

    def check(self, document: Document, catalog: Catalog) -> set[tuple[str, str]]:
        """Raise a draft's mistakes, or return what it refers to."""
        match document.model:
            case Participant():
                self.directory.check(document)
            case Offering():
                keys = (key.partition("/") for key in self.offerings.check(document, catalog).uses)
                return {(kind, name) for kind, _, name in keys}
            case Contract() as contract:
                return self._check_contract(document, contract, catalog)
        return set()

    def _check_contract(self, document: Document, contract: Contract, catalog: Catalog) -> set[tuple[str, str]]:
        own = self.directory.own.name
        uses = {("participant", name) for name in contract.parties if name != own}
        uses |= {("offering", each.partition("/")[2]) for each in contract.route if owner_of(each) == own}
        if problems := [document.problem((), text) for key in sorted(uses) if (text := missing(catalog, *key))]:
            raise Invalid(*problems)
        return uses

    def stored(self, document: Document, by: str) -> str:
        """Inside the transaction that stores it. Return a note for whoever did."""
        if isinstance(document.model, Contract):
            self.contracts.propose(document.model)
        return self.offerings.pin(document, by) if isinstance(document.model, Offering) else ""

    def deleted(self, document: Document, by: str) -> None:
        if isinstance(document.model, Offering):
            self.store.sharing.add_pin(document.name, {}, by)
        elif isinstance(document.model, Contract):
            self.contracts.declare("revoked", Terms(document.model.canonical()))

    def _end_what_is_not_agreed(self, contract: str) -> None:
        for leg in (leg for leg in self.ledger.active() if leg.contract == contract and leg.state != "storing"):
            try:
                self.contracts.agreement(contract, leg.terms)
            except (Conflict, NotFound) as error:
                if leg.is_receiver:
                    self.receiver.fail(leg, str(error), None)
                else:
                    self.hops.fail(leg, str(error))
