"""A node's identity, its pins, and what it has heard from and owes to its partners."""

import time
from typing import Any, NamedTuple

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database


class Signed(Message):
    """A statement as the JSON text that was signed."""

    by: str
    text: str
    signature: str


class PinRecord(NamedTuple):
    number: int
    versions: dict[str, int]
    pinned_by: str
    pinned_at: float


class Letter(NamedTuple):
    recipient: str
    subject: str
    operation: str
    body: str
    created_at: float


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


class Sharing:
    def __init__(self, database: Database) -> None:
        self._db = database

    def identity(self) -> dict[str, Any] | None:
        row = self._db.row("SELECT document FROM identity")
        return dict(msgspec.json.decode(row[0])) if row else None

    def set_identity(self, document: dict[str, Any]) -> None:
        sql = "INSERT INTO identity VALUES (1, ?) ON CONFLICT (only_row) DO UPDATE SET document = excluded.document"
        self._db.write(sql, (_json(document),))

    def pin(self, offering: str) -> PinRecord | None:
        sql = "SELECT number, versions, pinned_by, pinned_at FROM pins WHERE offering = ? ORDER BY number DESC LIMIT 1"
        row = self._db.row(sql, (offering,))
        return PinRecord(row[0], msgspec.json.decode(row[1]), row[2], row[3]) if row else None

    def last_pinned(self, offering: str) -> dict[str, int]:
        """Of everything that any of its pins has held."""
        rows = self._db.rows("SELECT versions FROM pins WHERE offering = ? ORDER BY number", (offering,))
        return {key: version for row in rows for key, version in msgspec.json.decode(row[0]).items()}

    def add_pin(self, offering: str, versions: dict[str, int], by: str) -> None:
        self._db.write(
            "INSERT INTO pins SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ? FROM pins WHERE offering = ?",
            (offering, _json(versions), by, time.time(), offering),
        )
        self._db.write("DELETE FROM latest_results WHERE offering = ?", (offering,))

    def reference_values(self, name: str) -> list[str]:
        """Each that a pin has held. The first is version 1."""
        sql = "SELECT value FROM pinned_references WHERE name = ? ORDER BY version"
        return [row[0] for row in self._db.rows(sql, (name,))]

    def add_reference_value(self, name: str, version: int, value: str) -> None:
        self._db.write("INSERT INTO pinned_references VALUES (?, ?, ?)", (name, version, value))

    def latest_runs(self) -> dict[str, str]:
        return dict(self._db.rows("SELECT offering, run_id FROM latest_results"))

    def offer_latest(self, offering: str, run_id: str) -> None:
        """A run that started earlier but ended later does not replace it."""
        self._db.write(
            "INSERT INTO latest_results VALUES (?, ?) ON CONFLICT (offering) DO UPDATE SET run_id = excluded.run_id"
            " WHERE latest_results.run_id < excluded.run_id",
            (offering, run_id),
        )

    def stances(self, contract: str) -> list[tuple[Signed, float]]:
        """With when each was received, oldest first."""
        sql = "SELECT statement, received_at FROM stances WHERE contract = ? ORDER BY received_at"
        return [(msgspec.json.decode(text, type=Signed), at) for text, at in self._db.rows(sql, (contract,))]

    def contracts_with_stances(self, participant: str | None = None) -> list[str]:
        sql = "SELECT DISTINCT contract FROM stances WHERE participant = coalesce(?, participant) ORDER BY contract"
        return [row[0] for row in self._db.rows(sql, (participant,))]

    def set_stance_if_newer(self, contract: str, statement: Signed, stated_at: float) -> bool:
        changed = self._db.write(
            "INSERT INTO stances VALUES (?, ?, ?, ?, ?) ON CONFLICT (contract, participant) DO UPDATE"
            " SET statement = excluded.statement, stated_at = excluded.stated_at, received_at = excluded.received_at"
            " WHERE stances.stated_at < excluded.stated_at",
            (contract, statement.by, _json(statement), stated_at, time.time()),
        )
        return bool(changed)

    def dismiss_stance(self, contract: str, participant: str) -> None:
        """It still counts, but is no longer news."""
        self._db.write(
            "UPDATE stances SET received_at = 0 WHERE contract = ? AND participant = ?", (contract, participant)
        )

    def add_revocation(self, document: str, participant: str) -> None:
        self._db.write("INSERT INTO revocations VALUES (?, ?) ON CONFLICT DO NOTHING", (document, participant))

    def revoker_of(self, document: str) -> str | None:
        row = self._db.row("SELECT participant FROM revocations WHERE document = ?", (document,))
        return str(row[0]) if row else None

    def keep_agreement(self, digest: str, signatures: list[Signed]) -> None:
        self._db.write("INSERT INTO agreements VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, _json(signatures)))

    def agreement(self, digest: str) -> list[Signed]:
        row = self._db.row("SELECT signatures FROM agreements WHERE digest = ?", (digest,))
        return msgspec.json.decode(row[0], type=list[Signed]) if row else []

    def add_letter(self, recipient: str, subject: str, operation: str, message: object) -> None:
        """It replaces an undelivered one on the same subject."""
        self._db.write(
            "INSERT INTO letters VALUES (?, ?, ?, ?, ?) ON CONFLICT (recipient, subject) DO UPDATE"
            " SET operation = excluded.operation, body = excluded.body, created_at = excluded.created_at",
            (recipient, subject, operation, _json(message), time.time()),
        )

    def recipients(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT recipient FROM letters ORDER BY recipient")]

    def letters(self, recipient: str, limit: int) -> list[Letter]:
        sql = "SELECT * FROM letters WHERE recipient = ? ORDER BY created_at LIMIT ?"
        return list(map(Letter._make, self._db.rows(sql, (recipient, limit))))

    def remove_letter_if_unchanged(self, letter: Letter) -> None:
        sql = "DELETE FROM letters WHERE recipient = ? AND subject = ? AND body = ?"
        self._db.write(sql, (letter.recipient, letter.subject, letter.body))

    def use_nonce(self, nonce: str, expires_at: float) -> bool:
        """False if it has been used before."""
        return bool(self._db.write("INSERT INTO nonces VALUES (?, ?) ON CONFLICT DO NOTHING", (nonce, expires_at)))

    def forget_nonces_expired_by(self, moment: float) -> None:
        self._db.write("DELETE FROM nonces WHERE expires_at < ?", (moment,))
