"""The parts of a node, put together."""

import asyncio
import logging
import os
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from towpath import logs
from towpath.access.secrets import Secrets
from towpath.engine.engine import Engine
from towpath.engine.pace import warn_of_slow_steps
from towpath.engine.references import References
from towpath.engine.rejects import keep_rejects
from towpath.errors import TowpathError, Unavailable
from towpath.executors.local import LocalExecutor
from towpath.home import SERVER, Home
from towpath.node import deploying_steps, upkeep
from towpath.node.library import Library
from towpath.node.own_spool import require_own_spool
from towpath.node.owners import Owners
from towpath.spool import SpoolPlace, open_spool
from towpath.store import Store, StoreError
from towpath.store.connection import Fenced
from towpath.store.runs import LostRun

if TYPE_CHECKING:  # A plain run needs none of these.
    from towpath.access.accounts import Accounts
    from towpath.access.passwords import Passwords
    from towpath.dataspace.dataspace import Dataspace
    from towpath.node.term import Term
    from towpath.triggers.automation import Automation
    from towpath.triggers.firing import Starter
    from towpath.triggers.registry import Registry


_ROUND_SECONDS = 0.5
_ROUNDS_BETWEEN_SWEEPS = 120
_STORE_TRIES = 3
_LONG_BACKLOG = 32


