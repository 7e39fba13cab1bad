"""What a connector can ask of an offering: its rows, or that it takes a delivery."""

import asyncio
import time
from contextlib import suppress
from hashlib import sha256

from towpath.access.secrets import Secrets
from towpath.dataspace.directory import Library
from towpath.dataspace.offerings import Offerings
from towpath.dataspace.prometheus.admission import Admission
from towpath.dataspace.prometheus.connector import Connector
from towpath.dataspace.prometheus.exchanges import Exchanges
from towpath.dataspace.prometheus.messages import Delivery, read_delivery
from towpath.dataspace.prometheus.runs import ACTOR, ExchangeRuns
from towpath.engine.engine import Engine
from towpath.errors import Conflict, TowpathError, Unavailable
from towpath.planning.params import bind_params
from towpath.store import StoreError
from towpath.store.prometheus import Call, Exchange
from towpath.store.runs import new_run_id

_PATIENCE_SECONDS = 5
"""A failure can only be told before the acknowledgement. Whoever started the chain waits 30 s for all its hops."""


class Failed(TowpathError):
    """The call was sound, and its exchange has failed. The text holds nothing of this node's internals."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(f"{exchange.public_error} The node's admin finds the reason in run {exchange.run}.")


class Roles:
    def __init__(self, engine: Engine, library: Library, secrets: Secrets, offerings: Offerings) -> None:
        self._store, self._library, self._offerings = engine.store, library, offerings
        self._runs = ExchangeRuns(engine, offerings)
        self.admission, self.connector = Admission(self._store, library, secrets), Connector()
        self.exchanges = Exchanges(self._store, self.admission, self._runs, self.connector)

    async def provide(self, name: str, call: Call) -> bytes:
        exchange = self._new_exchange(name, call)
        self._runs.start(exchange, None)
        self._runs.log(exchange, f"A Prometheus-X connector asks for the data, {_under(call)}.")
        if (rows := await self.exchanges.answer(exchange)) is None:
            raise Failed(exchange)
        return rows

    async def accept(self, name: str, call: Call, body: bytes) -> None:
        """Return when the delivery may be acknowledged."""
        delivery, fresh = read_delivery(body, call), self._new_exchange(name, call)
        fresh.delivery = sha256(ascii((name, call.chain, call.target)).encode()).hexdigest()
        fresh.digest = sha256(ascii((call.contract, call.next_target)).encode() + delivery.rows).hexdigest()
        if not (exchange := self._store.prometheus.of_delivery(fresh.delivery)):
            async with self._runs.keeping(fresh, delivery):
                exchange = self._store.prometheus.of_delivery(fresh.delivery) or self._begin(fresh, delivery)
        if exchange.digest != fresh.digest:
            raise Conflict("Another delivery had this chain id and target id. A chain can hold a service only once.")
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self.exchanges.processed(exchange)
        await self._store.durable()
        # Read again, since a failure of the store may have undone it meanwhile.
        if not (stored := self._store.prometheus.get(exchange.id)):
            raise Unavailable("The delivery could not be stored.")
        if stored.state == "failed":
            raise Failed(stored)

    def _begin(self, exchange: Exchange, delivery: Delivery) -> Exchange:
        try:
            declared = self._offerings.get(exchange.offering).release.config
        except StoreError:
            raise
        except TowpathError:
            pass  # Its run will say what is wrong, to this node's people only.
        else:
            bind_params(declared, delivery.config)
        exchange.additional_bytes, call = delivery.additional_bytes, exchange.call
        self._runs.start(exchange, delivery)
        what = f"{len(delivery.rows):,} bytes for {call.target}, {_under(call)}"
        self._store.access.audit(ACTOR, "receive", f"offering/{exchange.offering}", f"{what}; run {exchange.run}")
        self._runs.log(exchange, f"A Prometheus-X connector has delivered {what}.")
        if delivery.additional_bytes:
            self._runs.log(exchange, "The workflow gets the `origin`. The `additionalData` is not used.", "warning")
        self.exchanges.drive(exchange)
        return exchange

    def _new_exchange(self, name: str, call: Call) -> Exchange:
        deadline = self.admission.permit(name, call).deadline
        document, pin = self._library.find("offering", name), self._store.sharing.pin(name)
        assert document
        versions = {f"offering/{name}": document.version} | (pin.versions if pin else {})
        described = ", ".join(f"{key} version {number}" for key, number in versions.items())
        return Exchange(new_run_id(), name, call, time.time(), deadline, versions=described)


def _under(call: Call) -> str:
    return f"under {call.contract} in exchange {call.record}"
