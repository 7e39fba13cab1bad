"""Seeing, signing and revoking contracts. Proposing one is applying its definition."""

from contextlib import suppress

from towpath.dataspace.contracts import Standing
from towpath.dataspace.statements import Terms
from towpath.dataspace.terms import draw_up
from towpath.definitions.document import Document
from towpath.definitions.sharing import Contract, owner_of
from towpath.errors import Conflict, Locked, NotFound, Stale, suggest
from towpath.node.changes import save
from towpath.node.differences import difference
from towpath.node.drafts import Drafts
from towpath.node.operation import Call, moment, operation
from towpath.store.definitions import Content
from towpath.views.access import Role
from towpath.views.sharing import ContractStatus, Promise, Proposal, Signing, TermsToSign

_TELLING_SECONDS = 5


@operation("GET /contracts", Role.VIEWER)
async def list_contracts(call: Call) -> list[ContractStatus]:
    """The stored contracts, and those that partners have proposed. Locked ones are left out."""
    call.node.library.refresh()
    found = []
    for name in call.node.dataspace.contracts.names():
        with suppress(NotFound, Locked):
            found.append(await get_contract(call, name))
    return found


@operation("GET /contracts/{name}", Role.VIEWER)
async def get_contract(call: Call, name: str) -> ContractStatus:
    """Whether it is in force, and who has signed."""
    space, standing = call.node.dataspace, standing_of(call, name)
    contract, own = standing.contract, space.directory.own.name
    unsigned = standing.state == "proposed" and own in contract.parties and own not in standing.signed
    is_provider = standing.stored and owner_of(contract.provider) == own
    return ContractStatus(
        name=name,
        contract=contract,
        state=standing.state,
        reason=standing.reason,
        stored=standing.stored,
        parties=contract.parties,
        signed=standing.signed,
        own_name=own,
        awaits_us=unsigned or any(own in each.contract.parties for each in standing.proposals),
        proposals=[
            Proposal(by=each.signed.by, at=moment(each.received_at), contract=each.contract)
            for each in standing.proposals
        ],
        uses=call.node.store.legs.count_uses(name, contract.consumer) if is_provider else None,
    )


def standing_of(call: Call, name: str) -> Standing:
    call.node.library.refresh()
    if not call.node.dataspace.directory.identity:
        raise NotFound(f"There is no contract '{name}'. Sharing starts with `towpath identity --name NAME --url URL`.")
    try:
        return call.node.dataspace.contracts.standing(name)
    except NotFound as error:
        hint = "" if call.actor.hook else suggest(name, call.node.library.names("contract"), noun="contracts")
        raise NotFound(f"{error}{hint}") from None


def _chosen(call: Call, name: str, proposed_by: str | None) -> tuple[Standing, Contract, str | None]:
    standing = standing_of(call, name)
    proposals = {each.signed.by: each.contract for each in standing.proposals}
    if proposed_by:
        if proposed_by not in proposals:
            raise NotFound(f"{proposed_by} has proposed no other version of '{name}'.")
        return standing, proposals[proposed_by], proposed_by
    if not standing.stored and any(each != standing.contract for each in proposals.values()):
        raise Conflict(f"{' and '.join(proposals)} propose different contracts '{name}'. Say whose, with --from.")
    return standing, standing.contract, None if standing.stored else next(iter(proposals))


async def _terms(call: Call, contract: Contract) -> Terms:
    space = call.node.dataspace
    if space.directory.own.name not in contract.parties:
        raise Conflict(f"This node is no party to '{contract.name}', so it does not sign.")
    if revoker := space.contracts.revoker_of(contract):
        raise Conflict(f"{revoker} has revoked '{contract.name}'. Change it, such as its validity, to propose it anew.")
    return await draw_up(contract, space.directory, space.wire)


@operation("GET /contracts/{name}/terms", Role.VIEWER)
async def get_terms(call: Call, name: str, proposed_by: str | None = None) -> TermsToSign:
    """What signing would agree to, from the parties' catalogues as they are now. Each hop's config is checked."""
    standing, contract, proposer = _chosen(call, name, proposed_by)
    terms = await _terms(call, contract)
    stances = call.node.dataspace.contracts.heard(name).items()
    before, after = (Content(each.canonical(), None) for each in (standing.contract, contract))
    return TermsToSign(
        digest=terms.digest,
        contract=contract,
        keys=terms.keys,
        offerings={reference: Promise(**promise) for reference, promise in terms.offerings.items()},
        signed=[by for by, each in stances if each.stance.verdict == "signed" and each.stance.terms == terms],
        proposed_by=proposer,
        diff=difference(before, after, "stored", f"proposed by {proposer}"),
    )


@operation("POST /contracts/{name}/sign", Role.ADMIN)
async def sign_contract(call: Call, name: str, body: Signing) -> ContractStatus:
    """Sign the terms that were shown. A partner's proposal becomes this node's definition."""
    node = call.node
    _, contract, proposer = _chosen(call, name, body.proposed_by)
    terms, drafts = await _terms(call, contract), Drafts(call)
    await drafts.add(Document(terms.document, node.library.data_root, follows_data_root=True), {})
    if terms.digest != body.digest or _chosen(call, name, body.proposed_by)[1] != contract:
        raise Stale("The contract or an offering has changed since it was shown. Look at it again.")
    with node.store.atomic():
        if proposer:
            save(call, drafts, f"Proposed by {proposer}")
        node.dataspace.contracts.declare("signed", terms)
        call.audit("sign", f"contract/{name}", terms.digest[:16])
    await node.dataspace.post.settle(_TELLING_SECONDS)
    return await get_contract(call, name)


@operation("DELETE /contracts/{name}/proposals/{participant}", Role.ADMIN, status=204)
async def dismiss_proposal(call: Call, name: str, participant: str) -> None:
    """Set a partner's other version aside. The stored contract stays as it is."""
    _chosen(call, name, participant)
    call.node.store.sharing.dismiss_stance(name, participant)
    call.audit("dismiss", f"contract/{name}", f"proposed by {participant}")


@operation("POST /contracts/{name}/revoke", Role.ADMIN)
async def revoke_contract(call: Call, name: str) -> list[str]:
    """End a contract for good, signed or not, and its transfers. The answer lists who has not heard of it yet."""
    space, contract = call.node.dataspace, standing_of(call, name).contract
    if space.directory.own.name not in contract.parties:
        raise Conflict(f"This node is no party to '{name}'. To withdraw its proposal, delete the contract.")
    space.contracts.declare("revoked", Terms(contract.canonical()))
    call.audit("revoke", f"contract/{name}")
    return [party for party in await space.post.settle(_TELLING_SECONDS) if party in contract.parties]
