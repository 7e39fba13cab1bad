"""A server that waits for the active one to fail."""

import asyncio
import logging
import time
from contextlib import closing

from starlette.types import Receive, Scope, Send

from towpath import logs
from towpath.access.secrets import Secrets
from towpath.api.problems import problem_response
from towpath.errors import Invalid, TowpathError, Unavailable
from towpath.home import Home
from towpath.node.term import Term
from towpath.spool import SpoolPlace
from towpath.store import Store, lease

_SECONDS_BETWEEN_CHECKS = 30
_PAUSE_SECONDS = 0.5


async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
    await problem_response(Unavailable("This server is a standby. Ask the active one."))(scope, receive, send)


class Standby:
    def __init__(self, home: Home, whereabouts: lease.Whereabouts) -> None:
        self._home, self._whereabouts = home, whereabouts
        self._complaint = ""

    def check(self) -> None:
        """Raise whatever would keep this server from going on where another left off."""
        place = SpoolPlace.from_environment(self._home.path)
        with closing((store := Store(self._home.store)).database):
            self._check_key(store)
            active = lease.last_holder(store.database)
            if active and active.is_serving and active.whereabouts.home != self._whereabouts.home:
                self._compare(active.whereabouts, place)

    async def wait(self, term: Term, stopping: asyncio.Event) -> bool:
        """True when the term has begun."""
        if not self._complaint:
            url = self._whereabouts.url
            logs.event("server.standby", f"Towpath stands by at {url}, until no other server is active.", url=url)
        checked_at = time.monotonic()
        while not stopping.is_set():
            await asyncio.sleep(_PAUSE_SECONDS if self._complaint else term.glance_seconds)
            try:
                # The key may be rotated meanwhile, and someone should hear of that before it matters.
                if time.monotonic() - checked_at > _SECONDS_BETWEEN_CHECKS:
                    with closing((store := Store(self._home.store)).database):
                        self._check_key(store)
                    checked_at = time.monotonic()
                if await asyncio.to_thread(term.begin, self._whereabouts):
                    return True
                self._complaint = ""
            except TowpathError as error:
                self.complain(error)
        return False

    def complain(self, error: Exception) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            logs.event("server.not_ready", f"This standby cannot take over. {error}", logging.ERROR)

    def _check_key(self, store: Store) -> None:
        Secrets(store, self._home.path / "keys" / "node.key").check_key()

    def _compare(self, active: lease.Whereabouts, spool: SpoolPlace) -> None:
        # A copy of the other's home has a copy of its spool, which would pass for the real one.
        if spool.location.startswith(f"{self._home.path}/"):
            raise Invalid(
                f"A server is active at {active.url}. To be its standby, this one needs the same spool:"
                " set TOWPATH_SPOOL on both, to a shared folder or to S3."
            )
        if active.data_root != self._whereabouts.data_root:
            raise Invalid(
                f"The active server's data root is {active.data_root}. Share that folder, and give it as --data-root."
            )
