"""The parts of a node, put together."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from towpath.access.secrets import Secrets
from towpath.engine.engine import Engine
from towpath.executors.local import LocalExecutor
from towpath.home import Home
from towpath.node import upkeep
from towpath.node.library import Library
from towpath.spool import Spool
from towpath.store import Store, StoreError
from towpath.store.runs import LostRun

SERVER = "server"
"""The owner of a server's runs, and the lock that lets only one serve a home."""

_CANCEL_CHECK_SECONDS = 0.25
_STORE_TRIES = 3


class Node:
    """Without a server, a command is a node of its own for as long as it runs."""

    def __init__(self, home: Home, *, data_root: Path | None = None, owner: str | None = None) -> None:
        self.home, self.owner = home, owner or f"command-{os.urandom(8).hex()}"
        self.store = Store(home.store)
        self.spool = Spool(home.path / "spool")
        self.secrets = Secrets(self.store, home.path / "keys" / "node.key")
        self.library = Library(self.store, str(data_root or home.last_data_root() or Path.cwd()))
        self.executor = LocalExecutor(home.path)
        self.engine = Engine(self.store, self.executor, self.spool, self.secrets, self.library.pool_size, self.owner)
        self.broken: StoreError | None = None
        """Why a command has given up on the store. A server never does."""
        self.closing = False
        self._lock = None if owner else home.lock(self.owner)
        self._store_failures = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._recovery: asyncio.Task[None] | None = None
        self.store.database.on_failure = self._store_failed

    async def open(self) -> None:
        await self.end_orphans()
        if self.owner == SERVER:
            self.resume_own_runs()
        else:
            self._tasks.add(asyncio.create_task(self._notice_cancels()))

    async def close(self) -> None:
        self.closing = True
        for task in (*self._tasks, self._recovery):
            if task:
                task.cancel()
        await self.engine.give_up()
        await self.executor.close()
        with suppress(StoreError, OSError):
            upkeep.when_due(self)
        self.store.database.close()
        if self._lock:
            os.unlink(self._lock.name)
            self._lock.close()

    def definitions_changed(self, changed: list[tuple[str, str]]) -> None:
        """Called inside the transaction that changed them."""
        self.library.refresh()
        for kind, name in changed:
            if kind == "pool" and name in self.engine.pools and self.library.find(kind, name):
                self.engine.pool(name)

    def resume_own_runs(self) -> None:
        for run in self.store.runs.active():
            if run.owner == self.owner and not run.parent:  # A sub-workflow is resumed by its caller.
                with suppress(LostRun):
                    self.engine.resume(run)

    async def end_orphans(self) -> None:
        """End the runs of commands that were killed. Publishing that had begun is finished."""
        ending = []
        for record in self.store.runs.active():
            if record.owner not in (SERVER, self.owner) and not record.parent and not self.home.is_locked(record.owner):
                with suppress(LostRun):
                    ending.append(run := self.engine.resume(record))
                    run.stop("failed", "The command that ran it was killed. `towpath retry` goes on from there.")
        await asyncio.gather(*(run.task for run in ending if run.task))

    async def _notice_cancels(self) -> None:
        """Another process can only leave a note in the store for a command."""
        while True:
            await asyncio.sleep(_CANCEL_CHECK_SECONDS)
            with suppress(StoreError):
                for run in list(self.engine.active.values()):
                    if actor := self.store.runs.get(run.record.id).cancelled_by:
                        run.stop("cancelled", f"Cancelled by {actor}.")

    def _store_failed(self, error: StoreError) -> None:
        if not self.closing and not (self._recovery and not self._recovery.done()):
            self._recovery = asyncio.create_task(self._recover(error))

    async def _recover(self, error: StoreError) -> None:
        """Memory may be ahead of the store now, so drop it and read again."""
        while True:
            await self.engine.give_up()
            self._store_failures += 1
            if self.owner != SERVER and self._store_failures >= _STORE_TRIES:
                self.broken = error
                return
            await asyncio.sleep(min(0.2 * self._store_failures, 5))
            with suppress(StoreError):
                self.library.forget()
                self.resume_own_runs()
                await self.store.durable()
                return
