"""Who this node is, and whom it knows."""

import ssl
from collections.abc import Iterable
from functools import cached_property
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from towpath.access.secrets import Secrets
from towpath.dataspace import statements
from towpath.definitions.document import Document
from towpath.definitions.sharing import Participant
from towpath.errors import Conflict, Invalid
from towpath.planning.plan import Plan
from towpath.store import Store
from towpath.store.definitions import Version
from towpath.store.sharing import Signed
from towpath.views.sharing import NewIdentity


class Library(Protocol):
    data_root: str

    def refresh(self) -> None: ...

    def find(self, kind: str, name: str) -> Document | None: ...

    def names(self, kind: str) -> Iterable[str]: ...

    def document(self, version: Version) -> Document: ...

    def plan_id(self, workflow: str) -> str: ...

    def permitted_resources(self, plan: Plan, user: str | None, inherited: Iterable[str] = ()) -> list[str]: ...


class Directory:
    def __init__(self, store: Store, secrets: Secrets, library: Library) -> None:
        self._store, self._secrets, self._library = store, secrets, library
        self._own: Participant | None = None

    def forget(self) -> None:
        self._own = None
        self.__dict__.pop("_private_key", None)

    @property
    def identity(self) -> Participant | None:
        if self._own is None and (document := self._store.sharing.identity()):
            self._own = Participant.model_validate(document)
        return self._own

    @property
    def own(self) -> Participant:
        if not self.identity:
            raise Conflict("This node has no identity yet. Run `towpath identity --name NAME --url URL`.")
        return self.identity

    def set_identity(self, asked: NewIdentity) -> Participant:
        if self.identity and self.identity.name != asked.name and self._store.sharing.contracts_with_stances():
            raise Conflict(f"Contracts know this node as {self.identity.name}, so it keeps that name.")
        own = Participant(kind="participant", key=statements.public_key(self._private_key), **asked.model_dump())
        if (other := self._stored(own.name)) and other.key != own.key:
            raise Conflict(f"A partner is called {own.name} already. Choose another name.")
        if problem := _certificate_problem(own):
            raise Invalid(problem)
        self._store.sharing.set_identity(own.model_dump(exclude_defaults=True))
        self._own = own
        return own

    def find(self, name: str) -> Participant | None:
        return self.identity if self.identity and name == self.identity.name else self._stored(name)

    def get(self, name: str) -> Participant:
        if not (found := self.find(name)):
            raise Conflict(f"This node does not know {name}. Apply what `towpath identity` prints on that node.")
        return found

    def names(self) -> list[str]:
        """Its own first."""
        return list(
            dict.fromkeys([*([self.identity.name] if self.identity else []), *self._library.names("participant")])
        )

    def check(self, document: Document) -> None:
        participant, own = document.model, self.identity
        assert isinstance(participant, Participant)
        if own and (participant.name == own.name) != (participant.key == own.key):
            at = "name" if participant.name == own.name else "key"
            raise Invalid(document.problem((at,), f"This is the node's own {at}, and no partner can have it."))
        if problem := _certificate_problem(participant):
            raise Invalid(document.problem(("certificate",), problem))

    def sign(self, statement: statements.Statement) -> Signed:
        return statements.sign(statement, self.own.name, self._private_key)

    def _stored(self, name: str) -> Participant | None:
        document = self._library.find("participant", name)
        return document.model if document and isinstance(document.model, Participant) else None

    @cached_property
    def _private_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(self._secrets.node_key("signing_key")))


def _certificate_problem(participant: Participant) -> str | None:
    if "PRIVATE KEY" in (participant.certificate or ""):
        return "This holds a private key, which must stay on its node. Give only the certificate."
    try:
        if participant.certificate:
            ssl.create_default_context(cadata=participant.certificate)
    except (ssl.SSLError, TypeError):
        return "This is not a certificate in PEM."
    return None
