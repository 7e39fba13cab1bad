"""The legs that are under way on this node, each with the task that drives it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from towpath.dataspace.statements import Stance, Terms, read
from towpath.definitions.sharing import Contract
from towpath.engine.watchers import Watchers
from towpath.store import Store, StoreError
from towpath.store.legs import Leg, State

_MAX_NOTES = 100

log = logging.getLogger("towpath.transfers")


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._driven: dict[str, tuple[Leg, asyncio.Task[None]]] = {}
        self._watchers = Watchers()
        self.watching = self._watchers.watching

    def get(self, transfer: str, position: int) -> Leg | None:
        """The very object that its task works on, if it has one."""
        return (stored := self._store.legs.get(transfer, position)) and self._driven.get(stored.lineage, (stored,))[0]

    def terms(self, leg: Leg) -> Terms:
        """Those that it was begun under, whatever has become of the contract."""
        return read(self._store.sharing.agreement(leg.terms)[0], Stance).terms

    def contract(self, leg: Leg) -> Contract:
        return Contract.model_validate(self.terms(leg).document)

    def active(self) -> list[Leg]:
        return [leg for leg, _ in self._driven.values() if leg.is_active]

    def save(self, leg: Leg, state: State | None = None, reason: str | None = None) -> None:
        if state == "completed" != leg.state:
            log.info(
                "Transfer %s under '%s': this node's part %d is completed.",
                leg.transfer,
                leg.contract,
                leg.position + 1,
            )
        if state:
            leg.state, leg.reason = state, reason
        if state in ("completed", "failed"):
            leg.ended_at, leg.late = time.time(), None
        leg.revision += 1
        self._store.legs.save(leg)
        self._watchers.wake(leg.transfer)

    def note(self, leg: Leg, level: str, text: str) -> None:
        """It is stored with the leg's next save."""
        leg.notes = [*leg.notes[1 - _MAX_NOTES :], (time.time(), level, text)]
        if level != "info":
            log.warning("Transfer %s under '%s': %s", leg.transfer, leg.contract, text)

    def drive(self, leg: Leg, work: Callable[[Leg], Awaitable[None]]) -> None:
        """It takes the place of the leg's earlier task."""

        async def guarded() -> None:
            try:
                await work(leg)
            except StoreError:
                pass  # The node recovers, and takes its legs up again from the store.
            except Exception:
                log.exception("Transfer %s met a fault in Towpath", leg.transfer)
            finally:
                if leg.lineage in self._driven and self._driven[leg.lineage][1] is task:
                    del self._driven[leg.lineage]

        if (earlier := self._driven.get(leg.lineage)) and earlier[1] is not asyncio.current_task():
            earlier[1].cancel()
        self._driven[leg.lineage] = leg, (task := asyncio.create_task(guarded()))

    def stop(self) -> None:
        while self._driven:
            self._driven.popitem()[1][1].cancel()
        self._watchers.wake_all()
