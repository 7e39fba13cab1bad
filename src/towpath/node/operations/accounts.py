"""Users, tokens and the audit trail."""

import time
from typing import Annotated

from pydantic import Field

from towpath.access.accounts import SESSION_SECONDS
from towpath.access.actor import provider_of, require_local
from towpath.definitions.fields import seconds
from towpath.errors import Conflict, Invalid, NotFound, suggest
from towpath.node.node import Node
from towpath.node.operation import Call, moment, operation
from towpath.node.sign_on import public_url
from towpath.store import restoring
from towpath.store.accounts import TokenRecord
from towpath.views.access import (
    AuditEntry,
    Identity,
    Login,
    NewToken,
    NewUser,
    PasswordChange,
    Redemption,
    Role,
    RoleChange,
    Session,
    Token,
    User,
)


async def log_in(node: Node, body: Login | Redemption, address: str) -> Session:
    """The one operation that needs no token, so the API declares its route itself."""
    try:
        if isinstance(body, Redemption):
            name = await node.accounts.redeem(body.code, body.password)
        else:
            await node.accounts.verify(name := body.name, body.password, address)
        token, _ = node.accounts.issue("session", name, name, SESSION_SECONDS)
        node.store.access.audit(name, "login", "session", address)
    finally:
        await node.store.durable()
    role = node.accounts.actor(token).role
    return Session(name=name, role=role, token=token, expires_at=moment(time.time() + SESSION_SECONDS))


@operation("POST /logout", Role.VIEWER, status=204)
async def log_out(call: Call) -> None:
    """End the caller's session."""
    if call.actor.session:
        call.node.store.accounts.revoke_one(call.actor.session)
        call.audit("logout", "session")


@operation("GET /me", Role.VIEWER)
async def who_am_i(call: Call) -> Identity:
    """The caller's name and role."""
    return Identity(name=call.actor.name, role=call.actor.role)


@operation("PUT /me/password", Role.VIEWER, status=204)
async def change_password(call: Call, body: PasswordChange) -> None:
    """Change the caller's own password. This ends all of their sessions."""
    if not call.actor.session:
        raise Conflict("A token has no password. Log in as a user first.")
    _refuse_if_signed_on(call.actor.name, "has no password here")
    await call.node.accounts.verify(call.actor.name, body.current, call.actor.session[:8])
    call.node.store.accounts.set_password(call.actor.name, await call.node.accounts.hashed(body.password))
    call.audit("password", f"user/{call.actor.name}")


def _refuse_if_signed_on(name: str, consequence: str) -> None:
    if provider := provider_of(name):
        raise Conflict(f"{name} logs in through '{provider}', and so {consequence}.")


def _user(call: Call, name: str, *, with_link: bool = False) -> User:
    node = call.node
    if not (found := node.store.accounts.user(name)):
        known = (each.name for each in node.store.accounts.users())
        raise NotFound(f"There is no user '{name}'.{suggest(name, known, noun='users')}")
    return User(
        name=name,
        role=Role(found.role),
        has_password=bool(found.password_hash),
        provider=provider_of(name),
        created_at=moment(found.created_at),
        link=node.accounts.link(name, call.actor.name, public_url(node)) if with_link else None,
    )


def _keep_an_admin(call: Call, leaving: str) -> None:
    """A user without a password counts only while no admin has one.

    Tokens do not count, since they expire; nor do a provider's users, since it may fail or drop them.
    """
    local = (each for each in call.node.store.accounts.users() if not provider_of(each.name))
    admins = [each for each in local if each.role == Role.ADMIN]
    if [each.name for each in [each for each in admins if each.password_hash] or admins] == [leaving]:
        raise Conflict(f"'{leaving}' is the last admin. First add another local one, who has to choose a password.")


@operation("GET /users", Role.ADMIN)
async def list_users(call: Call) -> list[User]:
    """Every user."""
    return [_user(call, each.name) for each in call.node.store.accounts.users()]


