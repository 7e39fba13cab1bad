"""Whether the owner of a run, a server or a command, is still there."""

import hmac
import socket
from contextlib import closing
from typing import Any

from towpath.access.secrets import Secrets
from towpath.errors import TowpathError
from towpath.home import SERVER, Home
from towpath.store import Store, lease


class Owners:
    """On SQLite, each holds a lock in the one home. On PostgreSQL, each has a session under its name."""

    def __init__(self, home: Home, store: Store) -> None:
        self._home, self._database = home, store.database

    def is_alive(self, owner: str) -> bool:
        if not self._home.database_url:
            return self._home.is_locked(owner)
        if owner == SERVER:
            return bool((holder := self.last_server()) and holder.is_serving)
        return lease.is_connected(self._database, owner)

    def may_be_served(self) -> bool:
        """A server that has lost its sessions, as when the database restarts, goes on for as long as its lease."""
        if not ((holder := self.last_server()) and holder.has_time):
            return False
        return holder.is_connected or holder.whereabouts.home != address_of(self._home) or self._home.is_locked(SERVER)

    def last_server(self) -> lease.Holder | None:
        return lease.last_holder(self._database) if self._home.database_url else None


def address_of(home: Home) -> str:
    """Tells a home from any other, also from its copy on another machine."""
    return f"{socket.gethostname()}:{home.path}:{home.path.stat().st_ino}"


def commands_token(secrets: Secrets, server: str) -> str:
    """Whoever has the store and the node's key is an admin anyway. It is stored nowhere, and ends with the term."""
    return hmac.digest(secrets.node_key("commands").encode(), server.encode(), "sha256").hex()


async def way_to_active_server(home: Home) -> dict[str, Any] | None:
    """If it has another home. A command that worked beside it would go unnoticed by its triggers and pools."""
    with closing((store := Store(home.store)).database):
        server, key = lease.last_holder(store.database), home.path / "keys" / "node.key"
        secrets = Secrets(store, key)
        if not (server and server.is_serving) or (home.path.exists() and server.whereabouts.home == address_of(home)):
            secrets.check_key()  # Before a new home is made for nothing.
            return None
        url = server.whereabouts.url
        if not key.exists():
            raise TowpathError(
                f"This database is served at {url}. Set TOWPATH_URL and TOWPATH_TOKEN,"
                " or set TOWPATH_HOME to a home that has its keys/node.key."
            )
        token = commands_token(secrets, server.name)
        return {"url": url, "token": token, "certificate": server.whereabouts.certificate}
