"""Exchanges with Prometheus-X connectors."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from towpath.jobs import Message
from towpath.store.database import Database

LINEAGE_PREFIX = "ptx_"
"""Without a "-", which marks the folder of a transfer's leg."""


class Call(Message):
    """What a connector's headers say."""

    contract: str
    """Its URL."""
    record: str
    """The id of the exchange at that connector."""
    chain: str = ""
    target: str = ""
    next_target: str = ""

    @property
    def role(self) -> Literal["source", "service", "application"]:
        return "service" if self.next_target else "application" if self.chain else "source"


class Exchange(Message):
    id: str
    offering: str
    call: Call
    created_at: float
    deadline: str
    delivery: str | None = None
    digest: str = ""
    """Tells a delivery that is sent again from another with the same ids."""
    additional_bytes: int = 0
    run: str = ""
    versions: str = ""
    """Of the offering and all that it pins, in words for the audit trail."""
    state: Literal["running", "resuming", "completed", "failed"] = "running"
    released: bool = False
    error: str | None = None
    public_error: str | None = None
    cleared: bool = False

    @property
    def lineage(self) -> str:
        return LINEAGE_PREFIX + self.id

    @property
    def has_ended(self) -> bool:
        return self.state in ("completed", "failed")


_decode = msgspec.json.Decoder(Exchange).decode


class PrometheusExchanges:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, exchange: Exchange) -> None:
        self._db.write(
            "INSERT INTO prometheus_exchanges VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET active = excluded.active, exchange = excluded.exchange",
            (exchange.id, exchange.delivery, int(not exchange.cleared), msgspec.json.encode(exchange).decode()),
        )

    def get(self, exchange_id: str) -> Exchange | None:
        return next(iter(self._where("id = ?", (exchange_id,))), None)

    def of_delivery(self, delivery: str) -> Exchange | None:
        return next(iter(self._where("delivery = ?", (delivery,))), None)

    def active(self) -> list[Exchange]:
        return self._where("active = 1 ORDER BY id", ())

    def forget_cleared_before(self, exchange_id: str) -> None:
        self._db.write("DELETE FROM prometheus_exchanges WHERE id < ? AND active = 0", (exchange_id,))

    def _where(self, condition: str, values: Sequence[Any]) -> list[Exchange]:
        rows = self._db.rows(f"SELECT exchange FROM prometheus_exchanges WHERE {condition}", values)
        return [_decode(row[0]) for row in rows]