class Node:
    """Without a server, a command is a node of its own for as long as it runs."""

    def __init__(
        self, home: Home, *, data_root: Path | None = None, owner: str | None = None, term: "Term | None" = None
    ) -> None:
        self.home, self.owner = home, owner or f"command-{os.urandom(8).hex()}"
        self.store = Store(home.store, name=term.name if term else self.owner)
        self.owners = Owners(home, self.store)
        self.spool = open_spool(SpoolPlace.from_environment(home.path), home.path / "local")
        self.secrets = Secrets(self.store, home.path / "keys" / "node.key")
        self.store.locks.node_key = partial(self.secrets.node_key, "definitions")
        self.library = Library(self.store, str(data_root or self._last_data_root() or Path.cwd()))
        self.executor = LocalExecutor(home.path, self.spool.place)
        self.engine = Engine(
            self.store,
            self.executor,
            self.spool,
            self.secrets,
            References(home.path),
            self.library.pool_size,
            self.owner,
        )
        keep_rejects(self.engine)
        self.engine.after_job.append(partial(upkeep.finish_chores, self))
        self.engine.after_job.append(partial(deploying_steps.finish_stop, self))
        self.engine.deploy = partial(deploying_steps.deploy_called, self)
        self.url: str | None = None
        self.broken: StoreError | None = None
        """Why a command has given up on the store. A server never does."""
        self.automation: Automation | None = None
        self.draining = self.closing = False
        self._lock = None if owner else home.lock(self.owner)
        self._store_failures = 0
        self._has_failed_again = False
        self._rounds: asyncio.Task[None] | None = None
        self._recovery: asyncio.Task[None] | None = None
        self.store.database.on_failure = self._store_failed
        self.store.database.can_wait = lambda: self.executor.backlog > _LONG_BACKLOG
        self.store.database.on_rollback = self.library.forget
        if home.database_url and not owner:
            self.store.database.is_served_by_another = self.owners.may_be_served

    def _last_data_root(self) -> Path | str | None:
        server = self.owners.last_server()
        return server.whereabouts.data_root if server else self.home.last_data_root()

    @cached_property
    def registry(self) -> "Registry":
        from towpath.triggers.registry import Registry

        return Registry(self.store, self.library)

    @cached_property
    def starter(self) -> "Starter":
        from towpath.triggers.firing import Starter

        return Starter(self.engine, self.library, self.registry)

    @cached_property
    def accounts(self) -> "Accounts":
        from towpath.access.accounts import Accounts

        return Accounts(self.store)

    @cached_property
    def passwords(self) -> "Passwords":
        from towpath.access.passwords import Passwords

        return Passwords(self.store)

    @cached_property
    def dataspace(self) -> "Dataspace":
        from towpath.dataspace.dataspace import Dataspace

        return Dataspace(self.engine, self.library, self.secrets)

    @property
    def _shares(self) -> bool:
        return "dataspace" in self.__dict__

    async def open(self) -> None:
        if self.owner == SERVER or self.home.database_url:  # Another home may have written this store.
            self.secrets.check_key()
        await require_own_spool(self.store, self.spool)
        if self.owner == SERVER or self.store.definitions.current_versions("offering"):
            self.dataspace.latest_results.start_keeping()
        if self.owner == SERVER:
            from towpath.triggers.automation import Automation

            upkeep.install_tasks(self)
            upkeep.remove_finished_work(self)
            self.executor.warm_up()
            self.automation = Automation(self.engine, self.library, self.registry, self.starter)
            self._resume()
        await self.end_orphans()
        self._rounds = asyncio.create_task(self._make_rounds())

    def require_open(self) -> None:
        if self.draining or self.closing:
            raise Unavailable("The server is shutting down. Ask again when it is back.")
        self.require_answering()

    def require_answering(self) -> None:
        if not self.store.database.may_write():
            raise Fenced
        if self._recovery and not self._recovery.done():
            raise Unavailable("The store has failed, and the node is recovering. Check its database and disk.")

    async def drain(self, seconds: float) -> None:
        """Start nothing more, and give what is running some time to end. The rest goes on at the next start."""
        self.draining = True
        if self.automation:
            self.automation.stop()
        self.engine.holds.append(lambda run: None if run.record.parent else (None, "The server is shutting down."))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while busy := [run.task for run in self.engine.active.values() if run.task and run.is_busy]:
                    await asyncio.wait(busy, timeout=_ROUND_SECONDS)

    async def stop_work(self) -> None:
        self.closing = True
        if self.automation:
            self.automation.stop()
        if self._shares:
            await self.dataspace.close(send_letters=self.owner != SERVER)
        for task in filter(None, (self._rounds, self._recovery)):
            task.cancel()
        await self.engine.give_up()
        await self.executor.close()

    async def close(self) -> None:
        await self.stop_work()
        with suppress(StoreError, OSError):
            if self.owner != SERVER:
                await upkeep.when_due(self)
        self.spool.close()
        self.store.database.close()
        if self._lock:
            os.unlink(self._lock.name)
            self._lock.close()

    def definitions_changed(self) -> None:
        self.library.refresh()
        for name in self.engine.pool_use():
            if self.library.find("pool", name):
                self.engine.pool(name)
        if self.automation:
            with self.store.locks.as_node():
                self.automation.refresh()

    def _resume(self) -> None:
        if self.automation:
            self.automation.start()
        for run in self.store.runs.active():
            if run.owner == self.owner and not run.parent:  # A sub-workflow is resumed by its caller.
                with suppress(LostRun):
                    self.engine.resume(run)
        if self.owner == SERVER:
            self.dataspace.start()

    async def end_orphans(self) -> None:
        """End the runs of commands that were killed. Publishing that had begun is finished."""
        ending = []
        with self.store.locks.as_node():
            active = self.store.runs.active()
        for record in active:
            if (
                record.owner not in (SERVER, self.owner)
                and not record.parent
                and not self.owners.is_alive(record.owner)
            ):
                with suppress(LostRun), self.store.locks.as_node():
                    ending.append(run := self.engine.resume(record))
                    if not run.plan.is_deployment:
                        run.stop(
                            "failed", "The command that ran it ended first. `towpath retry` goes on.", at_once=True
                        )
                    elif not run.ending:
                        run.stop("failed", "The command that kept it running has ended.")
        await asyncio.gather(*(run.task for run in ending if run.task))

    async def _make_rounds(self) -> None:
        for number in count():
            await asyncio.sleep(_ROUND_SECONDS)
            with suppress(StoreError, LostRun, OSError):
                for run in list(self.engine.active.values()):
                    warn_of_slow_steps(run)
                    # For a command, another process can only leave a note in the store.
                    if (
                        self.owner != SERVER
                        and not run.ending
                        and (actor := self.store.runs.get(run.record.id).cancelled_by)
                    ):
                        run.stop("cancelled", f"Cancelled by {actor}.")
                if self.owner == SERVER and number % _ROUNDS_BETWEEN_SWEEPS == 0:
                    await self.end_orphans()

    def _store_failed(self, error: StoreError) -> None:
        if self._recovery and not self._recovery.done():
            self._has_failed_again = True
        elif not self.closing:
            logs.event("store.failed", f"{error} All work stops until the store answers.", logging.ERROR)
            self._recovery = asyncio.create_task(self._recover(error))

    async def _recover(self, error: StoreError) -> None:
        """Memory may be ahead of the store now, so drop it and read again."""
        told = str(error)
        while True:
            if self.automation:
                self.automation.stop()
            if self._shares:
                self.dataspace.stop()
            await self.engine.give_up()
            self._store_failures += 1
            if self.owner != SERVER and self._store_failures >= _STORE_TRIES:
                self.broken = error
                return
            await asyncio.sleep(min(0.2 * self._store_failures, 5))
            self._has_failed_again = False
            try:
                self._resume()
                await self.store.durable()
            except (TowpathError, OSError) as obstacle:  # The spool may be out of reach for the same reason.
                if str(obstacle) != told:
                    told = str(obstacle)
                    logs.event("store.failed", f"The node cannot go on yet. {obstacle}", logging.ERROR)
                continue
            if not self._has_failed_again:  # Else the runs that have just been resumed may have ended with it.
                logs.event("store.recovered", "The store answers again, and work goes on.")
                if self.owner == SERVER:
                    self._store_failures = 0
                return
