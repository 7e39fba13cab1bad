"""A transfer's file, as opaque bytes: hashing it, sending it from any offset, and taking it in."""

import asyncio
import hashlib
import os
from pathlib import Path

from towpath.dataspace.statements import Receipt
from towpath.dataspace.wire import Chunks
from towpath.durable import sync_folder
from towpath.errors import Forbidden, TooLarge, Unavailable
from towpath.spool import Spool, SpoolError
from towpath.spool.limits import max_upload_gb

_CHUNK = 2**20


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


async def _sha256_of(path: Path) -> "hashlib._Hash":
    def digest() -> "hashlib._Hash":
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256")

    return hashlib.sha256(path.read_bytes()) if size_of(path) <= _CHUNK else await asyncio.to_thread(digest)


async def measure(spool: Spool, key: str) -> tuple[str, int]:
    """Its SHA-256 and its size."""
    if (size := await spool.patiently(spool.size, key)) <= _CHUNK or spool.place.is_s3:
        return await spool.patiently(spool.digest, key), size
    return await asyncio.to_thread(spool.digest, key), size


async def content_from(spool: Spool, key: str, size: int, offset: int) -> bytes | Chunks:
    async def chunks() -> Chunks:
        with await spool.ask(spool.open, key) as file:
            await spool.ask(file.seek, offset)
            while chunk := await asyncio.to_thread(file.read, _CHUNK):
                yield chunk

    return (await spool.ask(spool.get, key))[offset:] if size <= _CHUNK else chunks()


async def take_in(spool: Spool, key: str, offset: int, body: Chunks, receipt: Receipt) -> None:
    """Return once the whole file is kept. What has come before a cut stays here, for the sender to go on from."""
    path = spool.path(key)
    if receipt.bytes > (limit := max_upload_gb()) * 2**30:
        raise TooLarge(f"This node takes files of up to {limit:g} GB.")
    if offset not in (0, size_of(path)):
        raise Unavailable("The hand-over has to go on from another byte.")
    try:
        spool.scratch(key.rpartition("/")[0])
        digest, size = await _sha256_of(path) if offset else hashlib.sha256(), offset
        with path.open("ab" if offset else "wb") as file:
            async for chunk in body:
                if (size := size + len(chunk)) > receipt.bytes:
                    path.unlink()
                    raise TooLarge("The file is larger than its receipt says.")
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != receipt.sent:
                path.unlink()
                # What was there from before a crash may never have reached the disk.
                raise (Unavailable if offset else Forbidden)("The file is not the one that its receipt names.")
            file.flush()
            if size > _CHUNK:
                await asyncio.to_thread(os.fsync, file.fileno())
            os.fsync(file.fileno())
        # Its folders may have been made by an attempt that was cut.
        for folder in path.parents[:4]:
            sync_folder(folder)
        if spool.place.is_s3:
            await spool.ask(spool.store, key)
            path.unlink(missing_ok=True)
    except SpoolError:
        raise Unavailable("It cannot keep the file just now.") from None
    except OSError as error:
        raise Unavailable(f"It cannot keep the file: {error.strerror}.") from None
