"""The passwords of encrypted definitions, and the tickets that stand for them once they have been checked."""

import asyncio
import hmac
import json
import os
import time
import unicodedata
from collections.abc import Iterable

from towpath.access.actor import Actor
from towpath.access.throttle import Throttle
from towpath.errors import Forbidden
from towpath.store import Store, ciphers
from towpath.store.locks import Lock

TICKET_SECONDS = 3600
_COSTS = {"time_cost": 3, "memory_cost": 65536, "parallelism": 4}
"""RFC 9106's choice for little memory. Each lock records its own, so these can rise."""


class Passwords:
    def __init__(self, store: Store) -> None:
        self._store, self._throttle = store, Throttle(failures="wrong passwords")
        self._hashing = asyncio.Semaphore(2)  # Each hash takes 64 MB.

    async def new_key(self, subject: str, password: str) -> tuple[bytes, str]:
        """A random key, and the same wrapped with the password."""
        key, salt = os.urandom(32), os.urandom(16)
        wrapped = ciphers.encrypt(await self._stretched(password, salt, _COSTS), key, subject)
        return key, json.dumps({"salt": salt.hex(), "costs": _COSTS, "key": wrapped})

    async def verify(self, lock: Lock, password: str, actor: Actor) -> None:
        self._throttle.attempt(lock.subject, actor.name)
        stored = json.loads(lock.by_password)
        stretched = await self._stretched(password, bytes.fromhex(stored["salt"]), stored["costs"])
        if ciphers.decrypt(stretched, stored["key"], lock.subject) is None:
            self._store.access.audit(actor.name, "failed-unlock", lock.subject)
            await self._store.durable()
            raise Forbidden("This is not the password of the {} '{}'.".format(*lock.subject.split("/")))
        self._throttle.succeeded(lock.subject, actor.name)

    async def _stretched(self, password: str, salt: bytes, costs: dict[str, int]) -> bytes:
        from argon2.low_level import Type, hash_secret_raw

        # Keyboards differ in how they spell an accent.
        secret = unicodedata.normalize("NFC", password).encode(errors="surrogatepass")
        async with self._hashing:
            return await asyncio.to_thread(hash_secret_raw, secret, salt, **costs, hash_len=32, type=Type.ID)

    def ticket(self, lock: Lock, actor: Actor) -> tuple[str, int]:
        """It works for this caller alone, until the time that is returned or until the password changes."""
        expires_at = int(time.time()) + TICKET_SECONDS
        return self._signed(lock.id, str(expires_at), actor), expires_at

    def unlocked_by(self, tickets: Iterable[str], actor: Actor) -> set[str]:
        """The ids of locks. A ticket that does not work is ignored, so that its holder is asked again."""
        unlocked = set()
        for ticket in tickets if self._store.database.locks.exist() else ():
            lock_id, expiry, *_ = *ticket.split("."), ""
            genuine = ticket.isascii() and hmac.compare_digest(ticket, self._signed(lock_id, expiry, actor))
            if genuine and time.time() < int(expiry):
                unlocked.add(lock_id)
        return unlocked

    def _signed(self, lock_id: str, expiry: str, actor: Actor) -> str:
        key = hmac.digest(self._store.database.locks.node_key().encode(), b"tickets", "sha256")
        claim = ascii((lock_id, expiry, actor.name, actor.role.value, actor.session)).encode()
        return f"{lock_id}.{expiry}.{hmac.digest(key, claim, 'sha256').hex()[:32]}"
