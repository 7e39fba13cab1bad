"""Reading what another system sends, which may have no end."""

from collections.abc import AsyncIterable


async def read_at_most(limit: int, chunks: AsyncIterable[bytes], refusal: Exception) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > limit:
            raise refusal
    return bytes(body)
