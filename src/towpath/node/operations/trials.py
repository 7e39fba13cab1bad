"""Trying a definition from a form, before it is stored."""

from towpath.dataspace.terms import draw_up
from towpath.definitions.document import Document
from towpath.definitions.portable import exact
from towpath.definitions.sharing import Contract
from towpath.engine.probing import probe
from towpath.errors import Invalid
from towpath.jobs import Ping
from towpath.node.drafts import Drafts
from towpath.node.operation import Call, operation
from towpath.views.access import Role
from towpath.views.lab import Draft, DraftMistake
from towpath.views.resources import Reached


@operation("POST /drafts/terms", Role.VIEWER)
async def check_contract_draft(call: Call, body: Draft) -> list[DraftMistake]:
    """What would keep the parties from signing this contract, by field. Nothing is stored or proposed."""
    space = call.node.dataspace
    try:
        contract = _document(call, "contract", body).model
        assert isinstance(contract, Contract)
        await draw_up(contract, space.directory, space.wire)
    except Invalid as error:
        return [DraftMistake(message=each.message, field=each.field) for each in error.problems]
    return []


@operation("POST /resources/test", Role.DESIGNER)
async def test_resource_draft(call: Call, body: Draft) -> Reached:
    """Connect with unsaved settings, which only admins may give. If that fails, the answer is 409."""
    resource, drafts = _document(call, "resource", body), Drafts(call)
    await drafts.add(resource, {})
    drafts.check()
    call.audit("test", f"resource/{resource.name}", "unsaved settings")
    return Reached(found=await probe(call.node.engine, resource, Ping))


def _document(call: Call, kind: str, draft: Draft) -> Document:
    """Relative paths count from where those of the stored one do."""
    library = call.node.library
    library.refresh()
    stored = library.find(kind, str(draft.document.get("name")))
    return Document(exact(draft.document) | {"kind": kind}, stored.base if stored else library.data_root)
