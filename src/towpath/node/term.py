"""One server's time as the active one, from taking the lease to losing it."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from towpath.store import Store, StoreError
from towpath.store.lease import Lease, Whereabouts

# All in shares of the lease. Writing ends before work is killed, so that no such death is recorded as a failure.
_RENEWAL, _WRITING, _WORKING = 0.1, 0.8, 0.85
_GLANCE = 0.03
_LONGEST_STALL = 20
"""After this many leases, the event loop counts as stuck for good."""


class Term:
    """A thread renews the lease, since a large `apply` keeps the event loop busy for longer than that lasts."""

    def __init__(self, database_url: str, seconds: float) -> None:
        self.name = f"server-{os.urandom(8).hex()}"
        self.glance_seconds = min(seconds * _GLANCE, 0.2)
        self._lease, self._seconds = Lease(database_url, self.name, seconds), seconds
        self._renewed_at = self._loop_seen_at = -float("inf")
        self._lease_work: Callable[[float], None] = lambda seconds: None
        self.trouble = ""
        """Why the latest renewal failed."""
        self._over = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="lease", daemon=True)
        self.lost = asyncio.create_task(self._watch())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end()

    def begin(self, whereabouts: Whereabouts) -> bool:
        """False while another server has the lease."""
        asked_at = time.monotonic()
        if not self._lease.take(whereabouts):
            return False
        self._renewed_at = self._loop_seen_at = asked_at
        self._keeper.start()
        return True

    def lasts(self) -> bool:
        """Once false, it stays so."""
        return not self._over.is_set() and self._left(_WRITING) > 0

    def govern(self, store: Store, lease_work: Callable[[float], None]) -> None:
        store.database.may_write = self.lasts
        store.database.fence(self._lease.fence)
        self._lease_work = lease_work
        lease_work(self._left(_WORKING))
        # Writers take turns, so whatever the last server was still committing is there to be read after this.
        with store.atomic():
            pass

    async def end(self) -> None:
        """Let a standby take over at once. All work must have stopped."""
        self._over.set()
        self.lost.cancel()
        if self._keeper.ident:
            await asyncio.to_thread(self._keeper.join, self._seconds)
        else:
            self._lease.close()

    async def _watch(self) -> None:
        while not self._keeper.ident or self.lasts():
            self._loop_seen_at = time.monotonic()
            await asyncio.sleep(self.glance_seconds)

    def _left(self, share: float) -> float:
        return self._renewed_at + share * self._seconds - time.monotonic()

    def _keep(self) -> None:
        while not self._over.wait(self._seconds * _RENEWAL):
            asked_at = time.monotonic()
            if self.lasts() and asked_at - self._loop_seen_at < self._seconds * _LONGEST_STALL:
                try:
                    self._renew(asked_at)
                    self.trouble = ""
                except StoreError as error:
                    self.trouble = str(error)
        with suppress(StoreError):
            self._lease.release()
        self._lease.close()

    def _renew(self, asked_at: float) -> None:
        if not self._lease.renew():
            self._renewed_at = -float("inf")
            self._lease_work(0)
        elif self.lasts():
            self._renewed_at = asked_at
            self._lease_work(self._left(_WORKING))
