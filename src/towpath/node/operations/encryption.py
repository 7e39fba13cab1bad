"""Encrypting definitions, and unlocking them."""

from towpath.errors import Conflict, NotFound, Stale, Unavailable
from towpath.node.drafts import require_authorship
from towpath.node.library import known_kind
from towpath.node.operation import Call, moment, operation
from towpath.node.regeneration import refuse_if_generated
from towpath.store.locks import Lock
from towpath.store.resealing import reseal
from towpath.views.access import Role
from towpath.views.encryption import Encrypted, NewPassword, Password, Ticket


@operation("GET /encrypted", Role.VIEWER)
async def list_encrypted(call: Call) -> list[Encrypted]:
    """The encrypted definitions, also deleted ones and what was generated from any."""
    locks = call.node.store.locks
    return [
        Encrypted(kind=kind, name=name, has_password=bool(locks.get(subject)), locked=locks.withheld(kind, name))
        for subject in locks.guarded()
        for kind, name in [subject.split("/")]
    ]


@operation("POST /definitions/{kind}/{name}/unlock", Role.VIEWER)
async def unlock(call: Call, kind: str, name: str, body: Password) -> Ticket:
    """Exchange its password for a ticket, which works for this caller, for an hour. Roles still apply."""
    await call.node.passwords.verify(lock := _lock(call, kind, name), body.password, call.actor)
    call.audit("unlock", lock.subject)
    return _ticket(call, lock)


@operation("PUT /definitions/{kind}/{name}/password", Role.DESIGNER)
async def encrypt(call: Call, kind: str, name: str, body: NewPassword) -> Ticket:
    """Encrypt it with its history and its runs' details; or, once it is unlocked, change its password and key."""
    store, subject = call.node.store, f"{kind}/{name}"
    _require_may_change(call, kind, name)
    if not (before := store.locks.get(subject)):
        refuse_if_generated(call, kind, name)
        _require_shuts_nobody_out(call, kind, name)
    key, wrapped = await call.node.passwords.new_key(subject, body.password)
    with store.atomic():
        if store.locks.get(subject) != before:
            raise Stale(f"Someone has just changed the password of '{name}'.")
        _require_may_change(call, kind, name)
        lock = store.locks.put(subject, key, wrapped)
        reseal(store.database)
        call.audit("password" if before else "encrypt", subject)
    await store.durable()
    if not store.database.purge():
        raise Unavailable(
            f"'{name}' is encrypted, but another process is reading the store, so old copies remain in its log file."
            " When that has ended, change the password, which clears them."
        )
    return _ticket(call, lock)


@operation("DELETE /definitions/{kind}/{name}/password", Role.DESIGNER, status=204)
async def decrypt(call: Call, kind: str, name: str) -> None:
    """Once it is unlocked: store it unencrypted again, with its history and its runs' details."""
    store = call.node.store
    with store.atomic():
        lock = _lock(call, kind, name)
        _require_may_change(call, kind, name)
        store.locks.remove(lock.subject)
        reseal(store.database)
        call.audit("decrypt", lock.subject)


def _require_may_change(call: Call, kind: str, name: str) -> None:
    """A deleted definition still has a history to protect."""
    library, history = call.node.library, call.node.store.definitions.history(known_kind(kind), name)
    last = next((version for version in history if not version.deleted), None)
    require_authorship(call, library.document(last) if last else library.get(kind, name))


def _require_shuts_nobody_out(call: Call, kind: str, name: str) -> None:
    if kind in ("entity", "schedule"):
        call.actor.require(
            Role.ADMIN, "This locks a schedule's whole workflow, with the loads of others. Encrypting it"
        )
    if others := {each.author for each in call.node.store.definitions.history(kind, name)} - {call.actor.name}:
        call.actor.require(Role.ADMIN, f"{min(others)} has worked on '{name}'. Encrypting it")


def _lock(call: Call, kind: str, name: str) -> Lock:
    locks, subject = call.node.store.locks, f"{known_kind(kind)}/{name}"
    if lock := locks.get(subject):
        return lock
    if sources := sorted(locks.guards(subject)):
        raise Conflict(f"'{name}' has no password of its own. It is encrypted with {', '.join(sources)}.")
    raise NotFound(f"No {kind} '{name}' is encrypted. `towpath encrypted` lists what is.")


def _ticket(call: Call, lock: Lock) -> Ticket:
    ticket, expires_at = call.node.passwords.ticket(lock, call.actor)
    return Ticket(ticket=ticket, expires_at=moment(expires_at))
