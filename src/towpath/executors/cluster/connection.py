"""The server's Dask client. It has a thread, so that leases are renewed while the engine's loop is busy."""

import asyncio
import math
import os
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import version
from itertools import count
from typing import Any, Protocol

import msgspec
from distributed import Client, wait

from towpath.errors import TowpathError
from towpath.executors.cluster import agent
from towpath.executors.cluster.member import Member
from towpath.executors.cluster.messages import UNHEARD_BYTES, Invitation, Jobs, News, Packed, Pulse, Renewal
from towpath.executors.cluster.settings import ClusterSettings, quieten_dask
from towpath.spool import Spool

LEASE_SECONDS = float(os.environ.get("TOWPATH_WORKER_LEASE", 8))
"""A worker ends its stages when the server has not renewed this. Only then do they start elsewhere."""
_RENEWAL_SECONDS = LEASE_SECONDS / 8
_LATE_SECONDS = LEASE_SECONDS / 4
_PAUSE_AFTER_REFUSAL = 5
_decode_news = msgspec.json.Decoder(News).decode


class Listener(Protocol):
    """It is called in the engine's loop."""

    def note_scheduler(self, problem: str) -> None: ...

    def note_member(self, member: Member, pulse: Pulse | None, problem: str) -> None: ...

    def note_news(self, member: Member, news: News) -> None: ...

    def note_loss(self, member: Member) -> None: ...


class Connection:
    def __init__(self, settings: ClusterSettings, home: str, spool: Spool, listener: Listener) -> None:
        self.home, self.spool, self.listener = home, spool, listener
        self.topic = f"towpath-{os.urandom(8).hex()}"
        self.leased_until = math.inf
        """The server's own lease. No worker gets a longer one."""
        self._address, self._security = settings.address, settings.security("server")
        self._engine_loop, self._loop = asyncio.get_running_loop(), asyncio.new_event_loop()
        self._links: dict[str, _Link] = {}
        self._life = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(target=self._work, name="cluster", daemon=True)
        quieten_dask()

    def start(self) -> None:
        self._thread.start()

    def submit(self, member: Member, jobs: Jobs) -> None:
        packed = Packed.of(jobs)
        self._ask(member, lambda link: link.submit(packed))

    def cancel(self, member: Member, number: int) -> None:
        self._ask(member, lambda link: link.orders().cancelled.append(number))

    def stop(self, member: Member, number: int) -> None:
        self._ask(member, lambda link: link.orders().stopped.append(number))

    def release_port(self, member: Member, run: str) -> None:
        self._ask(member, lambda link: link.orders().released.append(run))

    async def close(self) -> None:
        self._loop.call_soon_threadsafe(self._life.cancel)
        if self._thread.is_alive():
            await asyncio.to_thread(self._thread.join, _LATE_SECONDS * 2)

    def tell(self, note: Callable[..., None], *arguments: Any) -> None:
        with suppress(RuntimeError):  # The server has ended.
            self._engine_loop.call_soon_threadsafe(note, *arguments)

    def _ask(self, member: Member, request: "Callable[[_Link], None]") -> None:
        def ask() -> None:
            if (link := self._links.get(member.address)) and link.member is member:
                request(link)

        self._loop.call_soon_threadsafe(ask)

    def _pass_on(self, event: tuple[float, tuple[str, bytes]]) -> None:
        session, packed = event[1]
        for link in (link for link in self._links.values() if link.member.session == session):
            self.tell(self._hand_over, link.member, packed)

    def _hand_over(self, member: Member, packed: bytes) -> None:
        self._ask(member, lambda link: link.note_heard(len(packed)))
        self.listener.note_news(member, _decode_news(packed))

    def _work(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._life)

    async def _stay_connected(self) -> None:
        while True:
            options = {"asynchronous": True, "timeout": _LATE_SECONDS, "name": "towpath"}
            client: Any = Client(self._address, security=self._security, **options)  # type: ignore[no-untyped-call]
            try:
                await asyncio.to_thread(self.spool.put, agent.PROOF_KEY, b"")
                await asyncio.wait_for(client, LEASE_SECONDS)
                await self._follow(client)
            except asyncio.CancelledError:
                await asyncio.gather(*(link.dismiss() for link in self._links.values()), return_exceptions=True)
                raise
            except Exception as error:
                self.tell(self.listener.note_scheduler, _explained(self._address, error))
            finally:
                for link in self._links.values():
                    link.give_up()
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), _RENEWAL_SECONDS)
            await asyncio.sleep(_RENEWAL_SECONDS / 2)

    async def _follow(self, client: Any) -> None:
        """Dask says who the workers are. A client that has reconnected has lost its tasks and its topics."""
        stream = client.scheduler_comm
        client.subscribe_topic(self.topic, self._pass_on)
        while client.scheduler_comm is stream:
            workers = (await asyncio.wait_for(client.scheduler.identity(n_workers=-1), LEASE_SECONDS))["workers"]
            self.tell(self.listener.note_scheduler, "")
            self._links = {address: link for address, link in self._links.items() if not link.life.done()}
            for address, link in self._links.items():
                if address not in workers:
                    link.give_up()
            for address in workers.keys() - self._links.keys() if self.leased_until > time.monotonic() else ():
                about, session = workers[address], f"towpath-{os.urandom(8).hex()}"
                member = Member(session, str(about["name"]), address, sorted(about["resources"]), about["nthreads"])
                self._links[address] = _Link(self, client, member)
            await asyncio.sleep(_RENEWAL_SECONDS / 2)
        raise ConnectionResetError


