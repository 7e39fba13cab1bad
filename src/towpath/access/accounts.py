"""Telling who is asking: by token, by password, or by a one-time link."""

import asyncio
import secrets
import time
from hashlib import sha256

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from towpath.access.actor import Actor, require_local
from towpath.access.throttle import Throttle
from towpath.errors import Unauthenticated
from towpath.store import Store
from towpath.store.accounts import TokenRecord
from towpath.views.access import Role

SESSION_SECONDS = 12 * 3600
LINK_SECONDS = 24 * 3600


def digest_of(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return sha256(token.encode(errors="replace")).hexdigest()


class Accounts:
    def __init__(self, store: Store) -> None:
        self._store, self._accounts = store, store.accounts
        self._hasher, self._throttle = PasswordHasher(), Throttle()
        self.sign_on_throttle = Throttle()
        self._hashing = asyncio.Semaphore(2)  # Each hash takes 64 MB.
        self._until_exit: dict[str, Actor] = {}

    def actor(self, token: str) -> Actor:
        if (digest := digest_of(token)) in self._until_exit:
            return self._until_exit[digest]
        found = self._accounts.valid_token(digest)
        if found and found.purpose == "api" and found.role:
            return Actor(found.name, Role(found.role), hook=found.hook)
        if found and found.purpose == "session" and (user := self._accounts.user(found.name)):
            return Actor(user.name, Role(user.role), session=digest)
        raise Unauthenticated("The token is unknown, has expired or was revoked.")

    def token_until_exit(self, actor: Actor, token: str | None = None) -> str:
        self._until_exit[digest_of(token := token or _random_token())] = actor
        return token

    def issue(
        self, purpose: str, name: str, by: str, seconds: float | None, role: Role | None = None, hook: str | None = None
    ) -> tuple[str, TokenRecord]:
        if purpose != "session":
            require_local(by, "Making a token or a link")
        token, now = _random_token(), time.time()
        record = TokenRecord(digest_of(token), purpose, name, role, hook, by, now, seconds and now + seconds)
        self._accounts.add_token(record)
        return token, record

    def link(self, name: str, by: str, url: str) -> str:
        """The code follows #, so that no proxy logs it and no preview of the link uses it up."""
        self._accounts.revoke(name, "link")
        return f"{url}/login#{self.issue('link', name, by, LINK_SECONDS)[0]}"

    async def hashed(self, password: str) -> str:
        async with self._hashing:
            return await asyncio.to_thread(self._hasher.hash, password)

    async def verify(self, name: str, password: str, address: str) -> None:
        self._throttle.attempt(name, address)
        user = self._accounts.user(name)
        try:
            if not (user and user.password_hash):
                await self.hashed(password)  # So that the time taken does not tell which names exist.
                raise VerificationError
            async with self._hashing:
                await asyncio.to_thread(self._hasher.verify, user.password_hash, password)
            if self._accounts.user(name) != user:
                raise VerificationError
        except VerificationError:
            # An unknown name may be a password typed in the wrong field.
            self._store.access.audit(name if user else "unknown", "failed-login", "session", address)
            raise Unauthenticated("The name or the password is wrong.") from None
        self._throttle.succeeded(name, address)

    async def redeem(self, code: str, password: str) -> str:
        """Set the password of the link's user, and return their name."""
        self._link_for(code)
        hashed = await self.hashed(password)
        name = self._link_for(code).name
        self._accounts.set_password(name, hashed)
        self._store.access.audit(name, "password", f"user/{name}", "through a link")
        return name

    def _link_for(self, code: str) -> TokenRecord:
        found = self._accounts.valid_token(digest_of(code))
        if not found or found.purpose != "link":
            raise Unauthenticated("This link has been used or has expired. `towpath user link NAME` makes a new one.")
        return found


def _random_token() -> str:
    return "towpath_" + secrets.token_urlsafe(32)
