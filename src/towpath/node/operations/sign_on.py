"""Single sign-on."""

from towpath.definitions.sign_on import SignOn
from towpath.errors import NotFound
from towpath.node import sign_on
from towpath.node.operation import Call, operation
from towpath.views.access import Role, SignOnTest


@operation("POST /sign-on/{name}/test", Role.ADMIN)
async def test_sign_on(call: Call, name: str) -> SignOnTest:
    """Check the provider's discovery document and keys, and that it accepts the client's id and secret."""
    settings = call.node.library.get(sign_on.KIND, name).model
    assert isinstance(settings, SignOn)
    call.audit("test", f"{sign_on.KIND}/{name}")
    provider = await sign_on.reach(call.node, settings, afresh=True)
    await provider.check()
    return SignOnTest(redirect_uri=provider.redirect_uri)


@operation("DELETE /users/{name}/identity", Role.ADMIN, status=204)
async def release_name(call: Call, name: str) -> None:
    """Remove a provider's user, and let the next account with that name have it, with all that is granted to it."""
    accounts = call.node.store.accounts
    with call.node.store.atomic():
        if not accounts.release_name(name):
            raise NotFound(f"No account at a provider holds the name '{name}'.")
        accounts.delete_user(name)
        call.audit("release", f"user/{name}")