class _Link:
    """The session with one worker, from the invitation until its lease has surely run out."""

    def __init__(self, connection: Connection, client: Any, member: Member) -> None:
        self._connection, self._client, self.member = connection, client, member
        self._orders, self._has_orders = Renewal(member.session, 0), asyncio.Event()
        self._batches: set[asyncio.Task[None]] = set()
        self._numbers = count()
        self._pulse: Pulse | None = None
        self._granted_until = 0.0
        self._renewing = asyncio.create_task(self._keep_renewing())
        self.life = asyncio.create_task(self._live())

    def submit(self, jobs: Packed[Jobs]) -> None:
        if self._client.status == "running" and not self._renewing.done():
            self._batches.add(batch := asyncio.create_task(self._run_batch(jobs)))
            batch.add_done_callback(self._batches.discard)
        else:
            self.give_up()

    def orders(self) -> Renewal:
        """To be added to. It leaves at once."""
        self._has_orders.set()
        return self._orders

    def note_heard(self, size: int) -> None:
        self._orders.heard += size
        if self._orders.heard > UNHEARD_BYTES // 2:
            self._has_orders.set()

    def give_up(self) -> None:
        self._renewing.cancel()

    async def dismiss(self) -> None:
        self.give_up()
        await asyncio.wait_for(self._call(agent.dismiss, self.member.session), _RENEWAL_SECONDS)

    async def _live(self) -> None:
        await asyncio.wait([self._renewing])
        error = None if self._renewing.cancelled() else self._renewing.exception()
        if not isinstance(error, agent.Lapsed):
            self._note("It does not answer.")
            await asyncio.sleep(max(self._granted_until - time.monotonic(), 0) + _RENEWAL_SECONDS / 2)
        for batch in self._batches:
            batch.cancel()
        self._connection.tell(self._connection.listener.note_loss, self.member)

    async def _invite(self) -> Pulse:
        connection, session = self._connection, self.member.session
        while True:
            invitation = Invitation(
                session, connection.topic, version("towpath"), connection.home, connection.spool.place, self._seconds()
            )
            try:
                pulse: Pulse = await asyncio.wait_for(self._call(agent.accept, Packed.of(invitation)), LEASE_SECONDS)
            except ImportError as error:
                self._note(f"Towpath and its `cluster` extra must be installed there: {error}.")
            except TowpathError as error:
                self._note(str(error))
            else:
                self._granted_until = time.monotonic() + invitation.seconds
                return pulse
            await asyncio.sleep(_PAUSE_AFTER_REFUSAL)

    async def _keep_renewing(self) -> None:
        session, self._pulse = self.member.session, await self._invite()
        while True:
            # The worker read its clock before now, so by ours the lease ends no later than this.
            until, answered_at = self._pulse.clock + (seconds := self._seconds()), time.monotonic()
            self._note("")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_orders.wait(), min(_RENEWAL_SECONDS, seconds / 4))
            self._has_orders.clear()
            renewal, self._orders = self._orders, Renewal(session, 0)
            renewal.until, self._granted_until = until, max(self._granted_until, answered_at + seconds)
            late = asyncio.get_running_loop().call_later(_LATE_SECONDS, self._note, "It does not answer.")
            try:
                self._pulse = await asyncio.wait_for(self._call(agent.renew, renewal), LEASE_SECONDS - _RENEWAL_SECONDS)
            finally:
                late.cancel()

    def _seconds(self) -> float:
        return min(LEASE_SECONDS, self._connection.leased_until - time.monotonic())

    async def _call(self, function: Callable[..., Any], argument: Any) -> Any:
        return (await self._client.run(function, argument, workers=[self.member.address]))[self.member.address]

    async def _run_batch(self, jobs: Packed[Jobs]) -> None:
        """Pinned to its worker, so that Dask never repeats it elsewhere under the same attempt."""
        member, key, future = self.member, ("towpath", self.member.session, next(self._numbers)), None
        try:
            with suppress(CancelledError):  # The client has lost the scheduler.
                future = self._client.submit(agent.run_stages, member.session, jobs, key=key, workers=[member.address])
                await wait([future])  # type: ignore[no-untyped-call]
        finally:
            if future is None or future.status != "finished":
                self.give_up()

    def _note(self, problem: str) -> None:
        self._connection.tell(self._connection.listener.note_member, self.member, self._pulse, problem)


def _explained(address: str, error: BaseException) -> str:
    if isinstance(error, TowpathError):
        return str(error)
    if re.search("SSL\\w*Error|certificate", f"{error} {error.__cause__}"):
        return f"The scheduler at {address} and this server do not accept each other's certificates."
    return f"The scheduler at {address} cannot be reached."
