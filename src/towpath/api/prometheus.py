"""The door for Prometheus-X connectors. An offering's API key takes the place of a token."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from towpath.api.problems import problem_response
from towpath.dataspace.prometheus.admission import Stranger
from towpath.dataspace.prometheus.messages import ACKNOWLEDGEMENT, read_call
from towpath.dataspace.prometheus.roles import Failed
from towpath.dataspace.prometheus.runs import ACTOR
from towpath.errors import Invalid, TooLarge, TowpathError, Unavailable
from towpath.node.node import Node
from towpath.outside.bodies import read_at_most

PREFIX = "/prometheus-x/"
_BODY_SECONDS = 120


class Connectors:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, name = Request(scope, receive), scope["path"].removeprefix(PREFIX)
        try:
            self._node.require_open()
            response = Response(await self._answer(name, request), media_type="application/json")
        except ClientDisconnect:
            return
        except (Unavailable, OSError):
            # Their own words may name this machine's files.
            response = problem_response(Unavailable("The node cannot do this now."))
        except TowpathError as error:
            if not isinstance(error, Failed):
                self._audit_refusal(name, request, error)
            response = problem_response(error)
        await response(scope, receive, send)

    async def _answer(self, name: str, request: Request) -> bytes:
        roles = self._node.dataspace.prometheus
        settings = roles.admission.authenticate(name, request.headers)
        if request.method not in ("GET", "POST"):
            raise Invalid("A connector calls with GET or POST.")
        roles.admission.permit(name, call := read_call(request.headers, delivers=request.method == "POST"))
        if call.role == "source":
            return await _while_connected(request, roles.provide(name, call))
        # Additional data comes on top of what has fitted through the connector's limit.
        await roles.accept(name, call, await _body(request, 2 * settings.max_bytes))
        return ACKNOWLEDGEMENT

    def _audit_refusal(self, name: str, request: Request, error: TowpathError) -> None:
        space, address = self._node.dataspace, request.client.host if request.client else ""
        sender, why = (None, error.why) if isinstance(error, Stranger) else (ACTOR, str(error))
        named = name if space.prometheus.admission.enabled(name) else "unknown"
        space.gate.audit_refusal(sender, address, f"{ACTOR}/{named}", why)


async def _body(request: Request, limit: int) -> bytes:
    refusal = TooLarge(f"A delivery may have {limit:,} bytes, which is twice the offering's `max_bytes`.")
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return await read_at_most(limit, request.stream(), refusal)
    except TimeoutError:
        raise Unavailable("The body has stopped coming.") from None


async def _while_connected(request: Request, work: Coroutine[Any, Any, bytes]) -> bytes:
    """So that the audit trail does not show a release to a connector that had long gone."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(disconnected())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
