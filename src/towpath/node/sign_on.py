"""Logging in through a provider. These need no token, so the API has a door of its own for them."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from towpath.access.sign_on.attempt import Attempt, opened
from towpath.access.sign_on.claims import Person
from towpath.definitions.alert import secret_name
from towpath.definitions.fields import seconds
from towpath.definitions.sign_on import SignOn
from towpath.errors import Conflict, Forbidden, NotFound, TowpathError, Unauthenticated
from towpath.home import DEFAULT_PORT
from towpath.node.node import Node
from towpath.node.operation import moment
from towpath.views.access import LoginProvider, Session

if TYPE_CHECKING:
    from towpath.access.sign_on.provider import Provider

KIND = "sign_on"
PATH = "/sign-on/"
_HARMLESS_KEYS = ("description", "label", "client_secret")


def public_url(node: Node) -> str:
    return node.url or f"http://127.0.0.1:{DEFAULT_PORT}"


def _login_url(node: Node, name: str) -> str:
    return f"{public_url(node)}{PATH}{quote(name)}"


def _current(node: Node, name: str) -> tuple[SignOn, int]:
    node.library.refresh()
    if not (document := node.library.find(KIND, name)):
        raise NotFound("There is no such provider.")
    assert isinstance(document.model, SignOn)
    return document.model, document.version or 0


def offered(node: Node) -> list[LoginProvider]:
    return [
        LoginProvider(name=name, label=_current(node, name)[0].label or name, url=_login_url(node, name))
        for name in sorted(node.library.names(KIND))
    ]


async def reach(node: Node, settings: SignOn, *, afresh: bool = False) -> "Provider":
    if not find_spec("joserfc"):
        raise TowpathError("Single sign-on needs an extra on the server: pip install 'towpath[sso]'.")
    from towpath.access.sign_on.provider import Provider

    secret = node.secrets.get(name) if (name := secret_name(settings.client_secret or "")) else None
    # Each provider has an address of its own to come back to, so none can pass for another.
    return await Provider.discover(settings, secret, f"{_login_url(node, settings.name)}/callback", afresh=afresh)


def _key(node: Node) -> bytes:
    return bytes.fromhex(node.secrets.node_key(KIND))


async def begin(node: Node, name: str, page: str) -> tuple[str, str, str]:
    """Where to send the browser, the login's state, and what the browser has to bring back with that state."""
    settings, version = _current(node, name)
    provider, attempt = await reach(node, settings), Attempt(name, version, page)
    sealed = attempt.sealed(_key(node))
    await node.store.durable()
    return provider.login_url(attempt), attempt.state, sealed


def resume(node: Node, name: str, state: str, sealed: str) -> Attempt:
    attempt = opened(sealed, _key(node), state)
    if attempt.provider != name:
        raise Unauthenticated("The answer is not from the provider with which this login began.")
    return attempt


async def finish(node: Node, attempt: Attempt, answer: Mapping[str, str], address: str) -> Session:
    throttle, who, origin = node.accounts.sign_on_throttle, "unknown", address
    throttle.attempt(attempt.state, address)
    try:
        person = await (await reach(node, _unchanged(node, attempt))).identify(attempt, answer)
        settings = _unchanged(node, attempt)
        known = node.store.accounts.name_of(settings.issuer, person.subject)
        who, origin = known or who, f"{address}, subject {person.subject}"
        session = _admit(node, person, known, address)
        throttle.succeeded(attempt.state, address)
        return session
    except TowpathError as error:
        node.store.access.audit(who, "failed-login", f"{KIND}/{attempt.provider}", f"{origin}: {error}")
        raise
    finally:
        await node.store.durable()


def _unchanged(node: Node, attempt: Attempt) -> SignOn:
    settings, version = _current(node, attempt.provider)
    if version != attempt.version:
        raise Conflict("The provider's settings have just changed. Try again.")
    return settings


def _admit(node: Node, person: Person, known: str | None, address: str) -> Session:
    accounts, audit, settings = node.store.accounts, node.store.access.audit, person.settings
    source = f"{KIND}/{settings.name}"
    try:
        role = person.role()
    except Forbidden:
        if known and accounts.user(known):
            accounts.delete_user(known)
            audit("towpath", "delete", f"user/{known}", f"no role, says {source}")
        raise
    name = known or person.name()
    with node.store.atomic():
        if not known and not accounts.bind_name(name, settings.issuer, person.subject):
            raise Forbidden(
                f"The name {name} belongs to another account. If that was yours, an admin can release the name."
            )
        if not (user := accounts.user(name)) or user.role != role:
            if not accounts.add_user(name, role):
                accounts.set_role(name, role)
            audit("towpath", "update" if user else "create", f"user/{name}", f"{role}, says {source}")
        # Or they would keep a role from this provider even after it is deleted.
        accounts.revoke_sessions_not_from(source, name)
        token, record = node.accounts.issue("session", name, source, seconds(settings.session))
        audit(name, "login", source, address)
    return Session(name=name, role=role, token=token, expires_at=moment(record.expires_at or 0))


def end_sessions(node: Node, name: str, old: dict[str, Any] | None = None, new: dict[str, Any] | None = None) -> None:
    """For a provider that is deleted, or changed from `old` to `new` in a way that may bear on who gets in."""
    if not (old and new) or any(old.get(key) != new.get(key) for key in old | new if key not in _HARMLESS_KEYS):
        node.store.accounts.revoke_sessions_from(f"{KIND}/{name}")
