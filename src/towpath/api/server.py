"""A server's life: taking the home, standing by, serving, and draining."""

import asyncio
import gc
import json
import logging
import signal
import ssl
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import uvicorn
import uvloop
from starlette.types import ASGIApp

from towpath import logs
from towpath.access.actor import Actor
from towpath.api.app import create_app
from towpath.api.exposure import Exposure
from towpath.api.first_access import admin_token, grant_first_access
from towpath.api.standby import Standby, only_during, refuse
from towpath.durable import write_privately
from towpath.errors import Conflict, Invalid, TowpathError
from towpath.home import SERVER, Home, local_user
from towpath.node import log_events
from towpath.node.cluster import ClusterChoice
from towpath.node.node import Node
from towpath.node.owners import address_of, commands_token
from towpath.node.term import Term
from towpath.spool import SpoolPlace
from towpath.store import StoreError
from towpath.store.lease import Whereabouts
from towpath.views.access import Role


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """It must go on answering while runs drain, so the signals are not its to handle."""
        yield


def run_server(
    home: Home, exposure: Exposure, cluster: ClusterChoice, data_root: Path | None, *, drain: float, lease: float
) -> None:
    with _take(home):
        home.server_note.unlink(missing_ok=True)
        # A standby must find these mistakes now, and not when it is needed.
        _configuration(refuse, exposure)
        admin_token(exposure)
        uvloop.run(_Server(home, exposure, cluster, data_root or _default_data_root(), drain).run(lease))


def _take(home: Home) -> IO[bytes]:
    # A command that only checks for a server holds the lock for an instant.
    for _ in range(20):
        if lock := home.lock(SERVER):
            return lock
        time.sleep(0.05)
    raise Conflict(f"Another server is serving {home.path}. Stop it, or set TOWPATH_HOME to another home.")


def _default_data_root() -> Path:
    """A user's home folder holds their keys and mail, which designers must not read."""
    if not Path.home().resolve().is_relative_to(Path.cwd()):
        return Path.cwd()
    (folder := Path.home().resolve() / "towpath-data").mkdir(exist_ok=True)
    return folder


class _Server:
    def __init__(self, home: Home, exposure: Exposure, cluster: ClusterChoice, data_root: Path, drain: float) -> None:
        self._home, self._exposure, self._listener = home, exposure, exposure.listen()
        self._cluster, self._data_root, self._drain = cluster, data_root, drain
        self._certificate = exposure.tls_cert.read_text() if exposure.tls_cert else None
        self._stopping, self._hurried = asyncio.Event(), asyncio.Event()

    async def run(self, lease: float) -> None:
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled)
        if self._home.database_url:
            await self._take_turns(self._home.database_url, lease)
        else:
            await self._serve(None)
        logs.event("server.stopped", "Towpath has stopped.")

    def _signalled(self) -> None:
        (self._hurried if self._stopping.is_set() else self._stopping).set()

    async def _take_turns(self, database_url: str, lease: float) -> None:
        """Each term has a node of its own, so a take-over is a restart: nothing in memory outlasts it."""
        url, certificate = self._exposure.public_url, None if self._exposure.proxy else self._certificate
        spool = SpoolPlace.from_environment(self._home.path)
        whereabouts = Whereabouts(address_of(self._home), url, certificate, str(self._data_root), spool.location)
        await (standby := Standby(self._home, whereabouts)).check(spool)
        async with Term(database_url, lease) as term:
            if term.begin(whereabouts):
                await self._serve(term)
        while not self._stopping.is_set():
            async with Term(database_url, lease) as term:
                async with self._answering(refuse):
                    if not await standby.wait(term, self._stopping):
                        return
                logs.event("server.took_over", "This server takes over.")
                try:
                    await self._serve(term)
                except (TowpathError, OSError) as error:
                    standby.complain(error)

    async def _serve(self, term: Term | None) -> None:
        """Until a signal, or until the term is lost."""
        write_privately(self._home.data_root_note, bytes(self._data_root))
        node = Node(self._home, data_root=self._data_root, owner=SERVER, term=term)
        node.url = self._exposure.public_url
        try:
            self._cluster.apply_to(node)
            if term:
                term.govern(node.store, node.executor.lease)
            log_events.report(node)
            app, link = create_app(node, self._exposure), grant_first_access(node, self._exposure)
            await node.open()
            token = node.accounts.token_until_exit(
                Actor(local_user(), Role.ADMIN), commands_token(node.secrets, term.name) if term else None
            )
            await node.store.durable()
            async with self._answering(only_during(term, app) if term else app) as answering:
                self._announce(token, link)
                ends = [answering, *([term.lost] if term else [])]
                await _first_of(ends, self._stopping.wait())
                if term and term.lost.done():
                    news = f"This server has lost the lease, and stops. {term.trouble}"
                    logs.event("server.lease_lost", news.strip(), logging.WARNING)
                else:
                    self._stopping.set()
                    patience = f"Active runs get up to {self._drain:g} s; a second signal cuts that short."
                    logs.event("server.stopping", f"Shutting down. {patience}")
                    await _first_of(ends, node.drain(self._drain), self._hurried.wait())
                await node.stop_work()
                if term:  # A standby need not wait for the last answers to be sent.
                    with suppress(StoreError):
                        await node.store.durable()
                    await term.end()
        finally:
            self._home.server_note.unlink(missing_ok=True)
            await node.close()

    def _announce(self, token: str, link: str | None) -> None:
        note = {"url": self._exposure.local_url, "token": token, "certificate": self._certificate}
        write_privately(self._home.server_note, json.dumps(note).encode())
        url, home = self._exposure.public_url, self._home.path
        text = f"Towpath is serving at {url}\nHome: {home}\nData root: {self._data_root}"
        logs.event("server.started", text, url=url, home=home)
        if link:
            logs.login_link(link)
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        gc.set_threshold(50_000)  # What runs under way hold is no garbage.

    @asynccontextmanager
    async def _answering(self, app: ASGIApp) -> AsyncIterator[asyncio.Task[None]]:
        """The port stays open in between, so callers wait rather than fail."""
        server = _Uvicorn(_configuration(app, self._exposure))
        answering = asyncio.create_task(server.serve([self._listener.dup()]))
        try:
            yield answering
        finally:
            server.should_exit = True
            await answering


async def _first_of(lasting: list[asyncio.Task[None]], *passing: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(each) for each in passing]
    await asyncio.wait([*lasting, *tasks], return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


def _configuration(app: ASGIApp, exposure: Exposure) -> uvicorn.Config:
    configuration = uvicorn.Config(
        app,
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(exposure.proxy),
        forwarded_allow_ips=exposure.proxy,
        ssl_certfile=exposure.tls_cert,
        ssl_keyfile=exposure.tls_key,
        timeout_graceful_shutdown=5,
        # Longer than clients and proxies keep an idle connection, or it could close just as they use it again.
        timeout_keep_alive=65,
    )
    try:
        configuration.load()
    except ssl.SSLError as error:
        raise Invalid(f"The certificate and key cannot be used: {error.reason or 'they are not a PEM pair'}.") from None
    return configuration
