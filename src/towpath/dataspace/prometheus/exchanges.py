"""An exchange from its run to its end: what may leave, resuming the chain, and failing where people see it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256
from itertools import count

from towpath.dataspace.prometheus.admission import Admission
from towpath.dataspace.prometheus.connector import Connector
from towpath.dataspace.prometheus.messages import ENVELOPE_BYTES
from towpath.dataspace.prometheus.runs import ACTOR, ExchangeRuns
from towpath.dataspace.wire import Unreachable, pause_before_try
from towpath.definitions.fields import seconds
from towpath.errors import TooLarge, TowpathError, Unavailable
from towpath.store import Store
from towpath.store.prometheus import Exchange

_SETTLING_SECONDS = 0.1
"""A connector marks a hop as completed a moment before it suspends the chain. 50 ms were seen to be enough."""
_NOT_SUSPENDED = "The connector has not yet suspended the chain, and would drop the result."

log = logging.getLogger("towpath.transfers")


class Exchanges:
    def __init__(self, store: Store, admission: Admission, runs: ExchangeRuns, connector: Connector) -> None:
        self._store, self._admission, self._runs, self._connector = store, admission, runs, connector
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._processed: dict[str, asyncio.Event] = {}
        self._stopped = False

    def start(self) -> None:
        self._stopped = False
        self._runs.remove_unrecorded()
        for exchange in self._store.prometheus.active():
            self.drive(exchange)

    def stop(self) -> None:
        self._stopped = True
        while self._tasks:
            self._tasks.popitem()[1].cancel()

    def drive(self, exchange: Exchange) -> None:
        if not self._stopped and exchange.id not in self._tasks:
            processed = self._processed[exchange.id] = asyncio.Event()
            self._tasks[exchange.id] = asyncio.create_task(self._drive(exchange, processed))

    async def processed(self, exchange: Exchange) -> None:
        """Return once it is known whether the run has a result that can be passed on."""
        if event := self._processed.get(exchange.id):
            await event.wait()

    async def answer(self, exchange: Exchange) -> bytes | None:
        """A source's rows, or None if it has failed."""
        rows = None
        try:
            async with self._failing_visibly(exchange):
                await self._runs.completed(exchange)
                rows = await self._release(exchange)
                self._complete(exchange, "The result is the answer to the connector's request.")
            return rows
        finally:
            self.drive(exchange)

    async def _drive(self, exchange: Exchange, processed: asyncio.Event) -> None:
        try:
            if exchange.call.role == "source" and not exchange.has_ended:
                self._fail(exchange, TowpathError("The connector's request ended before it had its answer."))
            if not exchange.has_ended:
                async with self._failing_visibly(exchange):
                    await self._process(exchange, processed)
            processed.set()
            await self._runs.clear(exchange)
        except Unavailable:
            pass  # The node stops or recovers, and takes its exchanges up again from the store.
        except Exception:
            log.exception("The exchange of run %s met a fault in Towpath", exchange.run)
        finally:
            processed.set()
            if self._processed.get(exchange.id) is processed:
                del self._processed[exchange.id]
                self._tasks.pop(exchange.id, None)

    async def _process(self, exchange: Exchange, processed: asyncio.Event) -> None:
        await self._runs.completed(exchange)
        if exchange.call.role == "application":
            self._complete(exchange, "The chain ends here, so nothing is passed on.")
            return
        await self._require_releasable(exchange)
        exchange.state = "resuming"
        self._store.prometheus.save(exchange)
        processed.set()
        await self._resume(exchange)

    async def _resume(self, exchange: Exchange) -> None:
        """A connector takes one resume for each delivery and ignores the rest, so in doubt it is sent again."""
        told = None
        for attempt in count():
            address, reason = self._admission.permit(exchange.offering, exchange.call).connector or "", _NOT_SUSPENDED
            try:
                if await self._connector.is_suspended(address, exchange.call):
                    await asyncio.sleep(_SETTLING_SECONDS)
                    again = " It may have been sent before." * exchange.released
                    await self._connector.resume(address, exchange.call, await self._release(exchange))
                    self._complete(exchange, f"{address} has taken the result for {exchange.call.next_target}.{again}")
                    return
            except Unreachable as error:
                reason = str(error)
            if reason != told:
                level = "info" if reason == _NOT_SUSPENDED else "warning"
                self._runs.log(exchange, f"{reason} It is tried until {exchange.deadline} after the delivery.", level)
            told = reason
            await asyncio.sleep(pause_before_try(attempt))

    async def _require_releasable(self, exchange: Exchange) -> None:
        size = await self._runs.result_size(exchange)
        limit = self._admission.permit(exchange.offering, exchange.call).max_bytes
        # A connector fetches the additional data again when it is resumed.
        room = max(0, limit - ENVELOPE_BYTES - exchange.additional_bytes)
        if size > room:
            raise TooLarge(
                f"The result has {size:,} bytes, and a connector's limit of {limit:,} leaves room for {room:,}."
                " More would stop the connector. Release fewer rows or columns, or raise `expressLimitSize`"
                " on every connector of the chain and then the offering's `max_bytes`."
            )

    async def _release(self, exchange: Exchange) -> bytes:
        """The audit record is on disk before a byte leaves."""
        await self._require_releasable(exchange)
        (rows, number), call = await self._runs.result(exchange), exchange.call
        if not exchange.released:
            what = f"{number:,} row{'s' * (number != 1)} in {len(rows):,} bytes, SHA-256 {sha256(rows).hexdigest()}"
            detail = f"{call.contract}; exchange {call.record}; run {exchange.run}; {exchange.versions}; {what}"
            with self._store.atomic():
                exchange.released = True
                self._store.prometheus.save(exchange)
                self._store.access.audit(ACTOR, "release", f"offering/{exchange.offering}", detail)
                self._runs.log(exchange, f"Releasing {what}.")
        await self._store.durable()
        return rows

    @asynccontextmanager
    async def _failing_visibly(self, exchange: Exchange) -> AsyncIterator[None]:
        """Nobody waits for an application, so it has no deadline."""
        left = exchange.created_at + seconds(exchange.deadline) - time.time()
        try:
            async with asyncio.timeout(None if exchange.call.role == "application" else left):
                yield
        except Unavailable:
            raise
        except TimeoutError:
            late = "The connector has not taken the result" if exchange.state == "resuming" else "The run has not ended"
            self._fail(exchange, TowpathError(f"{late} within the `deadline` of {exchange.deadline}."))
        except OSError as error:
            self._fail(exchange, TowpathError(f"The result cannot be read: {error.strerror}."))
        except TowpathError as error:
            self._fail(exchange, error)

    def _complete(self, exchange: Exchange, text: str) -> None:
        exchange.state = "completed"
        self._store.prometheus.save(exchange)
        self._runs.log(exchange, text)

    def _fail(self, exchange: Exchange, error: TowpathError) -> None:
        exchange.state, exchange.error = "failed", str(error)
        exchange.public_error = (
            "The result is larger than a connector can pass on."
            if isinstance(error, TooLarge)
            else f"The data could not be {'prepared' if exchange.call.role == 'source' else 'processed'}."
        )
        self._store.prometheus.save(exchange)
        self._runs.log(exchange, f"The exchange has failed. {error}", "error")
