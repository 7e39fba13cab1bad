"""The two calls to the connector that an offering names. Nothing else is ever called."""

from typing import TYPE_CHECKING

import msgspec

from towpath.dataspace.prometheus.messages import resumption
from towpath.dataspace.wire import SILENCE_SECONDS, Unreachable, not_reached, reply_of
from towpath.store.prometheus import Call

if TYPE_CHECKING:
    import httpx2


class _Hop(msgspec.Struct):
    service: str | None = None
    completed: bool | None = None


class _Chain(msgspec.Struct):
    services: list[_Hop]


class _Record(msgspec.Struct, rename="camel"):
    service_chain: _Chain


class _Answer(msgspec.Struct):
    content: _Record


class Connector:
    def __init__(self) -> None:
        self._clients: dict[bool, httpx2.AsyncClient] = {}

    async def is_suspended(self, address: str, call: Call) -> bool:
        """Until it is, the connector answers a resume with 200, drops it, and passes our acknowledgement on."""
        reply = await self._ask("GET", address, f"/dataexchanges/{call.record}")
        try:
            hops = msgspec.json.decode(reply, type=_Answer).content.service_chain.services
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Unreachable(f"The connector at {address} has no chain in its exchange {call.record}.") from None
        if not (own := [hop for hop in hops if hop.service == call.target]):
            raise Unreachable(f"The connector's exchange {call.record} does not list {call.target}.")
        return bool(own[0].completed)

    async def resume(self, address: str, call: Call, rows: bytes) -> None:
        await self._ask("POST", address, "/service-chain/resume", resumption(call, rows))

    async def _ask(self, method: str, address: str, path: str, body: bytes | None = None) -> bytes:
        import httpx2

        try:
            async with self._client(address).stream(method, address + path, content=body) as response:
                if not response.is_success:
                    advice = " Redirects are not followed." * response.is_redirect
                    raise Unreachable(f"{method} {address}{path} was answered HTTP {response.status_code}.{advice}")
                return await reply_of(response, f"the connector at {address}")
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise not_reached("The connector", address, error) from None

    def _client(self, address: str) -> "httpx2.AsyncClient":
        import httpx2

        from towpath.outside.http import AsyncClient

        if (secure := address.startswith("https:")) not in self._clients:
            self._clients[secure] = AsyncClient(
                trust_env=secure,  # A proxy would see the rest in the clear.
                follow_redirects=False,
                timeout=httpx2.Timeout(SILENCE_SECONDS, connect=10, pool=None),
                limits=httpx2.Limits(max_connections=16, keepalive_expiry=3),
                headers={"Accept-Encoding": "identity", "Content-Type": "application/json"},
            )
        return self._clients[secure]

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()
