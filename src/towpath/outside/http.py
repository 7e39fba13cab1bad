"""The HTTP client for a server's event loop."""

from typing import Any

import httpx2


class AsyncClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except AttributeError as error:
            # uvloop drops the socket of a connection that is reset as it is made, and anyio still asks it for its peer.
            if error.name != "getpeername":
                raise
            raise httpx2.ConnectError("The connection was reset.", request=request) from None
