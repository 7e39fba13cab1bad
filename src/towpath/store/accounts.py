"""Users and tokens. Neither a password nor a token is ever stored, only a hash of it."""

import time
from typing import NamedTuple

from towpath.store import restoring
from towpath.store.database import Database

_IS_VALID = "revoked_at IS NULL AND (expires_at IS NULL OR expires_at > ?)"


class UserRecord(NamedTuple):
    name: str
    role: str
    password_hash: str | None
    created_at: float


class TokenRecord(NamedTuple):
    digest: str
    purpose: str
    name: str
    role: str | None
    hook: str | None
    created_by: str
    created_at: float
    expires_at: float | None
    revoked_at: float | None = None


class Accounts:
    def __init__(self, database: Database) -> None:
        self._db = database

    def user(self, name: str) -> UserRecord | None:
        return next(map(UserRecord._make, self._db.rows("SELECT * FROM users WHERE name = ?", (name,))), None)

    def users(self) -> list[UserRecord]:
        return list(map(UserRecord._make, self._db.rows("SELECT * FROM users ORDER BY name")))

    def add_user(self, name: str, role: str) -> bool:
        sql = "INSERT INTO users VALUES (?, ?, NULL, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.write(sql, (name, role, time.time())))

    def set_role(self, name: str, role: str) -> None:
        self._db.write("UPDATE users SET role = ? WHERE name = ?", (role, name))

    def set_password(self, name: str, password_hash: str) -> None:
        """This ends the user's sessions and links."""
        self._db.write("UPDATE users SET password_hash = ? WHERE name = ?", (password_hash, name))
        self._end_access(name)

    def delete_user(self, name: str) -> None:
        self._db.write("DELETE FROM users WHERE name = ?", (name,))
        self._end_access(name)

    def _end_access(self, name: str) -> None:
        self.revoke(name, "session", "link")
        restoring.forget(self._db, restoring.Hold("user", name))

    def name_of(self, issuer: str, subject: str) -> str | None:
        row = self._db.row("SELECT name FROM identities WHERE issuer = ? AND subject = ?", (issuer, subject))
        return row[0] if row else None

    def bind_name(self, name: str, issuer: str, subject: str) -> bool:
        """It stays bound when the user is deleted, since `allow` lists and the like may still hold it."""
        sql = "INSERT INTO identities (name, issuer, subject) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.write(sql, (name, issuer, subject)))

    def release_name(self, name: str) -> bool:
        return bool(self._db.write("DELETE FROM identities WHERE name = ?", (name,)))

    def add_token(self, token: TokenRecord) -> bool:
        return bool(
            self._db.write("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", token)
        )

    def valid_token(self, digest: str) -> TokenRecord | None:
        rows = self._db.settled_rows("SELECT * FROM tokens WHERE digest = ? AND revoked_at IS NULL", (digest,))
        token = next(map(TokenRecord._make, rows), None)
        return token if token and (token.expires_at is None or token.expires_at > time.time()) else None

    def api_tokens(self) -> list[TokenRecord]:
        rows = self._db.rows("SELECT * FROM tokens WHERE purpose = 'api' ORDER BY name, created_at")
        return list(map(TokenRecord._make, rows))

    def revoke(self, name: str, *purposes: str) -> int:
        sql = f"UPDATE tokens SET revoked_at = ? WHERE name = ? AND purpose = ? AND {_IS_VALID}"
        return sum(self._db.write(sql, (time.time(), name, purpose, time.time())) for purpose in purposes)

    def revoke_sessions_from(self, source: str) -> None:
        sql = f"UPDATE tokens SET revoked_at = ? WHERE purpose = 'session' AND created_by = ? AND {_IS_VALID}"
        self._db.write(sql, (time.time(), source, time.time()))

    def revoke_sessions_not_from(self, source: str, name: str) -> None:
        sql = "UPDATE tokens SET revoked_at = ? WHERE purpose = 'session' AND created_by <> ? AND name = ?"
        self._db.write(sql, (time.time(), source, name))

    def revoke_one(self, digest: str) -> None:
        self._db.write("UPDATE tokens SET revoked_at = ? WHERE digest = ?", (time.time(), digest))

    def forget_ended_sessions(self) -> None:
        self._db.write(f"DELETE FROM tokens WHERE purpose <> 'api' AND NOT ({_IS_VALID})", (time.time(),))
