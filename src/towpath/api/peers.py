"""The door for partners' nodes. A signature takes the place of a token."""

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from towpath.api.problems import problem_response
from towpath.dataspace.messages import HEADER, PREFIX
from towpath.errors import TowpathError, Unavailable
from towpath.node.node import Node


class Peers:
    def __init__(self, node: Node) -> None:
        self._node = node

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, space = Request(scope, receive), self._node.dataspace
        operation, sender = scope["path"].removeprefix(PREFIX), None
        try:
            self._node.require_open()
            self._node.library.refresh()
            sender, envelope = space.gate.identify(request.headers.get(HEADER, ""))
            line, file = await space.gate.message(sender, envelope, operation, request.stream())
            space.post.heard_from(sender)
            answer = await space.desk.answer(sender, operation, line, file)
            response = Response(msgspec.json.encode(answer), media_type="application/json")
        except ClientDisconnect:
            return
        except Unavailable:
            # Its own words may name this machine's files.
            response = problem_response(Unavailable("The node cannot do this now."))
        except TowpathError as error:
            named = operation if operation in space.desk.operations else "unknown"
            space.gate.audit_refusal(sender, request.client.host if request.client else "", named, str(error))
            response = problem_response(error)
        response.headers[HEADER] = "checked"
        await response(scope, receive, send)
