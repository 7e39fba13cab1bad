"""Transfers. A leg is one node's part in one: a hop of the route, or receiving the result."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database
from towpath.store.sharing import Signed

State = Literal["ordering", "awaiting", "storing", "running", "waiting", "sending", "sent", "completed", "failed"]
"""The first three are the receiver's, and the next four a hop's."""


class Wish(Message):
    """What the receiver does with the result."""

    started_by: str = ""
    by_admin: bool = False
    save_to: str | None = None
    workflow: str | None = None
    params: dict[str, Any] = {}
    pulled: bool = False


class Leg(Message):
    transfer: str
    position: int
    contract: str
    consumer: str
    terms: str
    """The digest of the agreement."""
    route: list[str]
    order: Signed
    state: State
    created_at: float
    receipts: list[Signed] = []
    run: str | None = None
    source_run: str | None = None
    """The run whose stored result is released."""
    pin: int = 0
    versions: dict[str, int] = {}
    natural: str = ""
    """The extension of the format that the result has unless the order names one."""
    wish: Wish = msgspec.field(default_factory=Wish)
    heard: dict[int, tuple[State, float]] = {}
    """The receiver's: what each hop has said last, and since when that hop has had the rows."""
    late: int | None = None
    culprit: int | None = None
    reason: str | None = None
    error: str | None = None
    notes: list[tuple[float, str, str]] = []
    saved_to: str | None = None
    ended_at: float | None = None
    revision: int = 0

    @property
    def lineage(self) -> str:
        return lineage_of(self.transfer, self.position)

    @property
    def is_receiver(self) -> bool:
        return self.position == len(self.route)

    @property
    def is_active(self) -> bool:
        return self.state not in ("sent", "completed", "failed")


def lineage_of(transfer: str, position: int) -> str:
    """Names the leg's folder in the spool."""
    return f"{transfer}-{position}"


_decode = msgspec.json.Decoder(Leg).decode


class Legs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, leg: Leg) -> None:
        is_use = leg.position == 0 and (leg.is_active or bool(leg.receipts))
        self._db.write(
            "INSERT INTO legs VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (transfer, position) DO UPDATE"
            " SET active = excluded.active, is_use = excluded.is_use, leg = excluded.leg",
            (
                *(leg.transfer, leg.position, leg.contract, leg.consumer),
                *(int(leg.is_active), int(is_use), msgspec.json.encode(leg).decode()),
            ),
        )

    def get(self, transfer: str, position: int) -> Leg | None:
        return next(iter(self._where("transfer = ? AND position = ?", (transfer, position))), None)

    def of_transfer(self, transfer: str) -> list[Leg]:
        return self._where("transfer = ? ORDER BY position", (transfer,))

    def active(self) -> list[Leg]:
        return self._where("active = 1 ORDER BY transfer", ())

    def newest_transfers(self, limit: int, *, contract: str | None, before: str | None) -> list[str]:
        given = {"contract = ?": contract, "transfer < ?": before}
        given = {condition: value for condition, value in given.items() if value is not None}
        sql = f"SELECT DISTINCT transfer FROM legs WHERE {' AND '.join(given) or 'true'} ORDER BY transfer DESC LIMIT ?"
        return [row[0] for row in self._db.rows(sql, [*given.values(), limit])]

    def count_uses(self, contract: str, consumer: str) -> int:
        sql = "SELECT count(*) FROM legs WHERE is_use = 1 AND contract = ? AND consumer = ?"
        return int(self._db.row(sql, (contract, consumer))[0])

    def uses(self, limit: int, *, contract: str | None, after: str) -> list[Leg]:
        condition = "is_use = 1 AND contract = coalesce(?, contract) AND transfer > ? ORDER BY transfer LIMIT ?"
        return self._where(condition, (contract, after, limit))

    def _where(self, condition: str, values: Sequence[Any]) -> list[Leg]:
        return [_decode(row[0]) for row in self._db.rows(f"SELECT leg FROM legs WHERE {condition}", values)]
