"""What every request passes before it is routed: its host, its origin and its token."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from towpath.api.exposure import Exposure
from towpath.api.pages import Pages
from towpath.api.peers import Peers
from towpath.api.problems import problem_response
from towpath.api.prometheus import PREFIX as CONNECTOR_PREFIX
from towpath.api.prometheus import Connectors
from towpath.api.sign_on import COOKIE, SignOnDoor
from towpath.api.sign_on import ROUTE as SIGN_ON_ROUTE
from towpath.dataspace.messages import PREFIX as PEER_PREFIX
from towpath.errors import Forbidden, TowpathError, Unauthenticated
from towpath.node.node import Node
from towpath.views.protocol import PREFIX

OPEN_PATHS = frozenset({"/healthz", f"{PREFIX}/login", f"{PREFIX}/login/providers"})
"""Matched exactly."""

_POLICY = (
    b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none';"
    b" base-uri 'none'; form-action 'self'"
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"content-security-policy", _POLICY),
]


class Guard:
    def __init__(self, app: ASGIApp, node: Node, exposure: Exposure) -> None:
        self._app, self._node, self._exposure = app, node, exposure
        self._pages, self._peers, self._connectors = Pages(), Peers(node), Connectors(node)
        self._sign_on = SignOnDoor(node, exposure)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cached = any(name == b"cache-control" for name, _ in message["headers"])
                message["headers"] = [*message["headers"], *_HEADERS, *[(b"cache-control", b"no-store")] * (not cached)]
            await send(message)

        try:
            page = self._admit(HTTPConnection(scope))
        except TowpathError as error:
            await problem_response(error)(scope, receive, send_with_headers)
        else:
            await (page or self._app)(scope, receive, send_with_headers)

    def _admit(self, request: HTTPConnection) -> ASGIApp | None:
        """Return what answers in the API's place: a file of the web app, or a door that checks signatures or keys."""
        headers, path = request.headers, request.scope["path"]
        if not self._exposure.answers_to(host := headers.get("host", "")):
            raise Forbidden("This server does not answer to that host name. Start it with --url.")
        if request.scope.get("method") == "GET" and SIGN_ON_ROUTE.fullmatch(path):
            return self._sign_on  # A browser comes here from its provider's origin.
        if (origin := headers.get("origin")) and not self._exposure.is_own_origin(origin, host):
            raise Forbidden("Pages from another origin may not call this server.")
        if path in OPEN_PATHS:
            return None
        if path.startswith(PEER_PREFIX) and request.scope["method"] == "POST":
            return self._peers
        if path.startswith(CONNECTOR_PREFIX) and request.scope["type"] == "http":
            return self._connectors
        if page := self._pages.response(request.scope, headers.get("accept", ""), headers.get("accept-encoding", "")):
            return page
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            actor = self._node.accounts.actor(token := token.strip())
        elif path.startswith((f"{PREFIX}/hooks/", f"{PREFIX}/pull/")) and "token" in request.query_params:
            if not (actor := self._node.accounts.actor(request.query_params["token"])).hook:
                raise Unauthenticated("An address ends up in logs, so it may only hold a token that was made for it.")
        elif COOKIE in request.cookies and headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
            actor = self._node.accounts.actor(token := request.cookies[COOKIE])
        else:
            raise Unauthenticated("Send `Authorization: Bearer TOKEN`; for the command line, set TOWPATH_TOKEN.")
        request.scope["actor"], request.scope["token"] = actor, token
        return None
