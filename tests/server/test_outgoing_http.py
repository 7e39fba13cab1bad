"""Calls that a server makes from its event loop."""

import asyncio
import socket
import struct

import httpx2
import pytest
import uvloop

from towpath.outside.http import AsyncClient


def test_a_connection_that_is_reset_as_it_is_made_is_a_connection_error():
    class Resetting(uvloop.Loop):
        async def create_connection(self, factory, host, port, **options):
            (own := socket.create_connection((host, port))).setblocking(False)
            with listener.accept()[0] as peer:
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            transport, protocol = await super().create_connection(factory, sock=own)
            while not transport.is_closing():  # noqa: ASYNC110
                await asyncio.sleep(0)
            await asyncio.sleep(0)
            return transport, protocol

    async def call():
        async with AsyncClient(trust_env=False, verify=False) as client:
            with pytest.raises(httpx2.ConnectError, match="was reset"):
                await client.get(f"http://127.0.0.1:{listener.getsockname()[1]}")

    with socket.create_server(("127.0.0.1", 0)) as listener, asyncio.Runner(loop_factory=Resetting) as runner:
        runner.run(call())
