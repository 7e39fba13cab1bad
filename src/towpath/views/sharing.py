"""Partners, catalogues, offerings and contracts, as the API shows them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from towpath.definitions.fields import Duration, Model, Name
from towpath.definitions.sharing import Address, Contract

ContractState = Literal["proposed", "in_force", "not_yet_valid", "expired", "revoked"]


class NewIdentity(Model):
    name: Name
    url: Address
    certificate: str | None = Field(None, description="In PEM, if no public authority vouches for the node's.")


class Promise(Model):
    """What an offering commits to. It is signed with a contract, so changing it needs all signatures again."""

    infrastructure: bool = False
    columns: list[str] | None = Field(None, description="All that leaves. Null: whatever the workflow gives.")
    linkable: bool = False
    latest: bool = Field(False, description="It serves a stored result. Otherwise it takes a snapshot on request.")
    max_age: str | None = None
    input: dict[str, str] = {}
    output: dict[str, str] = {}
    config: dict[str, Any] | None = Field(None, description="A JSON Schema of a hop's `config`.")


class CatalogueEntry(Promise):
    participant: Name
    name: Name
    description: str = ""
    as_of: datetime | None = Field(None, description="With `latest`: when the run behind its result started.")


class Catalogue(Model):
    participant: str
    own: bool = False
    offerings: list[CatalogueEntry] = []
    error: str | None = Field(None, description="Why it could not be fetched.")


class Pin(Model):
    offering: str
    number: int
    pinned_by: str
    pinned_at: datetime
    pinned: dict[str, int] = Field(description="The version of each `kind/name` that it releases with.")
    current: dict[str, int] = Field(description="What moving the pin would pin.")
    diff: str
    problem: str | None = Field(description="Why the pin cannot be moved.")


class PinMove(Model):
    versions: dict[str, int] = Field(description="The `current` that was shown with the diff.")


class Proposal(Model):
    by: str
    at: datetime
    contract: Contract


class ContractStatus(Model):
    name: str
    contract: Contract
    state: ContractState
    reason: str | None = Field(description="Why it is not in force.")
    stored: bool = Field(description="False while it is only a partner's proposal.")
    parties: list[str]
    signed: list[str]
    own_name: str
    awaits_us: bool = Field(description="This node is a party, and has this or a proposed change to sign.")
    proposals: list[Proposal] = Field(description="Partners' other versions of it.")
    uses: int | None = Field(description="How often rows have left. Only the provider knows.")


class TermsToSign(Model):
    digest: str
    contract: Contract
    keys: dict[str, str] = Field(description="Of each party.")
    offerings: dict[str, Promise]
    signed: list[str]
    proposed_by: str | None = Field(description="Null if it is this node's stored definition.")
    diff: str = Field(description="Against the stored definition, if a partner proposes a change.")


class Signing(Model):
    digest: str = Field(description="Of the terms that were shown.")
    proposed_by: str | None = None


class NewPullAddress(Model):
    name: Name | None = Field(None, description="Of its token. Default: CONTRACT-pull.")
    expires: Duration | None = "90d"


class PullAddress(Model):
    url: str = Field(description="Its extension chooses the format.")
    token: str
    token_name: str
