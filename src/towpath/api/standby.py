"""A server that waits for the active one to fail."""

import asyncio
import logging
import time
from contextlib import closing

from starlette.types import ASGIApp, Receive, Scope, Send

from towpath import logs
from towpath.access.secrets import Secrets
from towpath.api.problems import problem_response
from towpath.errors import Invalid, TowpathError, Unavailable
from towpath.home import Home
from towpath.node.own_spool import require_own_spool
from towpath.node.term import Term
from towpath.spool import SpoolPlace, open_spool
from towpath.store import Store, lease

_SECONDS_BETWEEN_CHECKS = 30
_PAUSE_SECONDS = 0.5


async def refuse(scope: Scope, receive: Receive, send: Send) -> None:
    await problem_response(Unavailable("This server is a standby. Ask the active one."))(scope, receive, send)


def only_during(term: Term, app: ASGIApp) -> ASGIApp:
    """After that, another server may have revoked a token or encrypted a definition, unknown to this one."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await (app if term.lasts() else refuse)(scope, receive, send)

    return answer


class Standby:
    def __init__(self, home: Home, whereabouts: lease.Whereabouts) -> None:
        self._home, self._whereabouts = home, whereabouts
        self._complaint = ""

    async def check(self, place: SpoolPlace) -> None:
        """Raise whatever would keep this server from going on where another left off."""
        with closing((store := Store(self._home.store)).database):
            self._check_key(store)
            active = lease.last_holder(store.database)
            if active and active.is_serving and active.whereabouts.home != self._whereabouts.home:
                self._compare(active.whereabouts)
            with closing(open_spool(place, self._home.path / "local")) as spool:
                await require_own_spool(store, spool)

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

    def _compare(self, active: lease.Whereabouts) -> None:
        # A copy of the spool, as in a copy of the other's home, would pass for the real one.
        if (spool := self._whereabouts.spool) != active.spool or spool.startswith(f"{self._home.path}/"):
            raise Invalid(
                f"A server is active at {active.url}. Its spool is {active.spool}, which a standby must share."
                " Give both the same TOWPATH_SPOOL: a shared folder outside the home, or S3."
            )
        if active.data_root != self._whereabouts.data_root:
            raise Invalid(
                f"The active server's data root is {active.data_root}. Share that folder, and give it as --data-root."
            )
