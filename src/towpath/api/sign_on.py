"""The two addresses that a browser passes on its way to a provider and back, and the cookies that go with it."""

import re
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from towpath.access.sign_on.attempt import ATTEMPT_SECONDS
from towpath.api.exposure import Exposure
from towpath.errors import TowpathError
from towpath.node import sign_on
from towpath.node.node import Node
from towpath.views.access import Session

COOKIE = "towpath_session"
ROUTE = re.compile(rf"{sign_on.PATH}([\w-]+)(/callback)?")
_REFUSAL_COOKIE = "towpath_refusal"
"""The login page shows it. In the address, anyone could write a message there."""
_MOST_ATTEMPTS = 4


def set_session(response: Response, session: Session, exposure: Exposure) -> None:
    secure = exposure.public_url.startswith("https:")
    response.set_cookie(
        COOKIE, session.token, expires=session.expires_at, httponly=True, samesite="strict", secure=secure
    )


def own_page(wanted: str) -> str:
    """Browsers take //host and /\\host for other sites, and drop tabs and line ends first."""
    return wanted if re.fullmatch(r"/(?!/)[!-\[\]-~]{0,1000}", wanted) else "/"


class SignOnDoor:
    def __init__(self, node: Node, exposure: Exposure) -> None:
        self._node, self._exposure = node, exposure
        self._secure = exposure.public_url.startswith("https:")
        # With this prefix, a neighbouring host cannot plant a login of its own in the browser.
        self._prefix = "__Host-towpath_login_" if self._secure else "towpath_login_"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = ROUTE.fullmatch(scope["path"])
        assert route
        response = await (self._finish if route[2] else self._begin)(Request(scope), route[1])
        await response(scope, receive, send)

    async def _begin(self, request: Request, name: str) -> Response:
        page = own_page(request.query_params.get("next", "/"))
        try:
            url, state, sealed = await sign_on.begin(self._node, name, page)
        except TowpathError as error:
            return self._refusal(error, page)
        response = RedirectResponse(url, 303)
        for cookie in self._attempts(request)[: 1 - _MOST_ATTEMPTS]:
            self._keep(response, cookie, "")
        self._keep(response, self._prefix + state[:12], sealed)
        return response

    async def _finish(self, request: Request, name: str) -> Response:
        state, page = request.query_params.get("state", ""), "/"
        cookie, address = self._prefix + state[:12], request.client.host if request.client else "local"
        try:
            attempt = sign_on.resume(self._node, name, state, request.cookies.get(cookie, ""))
            page = attempt.page
            session = await sign_on.finish(self._node, attempt, request.query_params, address)
        except TowpathError as error:
            response = self._refusal(error, page)
        else:
            # A strict cookie is not sent for that page, which needs none, but is for all that the page then asks.
            set_session(response := RedirectResponse(self._exposure.public_url + page, 303), session, self._exposure)
        if cookie in self._attempts(request):
            self._keep(response, cookie, "")
        return response

    def _attempts(self, request: Request) -> list[str]:
        """Each tab has its own. Browsers send the oldest first."""
        return [name for name in request.cookies if re.fullmatch(rf"{self._prefix}[\w-]+", name, re.ASCII)]

    def _keep(self, response: Response, cookie: str, sealed: str) -> None:
        """Lax, since the browser comes back from another site."""
        seconds = ATTEMPT_SECONDS if sealed else 0
        response.set_cookie(cookie, sealed, seconds, httponly=True, samesite="lax", secure=self._secure)

    def _refusal(self, error: TowpathError, page: str) -> Response:
        response = RedirectResponse(f"/login?{urlencode({'next': page})}", 303)
        response.set_cookie(_REFUSAL_COOKIE, quote(str(error)[:600], safe=""), 60, samesite="lax", secure=self._secure)
        return response
