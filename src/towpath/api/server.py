"""A server's life: taking the home, serving, and draining."""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import uvicorn
import uvloop

from towpath.access.accounts import digest_of
from towpath.access.actor import Actor
from towpath.api.app import create_app
from towpath.api.exposure import Exposure
from towpath.errors import Conflict, Invalid
from towpath.home import SERVER, Home, local_user
from towpath.node.node import Node
from towpath.store.accounts import TokenRecord
from towpath.views.access import Role

_SHORTEST_PUBLIC_TOKEN = 24


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """It must go on answering while runs drain, so the signals are not its to handle."""
        yield


def run_server(home: Home, exposure: Exposure, data_root: Path | None, drain: float) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with _take(home):
        home.server_note.unlink(missing_ok=True)
        listener, data_root = exposure.listen(), data_root or _default_data_root()
        _write_privately(home.data_root_note, str(data_root))
        try:
            uvloop.run(_serve(home, exposure, listener, data_root, drain))
        finally:
            home.server_note.unlink(missing_ok=True)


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


async def _serve(home: Home, exposure: Exposure, listener: socket.socket, data_root: Path, drain: float) -> None:
    signals: asyncio.Queue[None] = asyncio.Queue()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    node = Node(home, data_root=data_root, owner=SERVER)
    node.url = exposure.public_url
    try:
        server = _Uvicorn(_configuration(node, exposure))
        link = _first_access(node, exposure)
        await node.open()
        await node.store.durable()
        serving = asyncio.create_task(server.serve([listener]))
        token = node.accounts.token_until_exit(Actor(local_user(), Role.ADMIN))
        certificate = exposure.tls_cert and exposure.tls_cert.read_text()
        _write_privately(
            home.server_note, json.dumps({"url": exposure.local_url, "token": token, "certificate": certificate})
        )
        _say(f"Towpath is serving at {node.url}\nHome: {home.path}\nData root: {data_root}")
        if link:
            _say(f"Log in as admin with this one-time link:\n{link}")
        gc.collect()
        gc.freeze()
        await asyncio.wait([serving, asyncio.create_task(signals.get())], return_when=asyncio.FIRST_COMPLETED)
        _say(f"Shutting down. Active runs get up to {drain:g} s; a second signal cuts that short.")
        waits = [asyncio.create_task(node.drain(drain)), asyncio.create_task(signals.get())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        await node.stop_work()
        server.should_exit = True
        await serving
    finally:
        await node.close()


def _configuration(node: Node, exposure: Exposure) -> uvicorn.Config:
    configuration = uvicorn.Config(
        create_app(node, exposure),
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
    )
    try:
        configuration.load()
    except ssl.SSLError as error:
        raise Invalid(f"The certificate and key cannot be used: {error.reason or 'they are not a PEM pair'}.") from None
    return configuration


def _first_access(node: Node, exposure: Exposure) -> str | None:
    """Return a login link while nobody could log in otherwise."""
    accounts, audit = node.store.accounts, node.store.access.audit
    if token := os.environ.get("TOWPATH_ADMIN_TOKEN", "").strip():
        if exposure.is_public and len(token) < _SHORTEST_PUBLIC_TOKEN:
            raise Invalid(
                f"Beyond this machine, TOWPATH_ADMIN_TOKEN needs {_SHORTEST_PUBLIC_TOKEN} characters or more."
            )
        # It is stored once, so that revoking it lasts.
        if accounts.add_token(
            TokenRecord(digest_of(token), "api", "admin", Role.ADMIN, None, "towpath", time.time(), None)
        ):
            audit("towpath", "create", "token/admin", "from TOWPATH_ADMIN_TOKEN")
    users = accounts.users()
    if any(user.role == Role.ADMIN and (user.password_hash or token) for user in users):
        return None
    if accounts.add_user("admin", Role.ADMIN):
        audit("towpath", "create", "user/admin", Role.ADMIN)
    elif not any(user.name == "admin" and user.role == Role.ADMIN for user in users):
        return None
    return node.accounts.link("admin", "towpath", exposure.public_url)


def _write_privately(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
