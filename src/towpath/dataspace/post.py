"""Letters: messages that are stored with what caused them, and sent until the partner has them."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from towpath.dataspace.wire import Wire, pause_before_try
from towpath.errors import Conflict, Forbidden, TowpathError
from towpath.store import Store, StoreError
from towpath.store.sharing import Letter

_GIVE_UP_SECONDS = 90 * 86400
_LONGEST_PAUSE = 60
_PAGE = 100
_COURTESY_SECONDS = 0.005
"""Whoever waits for what caused a letter gets their answer first."""

log = logging.getLogger(__name__)


class Post:
    def __init__(self, store: Store, wire: Wire) -> None:
        self._store, self._wire = store, wire
        self._rounds: dict[str, asyncio.Task[None]] = {}
        self._wake: dict[str, asyncio.Event] = {}
        self._tried: dict[str, asyncio.Event] = {}
        self.on_reply: dict[str, Callable[[str, bytes], None]] = {}
        """By operation. Takes the partner's name and its answer."""

    def send(self, recipient: str, subject: str, operation: str, message: object) -> None:
        self._store.sharing.add_letter(recipient, subject, operation, message)
        self._begin(recipient)

    def start(self) -> None:
        for recipient in self._store.sharing.recipients():
            self._begin(recipient)

    def stop(self) -> None:
        for task in self._rounds.values():
            task.cancel()
        self._rounds.clear()

    def heard_from(self, partner: str) -> None:
        """It is back, so its letters need not wait for their next turn."""
        if partner in self._rounds:
            self._wake[partner].set()

    async def settle(self, seconds: float) -> list[str]:
        """Wait until each letter has had a try. Return who has not got theirs."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for tried in list(self._tried.values()):
                    await tried.wait()
        return self._store.sharing.recipients()

    def _begin(self, recipient: str) -> None:
        self._tried.setdefault(recipient, asyncio.Event()).clear()
        self._wake.setdefault(recipient, asyncio.Event()).set()
        if recipient not in self._rounds or self._rounds[recipient].done():
            self._rounds[recipient] = asyncio.create_task(self._deliver_all(recipient))

    async def _deliver_all(self, recipient: str) -> None:
        failures = 0
        await asyncio.sleep(_COURTESY_SECONDS)
        with suppress(StoreError):  # The node recovers, and starts afresh.
            while letters := self._store.sharing.letters(recipient, _PAGE):
                self._wake[recipient].clear()
                await self._store.durable()
                if await self._deliver(letters):
                    failures = 0
                    continue
                self._tried[recipient].set()
                await asyncio.sleep(pause_before_try(0))
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause_before_try(failures := failures + 1, _LONGEST_PAUSE)):
                        await self._wake[recipient].wait()
        self._tried[recipient].set()

    async def _deliver(self, letters: list[Letter]) -> bool:
        for letter in letters:
            try:
                reply = await self._wire.ask(letter.recipient, letter.operation, letter.body.encode(), msgspec.Raw)
                if handle := self.on_reply.get(letter.operation):
                    handle(letter.recipient, bytes(reply))
            except StoreError:
                raise
            except TowpathError as error:
                if not isinstance(error, Forbidden | Conflict) and time.time() < letter.created_at + _GIVE_UP_SECONDS:
                    return False
                log.warning("The news of %s did not reach %s. %s", letter.subject, letter.recipient, error)
            self._store.sharing.remove_letter_if_unchanged(letter)
        return True