@operation("POST /users", Role.ADMIN, status=201)
async def create_user(call: Call, body: NewUser) -> User:
    """Add a user, with a password or with a one-time link to choose one."""
    require_local(call.actor.name, "Adding a local user")
    accounts, hashed = call.node.store.accounts, body.password and await call.node.accounts.hashed(body.password)
    if not accounts.add_user(body.name, body.role):
        raise Conflict(f"There is a user '{body.name}' already.")
    if hashed:
        accounts.set_password(body.name, hashed)
    call.audit("create", f"user/{body.name}", body.role)
    return _user(call, body.name, with_link=not hashed)


@operation("PUT /users/{name}/role", Role.ADMIN)
async def set_role(call: Call, name: str, body: RoleChange) -> User:
    """It holds for open sessions too."""
    _refuse_if_signed_on(name, "gets the role of their groups there")
    require_local(call.actor.name, "Changing a local user's role")
    with call.node.store.atomic():
        if body.role != Role.ADMIN:
            _keep_an_admin(call, name)
        call.node.store.accounts.set_role(_user(call, name).name, body.role)
    call.audit("update", f"user/{name}", body.role)
    return _user(call, name)


@operation("POST /users/{name}/link", Role.ADMIN)
async def new_link(call: Call, name: str) -> User:
    """A one-time link with which the user chooses a new password. Earlier links stop working."""
    _refuse_if_signed_on(name, "has no password here")
    require_local(call.actor.name, "Making a link")
    user = _user(call, name, with_link=True)
    call.audit("link", f"user/{name}")
    return user


@operation("DELETE /users/{name}", Role.ADMIN, status=204)
async def delete_user(call: Call, name: str) -> None:
    """Remove a user, and end their sessions."""
    with call.node.store.atomic():
        _keep_an_admin(call, name)
        call.node.store.accounts.delete_user(_user(call, name).name)
    call.audit("delete", f"user/{name}")


def _token(record: TokenRecord, token: str | None = None) -> Token:
    return Token(
        name=record.name,
        role=Role(record.role or ""),
        hook=record.hook,
        created_by=record.created_by,
        created_at=moment(record.created_at),
        expires_at=moment(record.expires_at),
        revoked_at=moment(record.revoked_at),
        token=token,
    )


@operation("GET /tokens", Role.ADMIN)
async def list_tokens(call: Call) -> list[Token]:
    """Every token, without its value."""
    return [_token(each) for each in call.node.store.accounts.api_tokens()]


@operation("POST /tokens", Role.ADMIN, status=201)
async def create_token(call: Call, body: NewToken) -> Token:
    """Several may share a name, so that one can replace another before it expires."""
    if body.hook and body.role != Role.OPERATOR:
        raise Invalid("A webhook's token has the role operator.")
    lifetime = seconds(body.expires) if body.expires else None
    token, record = call.node.accounts.issue("api", body.name, call.actor.name, lifetime, body.role, body.hook)
    call.audit("create", f"token/{body.name}", body.role)
    return _token(record, token)


@operation("DELETE /tokens/{name}", Role.ADMIN, status=204)
async def revoke_token(call: Call, name: str) -> None:
    """End every token of this name, at once. That includes those that a restore holds back."""
    was_held = restoring.forget(call.node.store.database, restoring.Hold("token", name))
    if not (call.node.store.accounts.revoke(name, "api") or was_held):
        raise NotFound(f"There is no valid token '{name}'.")
    call.audit("revoke", f"token/{name}")


@operation("GET /audit", Role.ADMIN)
async def read_audit(
    call: Call,
    actor: str | None = None,
    action: str | None = None,
    subject: str | None = None,
    before: Annotated[int, Field(ge=0, le=2**62)] | None = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100,
) -> list[AuditEntry]:
    """Every change, run and read of rows, newest first. For the next page, pass the last id as `before`."""
    trail = call.node.store.access.trail(limit, actor=actor, action=action, subject=subject, before=before)
    return [AuditEntry(**each._asdict()) for each in trail]
